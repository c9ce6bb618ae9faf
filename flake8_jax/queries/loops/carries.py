"""Whether a carried variable keeps its shape and dtype, as lax's loops demand.

Real shapes are rarely written down, so this takes it that an array which broadcasts against a
carry is no larger than the carry. Where that is wrong, lax raises while tracing.
"""

import enum

import libcst as cst

from flake8_jax.library import arrays, randomness
from flake8_jax.library.names import last_part, words
from flake8_jax.model.frames import Call, Frame, Loop, Return, Store, stores_to
from flake8_jax.model.values import NONE, Array, Container, Member, Value, is_text
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.semantics import array_calls, dtypes, shapes
from flake8_jax.source import syntax

_KEEPING = arrays.ELEMENTWISE | arrays.SAME_SHAPE | arrays.PRODUCTS | words("cumsum solve")
_USUAL_TYPES = (None, "float32", "float64", "complex64", "complex128")


def may_change(entry: Value, end: Value) -> bool:
    """Whether the values before and after a pass differ, or the first is apt to be widened."""
    if type(entry) is Container:
        if type(end) is not Container or entry.items is None or end.items is None:
            return type(end) is Array or (type(end) is Container and entry.items != end.items)
        is_alike = (entry.kind, entry.keys, len(entry.items)) == (
            end.kind,
            end.keys,
            len(end.items),
        )
        return not is_alike or any(map(may_change, entry.items, end.items))
    if entry == NONE or is_text(entry) or (type(entry) is Array and type(end) is Container):
        return True
    before, after, shape = dtypes.of(entry), dtypes.of(end), shapes.numbers(entry)
    if shapes_differ(entry, end) or (shape == () and shapes.numbers(end) != ()):
        return True
    if shape and 1 in shape and shapes.numbers(end) != shape:
        return True
    # lax itself promotes a weak type, such as a Python number's.
    is_narrow = before.kind in ("int", "bool") or before.name not in _USUAL_TYPES
    if before.weak or before.kind == "key":
        return False
    is_kept = (before.kind, before.name) == (after.kind, after.name)
    return not is_kept if is_narrow else None not in (before.name, after.name) and not is_kept


class _Fate(enum.IntEnum):
    """How an expression's shape follows from the carry's. The larger wins a broadcast."""

    UNRELATED = enum.auto()
    RESHAPED = enum.auto()
    KEPT = enum.auto()


class Reshaping:
    """Finds a carry whose next value is made from it by slicing, joining, reducing and the like."""

    def __init__(self, facts: Facts, loop: Loop, name: str) -> None:
        self._definitions = facts[Definitions]
        self._loop = loop
        self._name = name
        self._fates: dict[tuple[Frame, cst.CSTNode], _Fate] = {}
        self._parameters: dict[Frame, dict[str, _Fate]] = {}

    def is_seen(self) -> bool:
        return _Fate.RESHAPED in map(self._stored, stores_to(self._name, self._loop.steps))

    def _stored(self, store: Store) -> _Fate:
        parent = store.site.parent
        if type(parent) is cst.AugAssign:
            return max(self._of(store.frame, parent.target), self._of(store.frame, parent.value))
        return self._of(store.frame, store.source, store.part) if store.source else _Fate.UNRELATED

    def _of(self, frame: Frame, node: cst.CSTNode, part: int | None = None) -> _Fate:
        if part is not None:
            if type(node) is cst.Tuple and part < len(node.elements):
                return self._of(frame, node.elements[part].value)
            call = frame.calls.get(node)
            return self._returned(call, part) if call else _Fate.UNRELATED
        if (frame, node) not in self._fates:
            self._fates[frame, node] = _Fate.UNRELATED
            self._fates[frame, node] = self._find(frame, node)
        return self._fates[frame, node]

    def _find(self, frame: Frame, node: cst.CSTNode) -> _Fate:
        if type(node) is cst.Name:
            return self._variable(frame, node)
        if call := frame.calls.get(node):
            return self._call(call)
        if type(node) is cst.Attribute and node.attr.value in arrays.STATIC_ATTRIBUTES:
            return _Fate.UNRELATED
        if isinstance(node, cst.Subscript | cst.Attribute):
            fate = self._of(frame, node.value)
            is_array = type(frame.value(node.value)) is Array or type(node) is cst.Subscript
            is_whole = type(frame.value(node.value)) is Container or not is_array
            is_key = dtypes.of(frame.value(node)).kind == "key"
            return fate if is_whole or is_key else min(fate, _Fate.RESHAPED)
        fates = [self._of(frame, child) for child in syntax.children(node)]
        return max(fates, default=_Fate.UNRELATED)

    def _variable(self, frame: Frame, node: cst.Name) -> _Fate:
        step = self._definitions.step_of(frame, node)
        store = self._definitions.last_store(step, (node.value,)) if step else None
        if frame in self._parameters:
            given = self._parameters[frame].get(node.value, _Fate.UNRELATED)
            return self._stored(store) if store else given
        if store and store.context.within(self._loop):
            return self._stored(store)
        return _Fate.KEPT if node.value == self._name else _Fate.UNRELATED

    def _call(self, call: Call) -> _Fate:
        node = call.node
        if call.targets or type(node) is not cst.Call:
            return self._returned(call, None)
        if (updated := syntax.updated_array(node)) and call.method_name != "get":
            return self._of(call.frame, updated)
        is_method = type(call.callee) is Member and call.receiver is not None
        if not is_method and not array_calls.is_array_function(call.name):
            return _Fate.UNRELATED
        given = [*([call.receiver] if is_method else []), *(each.value for each in node.args)]
        fate = max((self._of(call.frame, each) for each in given if each), default=_Fate.UNRELATED)
        if call.name in randomness.KEY_MAKERS or call.name in randomness.SAMPLERS:
            return _Fate.UNRELATED
        is_kept = (call.method_name if is_method else last_part(call.name)) in _KEEPING
        return fate if is_kept else min(fate, _Fate.RESHAPED)

    def _returned(self, call: Call, part: int | None) -> _Fate:
        """Under grad or vmap, a function's result has another shape than its code gives it."""
        if call.name or len(call.compilers()) < len(call.crossings):
            return _Fate.UNRELATED
        fates = []
        for frame, bound, _ in call.targets:
            own = {name: a.site.node for name, a in bound.items() if a.site}
            given = {name: self._of(call.frame, node) for name, node in own.items()}
            self._parameters.setdefault(frame, given)
            fates += [self._of(frame, e.node, part) for e in frame.exits if type(e) is Return]
        return max(fates, default=_Fate.UNRELATED)
