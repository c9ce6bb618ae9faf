"""What the code shows about a carried variable as it enters a loop."""

import re
from collections.abc import Iterator

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.model.frames import Call, Frame, stores_to
from flake8_jax.model.values import Array, Const, Scalar, Value
from flake8_jax.queries import liveness
from flake8_jax.source import syntax

_NARROW_TYPES = re.compile(r"\b(u?int\d*|bool_?|b?float16)\b")
_FROM_LITERALS = words("array asarray", "jax.numpy.")
_MAX_STEPS = 4  # through variables and callers


def first_value(frame: Frame, node: cst.For, name: str) -> Value:
    """What the variable holds when the first pass reads it."""
    return frame.value(next(iter(liveness.reads(node.body, name)), None))


def is_scalar(value: Value) -> bool:
    return isinstance(value, Const | Scalar) or (type(value) is Array and value.is_scalar)


def is_narrow(frame: Frame, node: cst.For, name: str) -> bool:
    """Whether arithmetic is likely to give it a wider type, or stretch an axis of one."""
    value = first_value(frame, node, name)
    if type(value) is not Array:
        return False
    # A traced Python number has a weak type, which lax promotes by itself.
    if value.dtype in ("int", "bool") and not value.is_scalar:
        return True
    return any(map(_makes_narrow, _makers_before(frame, node, name)))


def rank(frame: Frame, node: cst.For, name: str) -> int | None:
    ranks = [stated_rank(call) for call in _makers_before(frame, node, name)]
    return min((each for each in ranks if each is not None), default=None)


def stated_rank(call: Call) -> int | None:
    """The number of axes in a shape that the call writes out."""
    for position, keyword in arrays.SIZE_PARAMETERS.get(call.name, ()):
        shape = call.arguments.get(position, keyword) if keyword == "shape" else None
        node = shape.site.node if shape and shape.site else None
        if type(node) is cst.Tuple and all(type(each) is cst.Element for each in node.elements):
            return len(node.elements)
        if shape and isinstance(shape.value, Const | Scalar) and shape.value.kind is int:
            return 1
    return None


def _makes_narrow(call: Call) -> bool:
    made = call.result
    if type(made) is not Array:
        return False
    if made.length == Const(1):
        return True
    if call.name in _FROM_LITERALS and len(call.arguments.all()) == 1:
        numbers = {type(n) for n in syntax.walk(call.node) if isinstance(n, cst.BaseNumber)}
        return numbers == {cst.Integer} and not made.is_scalar
    return bool(_NARROW_TYPES.search(call.site.text))


def _makers_before(frame: Frame, node: cst.For, name: str) -> Iterator[Call]:
    return _makers(frame, frame.loops[node].steps[0].index, name, _MAX_STEPS)


def _makers(frame: Frame, index: int, name: str, steps: int) -> Iterator[Call]:
    """The calls whose result a variable holds at a step, here or in the function's callers."""
    store = next(reversed(stores_to(name, frame.steps[:index])), None)
    sources: list[tuple[Frame, int, cst.CSTNode | None]] = []
    if store:
        sources.append((store.frame, store.index, store.source))
    for call in frame.callers if store is None else ():
        given = [each.bound.get(name) for each in call.targets if each.frame is frame]
        sources += [(call.frame, call.index, a.site.node) for a in given if a and a.site]
    for where, position, source in sources:
        if source in where.calls:
            yield where.calls[source]
        elif type(source) is cst.Name and steps:
            yield from _makers(where, position, source.value, steps - 1)
