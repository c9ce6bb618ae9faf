"""Abstract values: what the code shows about an object. They are never changed once made."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from flake8_jax.library.transforms import Transform
from flake8_jax.source.piece import Site

if TYPE_CHECKING:
    from pathlib import Path

    from flake8_jax.analysis.classes import Class, Object
    from flake8_jax.analysis.frames import Call, Frame, Loop

# A static argument that takes no more values than this is a flag, not a counter.
FEW = 4
_MAX_OPTIONS = 3
_MAX_PARTS = 120


class Level(enum.IntEnum):
    """How much of a value tracing hides."""

    CONCRETE = 0  # not known to be traced
    DIFFERENTIATED = 1  # under grad alone: `if` works, `float` does not
    ABSTRACT = 2


class Library(enum.Enum):
    JAX = enum.auto()
    NUMPY = enum.auto()
    DECLARED = enum.auto()  # annotated as a JAX array, though callers may pass NumPy's


@dataclass(slots=True, unsafe_hash=True)
class Birth:
    """Where an object was made, as seen from the function that now holds it."""

    frame: Frame
    loop: Loop | None
    node: cst.CSTNode


class Variation(NamedTuple):
    """A number that changes in `loop`; if `name` is given, provided that the loop steps it."""

    loop: Loop
    name: str | None = None


@dataclass(slots=True, unsafe_hash=True)
class Argument:
    value: Value
    site: Site | None = None


class Value:
    __slots__ = ()


UNKNOWN = Value()
ANY_OR_DEFAULT = Value()  # an optional argument that unseen callers may or may not pass


@dataclass(slots=True, unsafe_hash=True)
class Const(Value):
    value: object
    kind: type = field(init=False)  # keeps 1, 1.0 and True apart

    def __post_init__(self) -> None:
        self.kind = type(self.value)


@dataclass(slots=True, unsafe_hash=True)
class Scalar(Value):
    """A Python number or string whose value is not known."""

    kind: type | None = None
    varies: Variation | None = None
    is_axis: bool = False  # the length of an array's axis
    usual: int | None = None  # a parameter's default


@dataclass(slots=True, unsafe_hash=True)
class Array(Value):
    level: Level = Level.CONCRETE
    library: Library = Library.JAX
    dtype: str | None = None  # "bool", "int" or "key"
    length: Value | None = None  # of the first axis, when the code states it
    is_scalar: bool = False


@dataclass(slots=True, unsafe_hash=True)
class Tree(Value):
    """A pytree of JAX arrays: perhaps one array, perhaps a container or a config object."""

    level: Level = Level.CONCRETE


@dataclass(slots=True, unsafe_hash=True)
class Container(Value):
    kind: str  # the Python type's name, or "iterator"
    items: tuple[Value, ...] | None = None
    element: Value = UNKNOWN  # what every item is, when `items` is not known
    keys: tuple[object, ...] | None = None
    length: Value = UNKNOWN
    depth: int | None = None  # how many traces were running when it was made
    birth: Birth | None = None


@dataclass(slots=True, unsafe_hash=True)
class External(Value):
    """Something from outside the project. `a.b()` stands for what calling `a.b` returned."""

    name: str
    arguments: tuple[Value, ...] = ()
    birth: Birth | None = None


@dataclass(slots=True, unsafe_hash=True)
class Module(Value):
    path: Path
    name: str


@dataclass(slots=True, unsafe_hash=True)
class Function(Value):
    node: cst.FunctionDef | cst.Lambda
    closure: Frame
    birth: Birth | None = None
    wraps: Value | None = None
    memoised: bool = False

    @property
    def name(self) -> str:
        return self.node.name.value if type(self.node) is cst.FunctionDef else "lambda"


@dataclass(slots=True, unsafe_hash=True)
class Descriptor(Value):
    kind: str  # staticmethod, classmethod or property
    function: Value


@dataclass(slots=True, unsafe_hash=True)
class Instance(Value):
    object: Object
    birth: Birth | None = None
    level: Level | None = None  # set on the copy that a transform makes of a pytree

    @property
    def cls(self) -> Class:
        return self.object.cls


@dataclass(slots=True, unsafe_hash=True)
class Super(Value):
    instance: Instance
    after: Class


@dataclass(slots=True, unsafe_hash=True)
class Method(Value):
    function: Value
    receiver: Value
    birth: Birth | None = None


@dataclass(slots=True, unsafe_hash=True)
class Member(Value):
    """An attribute of an array, container or unknown object. `x.at[i]` is named `at[]`."""

    owner: Value
    name: str
    birth: Birth | None = None


@dataclass(slots=True, unsafe_hash=True)
class Partial(Value):
    function: Value
    positional: tuple[Argument, ...]
    keywords: tuple[tuple[str, Argument], ...]
    maker: str = "functools.partial"
    is_open: bool = False  # also given arguments that cannot be seen
    birth: Birth | None = None


@dataclass(slots=True, unsafe_hash=True)
class Transformed(Value):
    transform: Transform
    function: Value
    options: tuple[tuple[str, Argument], ...]
    site: Site
    is_open: bool = False
    birth: Birth | None = None

    def option(self, name: str | None) -> Argument | None:
        found = dict(self.options).get(name or "")
        return None if found is None or found.value == NONE else found


@dataclass(slots=True, unsafe_hash=True)
class Clock(Value):
    read: Call


@dataclass(slots=True, unsafe_hash=True)
class Either(Value):
    """One of a few callables."""

    options: tuple[Value, ...]


NONE = Const(None)
BOOL = Scalar(bool)
Callable = Function | Method | Partial | Transformed
Born = Callable | External | Instance | Member | Container


def join(a: Value, b: Value) -> Value:
    """What is known of a value that is `a` on one path and `b` on another."""
    if a is b or a == b:
        return a
    if NONE in (a, b):
        # Code that uses the value has ruled None out.
        other = b if a == NONE else a
        return UNKNOWN if type(other) is Const else other
    if isinstance(a, Const | Scalar) and isinstance(b, Const | Scalar):
        return Scalar(a.kind if a.kind is b.kind else None)
    if type(a) is Array and type(b) is Array:
        if Library.NUMPY in (a.library, b.library) and a.library is not b.library:
            return UNKNOWN
        library = a.library if a.library is b.library else Library.DECLARED
        return Array(min(a.level, b.level), library, a.dtype if a.dtype == b.dtype else None)
    if isinstance(a, Array | Tree) and isinstance(b, Array | Tree):
        return Tree(min(a.level, b.level)) if is_jax(a) and is_jax(b) else UNKNOWN
    if type(a) is Container and type(b) is Container:
        return _join_containers(a, b)
    if isinstance(a, Callable | Either) and isinstance(b, Callable | Either):
        options = tuple(dict.fromkeys(options_of(a) + options_of(b)))
        return Either(options) if len(options) <= _MAX_OPTIONS else UNKNOWN
    return a if type(a) is Clock and type(b) is Clock else UNKNOWN


def _join_containers(a: Container, b: Container) -> Value:
    if a.kind != b.kind:
        return UNKNOWN
    depth = a.depth if a.depth == b.depth else None
    if a.items and b.items and len(a.items) == len(b.items) and a.keys == b.keys:
        return Container(a.kind, tuple(map(join, a.items, b.items)), keys=a.keys, depth=depth)
    filled = [element_of(each) for each in (a, b) if each.items != ()]
    return Container(a.kind, element=join_all(filled), depth=depth)


def join_all(values: list[Value] | tuple[Value, ...]) -> Value:
    joined = values[0] if values else UNKNOWN
    for value in values[1:]:
        joined = join(joined, value)
    return joined


def widen(value: Value) -> Value:
    """Forget what a later assignment could change, but keep the kind of value."""
    if type(value) is Const:
        return UNKNOWN if value.value is None else Scalar(value.kind)
    if type(value) is Scalar and value.varies:
        return Scalar(value.kind)
    if type(value) is Container and value.kind != "range":
        if value.kind == "tuple" and value.items:
            return Container("tuple", tuple(map(widen, value.items)))
        return Container(value.kind, element=widen(element_of(value)), depth=value.depth)
    return value


def overridable(default: Value) -> Value:
    """A default that callers may have replaced."""
    if integer(default) is not None:
        return Scalar(int, usual=integer(default))
    if type(default) is Const:
        return widen(default) if default.kind in (bool, str) else UNKNOWN
    return default if type(default) is External and default.name.endswith("()") else UNKNOWN


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is Either else (value,)


def element_of(container: Container) -> Value:
    return container.element if container.items is None else join_all(container.items)


def parts_of(container: Container) -> tuple[Value, ...]:
    return (container.element,) if container.items is None else container.items


def level_of(value: Value) -> Level:
    """The level of an array or tree, or the highest in a container."""
    if type(value) is Array or type(value) is Tree:
        return value.level
    if type(value) is Container:
        return max(map(level_of, parts_of(value)), default=Level.CONCRETE)
    if type(value) is Instance:
        return value.level or Level.CONCRETE
    return Level.CONCRETE


def is_jax(value: Value) -> bool:
    """Whether this is a JAX array, or a pytree that holds one."""
    if type(value) is Container:
        return any(map(is_jax, parts_of(value)))
    return type(value) is Tree or (type(value) is Array and value.library is not Library.NUMPY)


def is_plain(value: Value) -> bool:
    """Whether this surely holds no JAX array."""
    if type(value) is Container:
        return value.items == () or all(map(is_plain, parts_of(value)))
    if type(value) is Array:
        return value.library is Library.NUMPY
    return isinstance(value, Const | Scalar | Clock)


def is_text(value: Value) -> bool:
    return isinstance(value, Const | Scalar) and value.kind is str


def is_number(value: Value) -> bool:
    return isinstance(value, Const | Scalar) and value.kind in (int, float, bool, complex)


def integer(value: Value | None) -> int | None:
    """The value of an integer constant, or of a parameter that defaults to one."""
    if type(value) is Const and type(value.value) is int:
        return value.value
    return value.usual if type(value) is Scalar else None


def truth(value: Value) -> bool | None:
    if type(value) is Const:
        return bool(value.value)
    return None


def reborn(value: Value, birth: Birth | None, *, made_in: Frame | None = None) -> Value:
    """Give a new birth to what `made_in` made, or to everything."""
    if type(value) is Container and value.items:
        items = tuple([reborn(item, birth, made_in=made_in) for item in value.items])
        if any(new is not old for new, old in zip(items, value.items, strict=True)):
            return replace(value, items=items)
    elif type(value) is Either:
        return Either(tuple([reborn(each, birth, made_in=made_in) for each in value.options]))
    elif isinstance(value, Born) and value.birth and made_in in (None, value.birth.frame):
        if isinstance(value, Transformed | Partial):
            inner = reborn(value.function, birth, made_in=made_in)
            return replace(value, function=inner, birth=birth)
        return replace(value, birth=birth)
    return value


def bounded(value: Value) -> Value:
    """Wrapping a value again and again would make hashing it slow, so a huge one is unknown."""
    parts = [value]
    for part in parts:
        if len(parts) > _MAX_PARTS:
            return UNKNOWN
        if type(part) is External:
            parts += part.arguments
        elif type(part) is Container:
            parts += parts_of(part)
        elif type(part) is Partial:
            bound = [*part.positional, *dict(part.keywords).values()]
            parts += [part.function, *[each.value for each in bound]]
        elif type(part) is Transformed:
            parts += [part.function, *[each.value for _, each in part.options]]
        elif isinstance(part, Method | Descriptor):
            parts.append(part.function)
        elif type(part) is Function and part.wraps:
            parts.append(part.wraps)
        elif type(part) is Either:
            parts += part.options
    return value


def unwrap(value: Value) -> Value:
    """The function under any transforms, partials and bindings."""
    while isinstance(value, Transformed | Partial | Method | Descriptor):
        value = value.function
    return value


def transforms_of(value: Value) -> list[Transformed]:
    """The transforms around a function, outermost first."""
    found = []
    while isinstance(value, Transformed | Partial | Method | Descriptor):
        if type(value) is Transformed:
            found.append(value)
        value = value.function
    return found
