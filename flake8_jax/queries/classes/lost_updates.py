"""Changes that traced code makes to state which its transform does not carry out."""

import enum
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import state
from flake8_jax.library.arrays import REF_MAKERS
from flake8_jax.library.names import last_part
from flake8_jax.library.objects import LINEN_MODULE
from flake8_jax.library.transforms import Traces
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Return, Step, Store, Target, stores_in
from flake8_jax.model.values import UNKNOWN, Const, External, Instance, Tree, Value, truth
from flake8_jax.queries.classes.outer_objects import Outer, OuterObjects, applies_a_module
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.semantics import array_calls
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS


class Kind(enum.Enum):
    NNX = enum.auto()
    NNX_OUTSIDE = enum.auto()  # closed over, rather than copied
    PYTREE = enum.auto()
    HAIKU_KEY = enum.auto()
    HAIKU_STATE = enum.auto()
    HAIKU_PARAMETER = enum.auto()
    LINEN_KEY = enum.auto()
    LINEN_PARAMETER = enum.auto()


class Lost(NamedTuple):
    kind: Kind
    step: Step
    owner: Outer | None = None
    is_used: bool = False  # the traced code reads the new value, which may be all that was wanted


class LostUpdates:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._updating: dict[Frame, bool] = {}

    def under(self, call: Call, top: Target, *, is_loop: bool, is_mapped: bool) -> Lost | None:
        """For a raw loop, a raw vmap, or else a raw jit."""
        if not any(map(self._may_update, top.frame.reachable())) or applies_a_module(call):
            return None
        outer, found = OuterObjects(self._facts, call, top), []
        for frame in outer.frames:
            for step in frame.steps:
                lost = self._to_objects(outer, step, may_be_pytree=not (is_loop or is_mapped))
                if lost and not self._returns(outer, top.frame, lost):
                    found.append(lost)
                elif type(step) is Call and (is_loop or is_mapped):
                    kind = self._to_module(outer, call, step, is_loop)
                    found += [Lost(kind, step)] if kind else []
        return min(found, key=lambda each: each.is_used, default=None)

    def _may_update(self, frame: Frame) -> bool:
        """A cheap first test. A constructor only fills in an object of the trace's own."""
        if frame not in self._updating:
            is_building = frame.function is not None and frame.function.name in CONSTRUCTORS
            stores = () if is_building else stores_in(frame.steps)
            self._updating[frame] = (
                self._has_nnx
                or "nnx" in frame.unit.module.imports
                or any(type(store.node) is not cst.Name for store in stores)
                or any(map(_may_use_state, frame.calls.values()))
            )
        return self._updating[frame]

    @cached_property
    def _has_nnx(self) -> bool:
        is_called = any(name.startswith(state.NNX) for name in self._facts.program.library_calls)
        return is_called or "nnx" in self._facts.module.text

    def _to_objects(self, outer: OuterObjects, step: Step, *, may_be_pytree: bool) -> Lost | None:
        if type(step) is Call and type(step.node) is cst.Call and self._is_nnx_copied:
            owner = self._changed_by(outer, step, step.node)
            return _lost_nnx(step, owner) if owner else None
        if type(step) is not Store or not isinstance(step.node, cst.Attribute | cst.Subscript):
            return None
        holders = []
        node: cst.CSTNode = step.node
        while isinstance(node, cst.Attribute | cst.Subscript):
            node = node.value
            holders.append(outer.resolve(step.frame, node))
        known = list(filter(None, holders))
        if owner := next((each for each in known if _is_nnx(each.value)), None):
            return _lost_nnx(step, owner) if self._is_nnx_copied else None
        for owner in known if may_be_pytree else ():
            cls = owner.value.cls if type(owner.value) is Instance else None
            if cls and owner.is_argument and cls.is_pytree and not cls.traits.frozen:
                is_ref = type(step.node) is cst.Subscript and type(step.owner) is External
                return None if is_ref else Lost(Kind.PYTREE, step, owner, _is_used(outer, step))
        return None

    @cached_property
    def _is_nnx_copied(self) -> bool:
        """False if Variables may hold refs, which a transform shares."""
        names = self._facts.program.library_calls
        return names.isdisjoint(state.NNX_REF_SWITCHES | REF_MAKERS)

    def _changed_by(self, outer: OuterObjects, call: Call, node: cst.Call) -> Outer | None:
        if call.name == state.NNX_UPDATE and node.args:
            return outer.resolve(call.frame, node.args[0].value)
        called = outer.resolve(call.frame, node.func)
        if called and called.value is UNKNOWN and self._is_given_gradients(call, node):
            return called
        if called is None or type(called.value) is not External:
            return None
        maker, _, method = called.value.name.partition("()")
        if maker in state.NNX_UPDATED:
            return called if method == ".update" else None
        if maker == state.NNX_RNGS:
            return (
                called if "()" in called.value.name and method not in state.NNX_RNGS_READS else None
            )
        return (
            called
            if any(self._is_training(outer, call, e) for e in _layers(called.value))
            else None
        )

    def _is_given_gradients(self, call: Call, node: cst.Call) -> bool:
        """`optimizer.update(model, grads)`, with its result unused, after `nnx.grad`."""
        last = node.args[-1].value if node.args and call.method_name == "update" else None
        if type(last) is not cst.Name or type(call.site.parent) is not cst.Expr:
            return False
        is_differentiated = any(c.name in state.NNX_GRADIENTS for c in call.frame.calls.values())
        return is_differentiated and type(call.frame.value(last)) is Tree

    def _is_training(self, outer: OuterObjects, call: Call, made: Call) -> bool:
        """Whether a call changes the layer that another call made."""
        option = state.NNX_TRAINING_LAYERS.get(made.name)
        if option is None or made.arguments.is_open or call.arguments.is_open:
            return False
        if made.arguments.value(0, "rate") in (Const(0), Const(0.0)):
            return False
        if "rngs" in call.arguments.keywords and made.name.endswith("Dropout"):
            return False  # it draws from those, and keeps no state of its own
        if given := call.arguments.keywords.get(option):
            return truth(given.value) is False
        if (given := made.arguments.keywords.get(option)) and truth(given.value) is not False:
            return False
        rows = (
            c.transformed.transform
            for f in outer.frames
            for i in f.calls.values()
            for c in i.crossings
        )
        if any(row.traces is Traces.DIFFERENTIATED for row in rows):
            return True
        is_made_here = (
            any(not each.is_imagined for each in made.frame.callers) or not made.frame.function
        )
        return is_made_here and not self._switches_mode

    @cached_property
    def _switches_mode(self) -> bool:
        calls = (call for frame in self._facts.frames for call in frame.calls.values())
        return any(call.method_name in state.NNX_MODE_METHODS for call in calls)

    def _returns(self, outer: OuterObjects, frame: Frame, lost: Lost) -> bool:
        """Whether the object, or anything that may be its state, goes back to the caller."""
        owner = lost.owner
        if owner is None or not owner.is_argument:
            return False
        queue: list[tuple[Frame, cst.CSTNode]] = _returned(frame)
        seen = set(queue)
        for scope, node in queue:
            whole = outer.resolve(scope, node)
            if whole and whole.root == owner.root:
                if type(node) is cst.Name or _is_nnx(whole.value) or type(whole.value) is Instance:
                    return True
                continue
            fresh = [each for each in self._parts(scope, node) if each not in seen]
            seen.update(fresh)
            queue += fresh
        return False

    def _parts(self, frame: Frame, node: cst.CSTNode) -> list[tuple[Frame, cst.CSTNode]]:
        """The expressions whose objects may be inside the value of this one."""
        if type(node) is cst.Name:
            stores = self._facts[Definitions].stores(frame, node.value)
            return [(frame, each.source) for each in stores if each.source]
        call = frame.calls.get(node)
        if call is None or type(node) is not cst.Call:
            is_packed = isinstance(
                node,
                cst.Tuple | cst.List | cst.Dict | cst.IfExp | cst.BaseElement | cst.BaseDictElement,
            )
            return [(frame, each) for each in syntax.children(node)] if is_packed else []
        if call.targets and type(call.callee) is not Class:
            return [each for target in call.targets for each in _returned(target.frame)]
        if array_calls.is_array_function(call.name) or call.method_name == "update":
            return []
        is_copied = call.receiver and (
            call.method_name in ("replace", "copy") or "state" in call.method_name
        )
        receiver = [call.receiver] if call.receiver and is_copied else []
        return [(frame, each) for each in (*receiver, *[arg.value for arg in node.args])]

    def _to_module(
        self, outer: OuterObjects, transform: Call, call: Call, is_loop: bool
    ) -> Kind | None:
        names = self._facts.program.library_calls
        if call.name in state.HAIKU_KEYS:
            scopes = (manager for f in outer.frames for manager in f.calls.values())
            has_own_keys = any(each.name == state.HAIKU_WITH_RNG for each in scopes)
            return None if has_own_keys else Kind.HAIKU_KEY
        if call.name == state.HAIKU_SET_STATE:
            return Kind.HAIKU_STATE
        module = outer.resolve(call.frame, call.receiver) if call.receiver else None
        is_linen = (
            module and type(module.value) is Instance and module.value.cls.inherits(LINEN_MODULE)
        )
        if is_linen and call.method_name == "make_rng":
            return Kind.LINEN_KEY
        if not is_loop or self._ran_before(transform, call):
            return None
        layer = call.name.removesuffix("()") if call.name.endswith("()") else ""
        birth = getattr(call.callee, "birth", None)
        is_new_layer = layer in state.PARAMETER_LAYERS and birth and birth.frame in outer.frames
        if call.name == state.HAIKU_PARAMETER or (is_new_layer and layer.startswith("haiku")):
            return None if state.HAIKU_RUNNING_INIT in names else Kind.HAIKU_PARAMETER
        return (
            Kind.LINEN_PARAMETER
            if is_new_layer or (is_linen and call.method_name == "param")
            else None
        )

    def _ran_before(self, loop: Call, call: Call) -> bool:
        """A first pass outside the loop creates the parameters, and the loop only finds them."""
        earlier = [each for each in loop.frame.calls.values() if each.index < loop.index]
        frames = [frame for each in earlier for frame in each.frames_reached()]
        is_guarded = any(each.method_name == "is_initializing" for each in earlier)
        return is_guarded or any(call.node in frame.calls for frame in frames)


def _layers(value: Value) -> list[Call]:
    """The call that made a layer, or those that made the layers of a `Sequential`."""
    birth = value.birth if type(value) is External else None
    made = birth.frame.calls.get(birth.node) if birth else None
    if made and made.name == state.NNX_SEQUENTIAL:
        return [each for layer in made.arguments.values() for each in _layers(layer)]
    return [made] if made else []


def _may_use_state(call: Call) -> bool:
    is_of_layers = call.name.startswith(("haiku.", "flax.linen."))
    return is_of_layers or call.method_name in ("make_rng", "param")


def _lost_nnx(step: Step, owner: Outer) -> Lost:
    return Lost(Kind.NNX if owner.is_argument else Kind.NNX_OUTSIDE, step, owner)


def _returned(frame: Frame) -> list[tuple[Frame, cst.CSTNode]]:
    return [(frame, step.node) for step in frame.exits if type(step) is Return]


def _is_nnx(value: Value) -> bool:
    if type(value) is External:
        maker, is_made, _ = value.name.partition("()")
        return (
            bool(is_made)
            and maker.startswith(state.NNX)
            and last_part(maker)[0].isupper()
            and maker != state.NNX_STATE
        )
    return type(value) is Instance and value.cls.inherits(state.NNX_MODULE)


def _is_used(outer: OuterObjects, store: Store) -> bool:
    """An attribute that is overwritten and then read may be meant as a local variable."""
    if type(store.site.parent) is cst.AugAssign or not isinstance(store.node, cst.Attribute):
        return False
    name = store.node.attr.value
    own = set(syntax.walk(store.source)) if store.source else set()
    reads = [n for f in outer.frames for _, n in f.attribute_reads if n.attr.value == name]
    return bool(reads) and own.isdisjoint(reads)
