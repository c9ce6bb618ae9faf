"""What JAX's cache sees of a call, as text, and how two calls differ.

For `step(w, Config(noise=0.1))`, with a static second argument:

    w          shape (3,), dtype float32, weak type False
    cfg.noise  value 0.1
"""

import dataclasses
import enum
import itertools
import reprlib
import sys
import weakref
from collections.abc import Iterator, Mapping
from types import MethodType
from typing import Any, NamedTuple

from flake8_jax import limits
from flake8_jax.profile import internals


class Aspect(enum.StrEnum):
    """A way in which a call can miss the cache."""

    FUNCTION = "function"  # the compiled function itself is a new object
    OBJECT = "object"  # a static value that compares by identity is a new object
    VALUE = "value"
    SHAPE = "shape"
    STRUCTURE = "structure"
    DTYPE = "dtype"
    WEAK_TYPE = "weak type"
    UNKNOWN = "unknown"


class Fact(NamedTuple):
    text: str
    identity: int = 0


Snapshot = dict[tuple[str, Aspect], Fact]
_Facts = Iterator[tuple[tuple[str, Aspect], Fact]]


class SnapshotChange(NamedTuple):
    path: str
    aspect: Aspect
    old: str
    new: str


def changes(old: Snapshot, new: Snapshot) -> list[SnapshotChange]:
    found = [
        SnapshotChange(path, aspect, old[path, aspect].text, fact.text)
        for (path, aspect), fact in new.items()
        if old.get((path, aspect), fact) != fact
    ]
    # Another function or class is a change of value, and not the same thing made again.
    return [
        each._replace(aspect=Aspect.VALUE)
        if each.aspect is Aspect.OBJECT and each.old != each.new
        else each
        for each in found
    ]


class Snapshots:
    """Takes snapshots without keeping an object alive, or calling its `__eq__` or `__hash__`."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[weakref.ref[Any], int]] = {}
        self._serials = itertools.count(1)

    def of_call(self, call: internals.CompilingCall) -> Snapshot:
        parts = [self._static(name, value, 0) for name, value in call.static.items()]
        parts += [self._traced(name, value, call) for name, value in call.traced.items()]
        snapshot = dict(itertools.islice(itertools.chain(*parts), limits.MAX_SNAPSHOT_FACTS))
        if (function := call.cache_key) is not None:
            kind = "bound method" if isinstance(function, MethodType) else "function"
            snapshot[call.name, Aspect.FUNCTION] = Fact(kind, self._identity(function))
            if isinstance(function, MethodType):
                snapshot.update([self._object("self", function.__self__)])
        return snapshot

    def of_inputs(self, jaxpr: Any) -> Snapshot:
        inputs = enumerate(jaxpr.invars, 1)
        return dict(fact for index, each in inputs for fact in _array(f"input {index}", each.aval))

    def _identity(self, value: Any) -> int:
        """A number for each object. `id` alone is handed out again when an object dies."""
        known = self._seen.get(id(value))
        if known is None or known[0]() is not value:
            try:
                known = self._seen[id(value)] = weakref.ref(value), next(self._serials)
            except TypeError:
                return id(value)
        return known[1]

    def _object(self, path: str, value: Any) -> tuple[tuple[str, Aspect], Fact]:
        if name := internals.jaxpr_name(value):
            text = f"function `{name}`"
        elif callable(value) and hasattr(inner := internals.unwrapped(value), "__qualname__"):
            kind = "class" if isinstance(inner, type) else "function"
            text = f"{kind} `{internals.name_of(inner)}`"
        else:
            text = f"`{type(value).__name__}` object"
        return (path, Aspect.OBJECT), Fact(text, self._identity(value))

    def _traced(self, path: str, value: Any, call: internals.CompilingCall) -> _Facts:
        jax = sys.modules["jax"]
        is_scalar = type(value) in (bool, int, float, complex)
        if is_scalar and call.traces_scalars:
            yield from _array(path, jax.typeof(type(value)()))
            return
        if isinstance(
            value, (jax.Array, sys.modules["numpy"].ndarray, sys.modules["numpy"].number)
        ):
            yield from _array(path, jax.typeof(value))
            return
        # One level at a time, so that each node's static part gets the node's path.
        is_root = iter([False])
        children, tree = jax.tree_util.tree_flatten_with_path(value, lambda _: next(is_root, True))
        if tree.node_data() is None:
            yield from self._static(path, value, 0)
            return
        yield _structure(path, value, len(children))
        if isinstance(value, dict):
            yield (f"{path}.keys()", Aspect.STRUCTURE), Fact(_brief(sorted(map(str, value))))
        else:
            for name, part in _static_fields(value, children, tree.node_data()[1]).items():
                yield from self._static(f"{path}.{name}", part, 0)
        for keys, child in children:
            step = jax.tree_util.keystr(keys).replace("<flat index ", "").replace(">", "")
            yield from self._traced(path + step, child, call)

    def _static(self, path: str, value: Any, depth: int) -> _Facts:
        parts: dict[str, Any]
        if value is None or isinstance(value, enum.Enum) or _is_flat_tuple(value):
            parts = {}
        elif isinstance(value, MethodType):
            yield self._object(f"{path}.__self__", value.__self__)
            parts = {".__func__": value.__func__}
        elif _compares_by_identity(type(value)) or isinstance(value, type):
            yield self._object(path, value)
            return
        elif isinstance(value, Mapping):
            parts = {f"[{key!r}]": part for key, part in value.items()}
        elif isinstance(value, (tuple, list)) and not hasattr(value, "_fields"):
            parts = {f"[{index}]": part for index, part in enumerate(value)}
        else:
            parts = {f".{name}": part for name, part in _attributes(value).items()}
        if not parts:
            yield (path, Aspect.VALUE), _value(value)
        elif depth < limits.MAX_SNAPSHOT_DEPTH:
            yield _structure(path, value, len(parts))
            for step, part in parts.items():
                yield from self._static(path + step, part, depth + 1)


def _array(path: str, aval: Any) -> _Facts:
    yield (path, Aspect.STRUCTURE), Fact("an array")
    yield (path, Aspect.SHAPE), Fact(str(getattr(aval, "shape", ())))
    yield (path, Aspect.DTYPE), Fact(str(getattr(aval, "dtype", "")))
    yield (path, Aspect.WEAK_TYPE), Fact("weak" if getattr(aval, "weak_type", False) else "strong")


def _structure(path: str, value: Any, size: int) -> tuple[tuple[str, Aspect], Fact]:
    is_sized = type(value) in (tuple, list, dict)
    name = "None" if value is None else type(value).__name__
    return (path, Aspect.STRUCTURE), Fact(f"a {name} of {size}" if is_sized else name)


def _value(value: Any) -> Fact:
    if hasattr(value, "shape") and hasattr(value, "dtype") and value.shape:
        return Fact("an array")  # printing it would wait for the device
    # The brief text may leave out the part that differs.
    return Fact(_brief(value), hash(repr(value)))


def _brief(value: Any) -> str:
    return f"{value:.6g}" if type(value) is float and value % 1 else reprlib.repr(value)


def _compares_by_identity(kind: Any) -> bool:
    return kind.__eq__ is object.__eq__


def _is_flat_tuple(value: Any) -> bool:
    return type(value) is tuple and all(type(each) in (int, float, str) for each in value)


def _attributes(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
    else:
        names = getattr(value, "_fields", None) or list(getattr(value, "__dict__", ()))
        names = names or [each for each in getattr(value, "__slots__", ()) if each[:2] != "__"]
    return {name: getattr(value, name, None) for name in names}


def _static_fields(node: Any, children: list[Any], aux_data: Any) -> dict[str, Any]:
    """A pytree node's static part, under its attributes' names where it can be matched to them."""
    keys = {getattr(path[0], "name", None) for path, _ in children}
    traced = {id(child) for _, child in children}
    attributes = {name: part for name, part in _attributes(node).items() if name not in keys}
    if not dataclasses.is_dataclass(node) or None in keys:
        static = {id(part) for part in _contents(aux_data)} - traced
        attributes = {name: part for name, part in attributes.items() if id(part) in static}
        return attributes or ({} if aux_data is None else {"aux_data": aux_data})
    return attributes


def _contents(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, (tuple, list, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _contents(part)
