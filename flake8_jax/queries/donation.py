"""Where a buffer is read after it has been donated."""

import libcst as cst

from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.names import words
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Place, Read, Step
from flake8_jax.model.values import Argument, is_plain
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.single_use import SingleUse, Use
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_STILL_READABLE = STATIC_ATTRIBUTES | words("is_deleted sharding aval delete apply_fn tx")
_NEED_NO_DATA = words("len isinstance type id", "builtins.") | words(
    "shape ndim size zeros_like ones_like empty_like result_type", "jax.numpy."
)
_LEFT_TO_RIGHT = (cst.BinaryOperation, cst.Tuple, cst.List, cst.Element, cst.Call, cst.Arg)


def _donated(call: Call) -> list[tuple[Argument, Place]]:
    # Inside another trace, JAX ignores donation.
    crossings = [each for each in call.crossings if each.context.tracing is None]
    if call.is_ahead_of_time:
        return []
    return [
        (each, ())
        for crossing in crossings
        for each in crossing.donated
        if not is_plain(each.value)
    ]


class Donations:
    def __init__(self, facts: Facts) -> None:
        self._single_use = SingleUse(facts, _donated)
        self._definitions = facts[Definitions]
        self._successors: dict[int, dict[Step, list[Step]]] = {}

    def later_reads(self, call: Call) -> list[Site]:
        """For each buffer that this call donates, the first read of it on each path."""
        found = []
        for use in self._single_use.uses(call):
            if not is_plain(call.frame.value(use.node)):
                for place in (*use.places, *self._copies(use)):
                    found += self._reads(call, place)
        return found

    def _following(self, step: Step) -> list[Step]:
        steps = step.frame.steps
        if id(steps) not in self._successors:
            self._successors[id(steps)] = flow.successors(steps)
        return self._successors[id(steps)][step]

    def _copies(self, use: Use) -> list[Place]:
        """Other names for the buffer, as after `old = params`."""
        call, place = use.call, use.places[0]
        made = self._definitions.last_store(call, place)
        start = max(made.index if made else 0, call.index - flow.MAX_SEARCH)
        return [
            (step.node.value,)
            for step in call.frame.steps[start + 1 : call.index]
            if type(step.node) is cst.Name
            and getattr(step, "part", 0) is None
            and flow.place_of(step.frame, getattr(step, "source", None)) == place
            and self._definitions.last_store(call, (step.node.value,)) is step
        ]

    def _reads(self, call: Call, place: Place) -> list[Site]:
        found = []

        def ends_path(step: Step) -> bool:
            if type(step) is Read and not step.context.expects_error:
                node = _read_in(step.frame, step.node, place)
                if node and not flow.may_exclude(call, step):
                    if step.index > call.index or flow.is_on_every_pass(call):
                        found.append(step.frame.site(node))
                    return True
            return self._single_use.renews(step, place)

        if not self._single_use.renews(call, place):
            found += _later_in_expression(call, place)
            for _ in flow.search(call, ends_path, self._following):
                pass
        return found


def _later_in_expression(call: Call, place: Place) -> list[Site]:
    """The second `x` of `f(x) + x`."""
    child = call.node
    for parent in call.site.ancestors():
        if not isinstance(parent, _LEFT_TO_RIGHT):
            break
        siblings = syntax.children(parent)
        for later in siblings[siblings.index(child) + 1 :]:
            if node := _read_in(call.frame, later, place):
                return [call.frame.site(node)]
        child = parent
    return []


def _read_in(frame: Frame, root: cst.CSTNode, place: Place) -> cst.CSTNode | None:
    stack = [root]
    while stack:
        node = stack.pop()
        if node in frame.values and flow.place_of(frame, node) == place:
            return node
        call = frame.calls.get(node)
        is_harmless = (
            (type(node) is cst.Attribute and node.attr.value in _STILL_READABLE)
            or (call and call.name in _NEED_NO_DATA)
            or (type(node) is cst.Comparison and _is_identity_test(node))
        )
        if not is_harmless and type(node) is not cst.Lambda:
            stack += reversed(syntax.children(node))
    return None


def _is_identity_test(node: cst.Comparison) -> bool:
    return isinstance(node.comparisons[0].operator, cst.Is | cst.IsNot)
