"""Abstract values: what the code shows about an object. They are never changed once made."""

from __future__ import annotations

import enum
import itertools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from flake8_jax.library.arrays import REF_MAKERS
from flake8_jax.library.transforms import Transform
from flake8_jax.source.piece import Site

if TYPE_CHECKING:
    from pathlib import Path

    from flake8_jax.model.classes import Class, Object
    from flake8_jax.model.frames import Call, Frame, Loop

# A static argument that takes no more values than this is a flag, not a counter.
FEW = 4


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


@dataclass(slots=True, unsafe_hash=True)
class Argument:
    value: Value
    site: Site | None = None
    # For one that `*` or `**` gave: the starred expression, and its position or key in that.
    unpacked: tuple[cst.CSTNode, int | str] | None = field(default=None, compare=False)
    # For `*args` or `**kwargs`: the arguments that it collects.
    packed: dict[int | str, Argument] | None = field(default=None, compare=False)

    def with_value(self, value: Value) -> Argument:
        return Argument(value, self.site, self.unpacked)


class Value:
    __slots__ = ()


UNKNOWN = Value()
# What unseen code made of a tracer, or a part of a traced object of unknown class. It may be a
# size or a flag, so it is unknown until the code uses it as an array. Then it is a tracer.
MAYBE_TRACED = Value()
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
    is_axis: bool = False  # the length of an array's axis
    usual: int | None = None  # the number that the code shows, though it may not always hold


class DType(NamedTuple):
    """What is known of an array's dtype. A part that is not known is None."""

    kind: str | None = None  # "bool", "int", "float" (complex too) or "key"
    weak: bool | None = None  # whether it is weakly typed, as Python's numbers are
    name: str | None = None  # such as "bfloat16", when the code states it


class Shape(NamedTuple):
    """The sizes of an array's first axes: a `Const` where one is sure, and else a `Scalar`."""

    sizes: tuple[Value, ...] = ()
    is_whole: bool = False  # there are no more axes

    @property
    def rank(self) -> int | None:
        return len(self.sizes) if self.is_whole else None

    @property
    def numbers(self) -> tuple[int | None, ...] | None:
        """The size of each axis where it is sure, or None if the rank is not known."""
        if not self.is_whole:
            return None
        return tuple([integer(size) if type(size) is Const else None for size in self.sizes])


ANY_DTYPE = DType()
ANY_SHAPE = Shape()
NO_AXES = Shape((), is_whole=True)


@dataclass(slots=True, unsafe_hash=True)
class Array(Value):
    level: Level = Level.CONCRETE
    library: Library = Library.JAX
    dtype: DType = ANY_DTYPE
    shape: Shape = ANY_SHAPE
    active: bool = False  # it depends on an argument that reverse-mode differentiation is taken of
    is_range: bool = False  # NumPy's evenly spaced numbers

    @property
    def is_scalar(self) -> bool:
        return self.shape == NO_AXES

    @property
    def length(self) -> Value | None:
        """The size of the first axis, if the array is known to have one."""
        return self.shape.sizes[0] if self.shape.sizes else None


@dataclass(slots=True, unsafe_hash=True)
class Tree(Value):
    """A pytree of JAX arrays: perhaps one array, perhaps a container or a config object."""

    level: Level = Level.CONCRETE
    active: bool = False
    has_leaves: bool = False  # it surely holds an array, so it cannot be hashed


@dataclass(slots=True, unsafe_hash=True)
class Container(Value):
    kind: str  # the Python type's name, or "iterator"
    items: tuple[Value, ...] | None = None
    element: Value = UNKNOWN  # what every item is, when `items` is not known
    keys: tuple[object, ...] | None = None
    length: Value = UNKNOWN
    depth: int | None = None  # how many traces were running when it was made
    birth: Birth | None = None
    leading: tuple[Value, ...] = ()  # its first items, when `items` is not known


@dataclass(slots=True, unsafe_hash=True)
class External(Value):
    """Something from outside the project. `a.b()` stands for what calling `a.b` returned."""

    name: str
    arguments: tuple[Value, ...] = ()
    birth: Birth | None = None
    fields: tuple[tuple[str, Value], ...] = ()  # the attributes that are known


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
    has_own_derivative: bool = False  # through custom_jvp or custom_vjp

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
    active: bool = False
    filtered: bool = False  # only its arrays are traced, as under filter_jit

    @property
    def cls(self) -> Class:
        return self.object.cls


@dataclass(slots=True, unsafe_hash=True)
class Super(Value):
    receiver: Instance | Class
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
    order: int = field(default_factory=itertools.count().__next__, compare=False)


@dataclass(slots=True, eq=False)
class Either(Value):
    """One of a few functions, classes or instances, or `UNKNOWN`. Their order means nothing."""

    options: tuple[Value, ...]

    def __eq__(self, other: object) -> bool:
        return type(other) is Either and set(self.options) == set(other.options)

    def __hash__(self) -> int:
        return hash(frozenset(self.options))


NONE = Const(None)
BOOL = Scalar(bool)
AXIS = Scalar(int, is_axis=True)
Callable = Function | Method | Partial | Transformed
Born = Callable | External | Instance | Member | Container


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is Either else (value,)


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


def is_unknown(value: Value) -> bool:
    return value is UNKNOWN or value is MAYBE_TRACED


def may_hold_tracer(value: Value) -> bool:
    """Whether this holds an abstract tracer, or was made of one by code that cannot be seen."""
    if type(value) is Container:
        return any(map(may_hold_tracer, parts_of(value)))
    if type(value) is External:
        return any(map(may_hold_tracer, value.arguments))
    return value is MAYBE_TRACED or level_of(value) is Level.ABSTRACT


def made_of(*sources: Value) -> Value:
    """What is known of the result of an unknown operation on these."""
    return MAYBE_TRACED if any(map(may_hold_tracer, sources)) else UNKNOWN


def is_active(value: Value) -> bool:
    """Whether a gradient flows through this, or through something in it."""
    if type(value) is Container:
        return any(map(is_active, parts_of(value)))
    return isinstance(value, Array | Tree | Instance) and value.active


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


def is_key(value: Value) -> bool:
    """Whether this is a random key, or an array of them."""
    return type(value) is Array and value.dtype.kind == "key"


def is_ref(value: Value) -> bool:
    """Whether this is a mutable array, or a pytree of them."""
    return type(value) is External and value.name.removesuffix("()") in REF_MAKERS


def is_indexer(value: Value) -> bool:
    """`x.at[i]`, whose methods update an array."""
    return type(value) is Member and value.name == "at[]"


def is_text(value: Value) -> bool:
    return isinstance(value, Const | Scalar) and value.kind is str


def is_number(value: Value) -> bool:
    return isinstance(value, Const | Scalar) and value.kind in (int, float, bool, complex)


def integer(value: Value | None) -> int | None:
    """An integer constant, or the number that a default, a setting or a caller shows."""
    if type(value) is Const and type(value.value) is int:
        return value.value
    return value.usual if type(value) is Scalar else None


def truth(value: Value) -> bool | None:
    if type(value) is Const:
        return bool(value.value)
    return None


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
