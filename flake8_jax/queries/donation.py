"""Where a buffer is read after it has been donated."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.names import words
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Place, Read, Step, Store, stores_in
from flake8_jax.model.values import UNKNOWN, Array, is_plain
from flake8_jax.queries import guards
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.single_use import NEED_NO_DATA, SingleUse, Spending, Use
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_MAX_DONATIONS = 8  # that reach one read
_STILL_READABLE = STATIC_ATTRIBUTES | words("is_deleted sharding aval delete apply_fn tx")
_LEFT_TO_RIGHT = (cst.BinaryOperation, cst.Tuple, cst.List, cst.Element, cst.Call, cst.Arg)


class LateRead(NamedTuple):
    site: Site
    donation: Use


def _donated(call: Call) -> list[cst.CSTNode]:
    found = []
    # Inside another trace, JAX ignores donation.
    for crossing in (each for each in call.crossings if each.context.tracing is None):
        # nnx gives a module its new buffers in place.
        only_arrays = crossing.transformed.transform.lifts_modules
        for each in crossing.donated:
            is_deleted = type(each.value) is Array if only_arrays else not is_plain(each.value)
            if is_deleted and each.site and each.site.node in flow.own_arguments(call):
                found.append(each.site.node)
    return [] if call.is_ahead_of_time else found


class Donations:
    def __init__(self, facts: Facts) -> None:
        self._single_use = SingleUse(facts, _donated, by_value=False)
        self._definitions = facts[Definitions]
        self._flows: dict[int, dict[Call, list[LateRead]]] = {}

    def later_reads(self, call: Call) -> list[LateRead]:
        """For each buffer that this call donates, the first read of it on each path."""
        if not self._single_use.uses(call):
            return []
        steps = call.frame.steps
        if id(steps) not in self._flows:
            found = self._flows[id(steps)] = defaultdict(list)
            for read in self._late_reads(call.frame):
                found[read.donation.call].append(read)
        return self._flows[id(steps)][call]

    def is_a_batch(self, donation: Use) -> bool:
        """What a data loader yields is mostly NumPy's, which donation leaves as it is."""
        store = self._definitions.last_store(donation.call, donation.places[0][:1])
        if store is None or store.value is not UNKNOWN:
            return False
        source = store.frame.calls.get(store.source) if store.source else None
        return type(store.site.parent) is cst.For or bool(source and source.name == "builtins.next")

    def is_optional(self, donation: Use) -> bool:
        """The callee donates only under a flag, whose value here is not known."""
        way = [donation]
        while len(way[-1].inner) == 1:
            way.append(way[-1].inner[0])
        last = way[-1].call
        calls = [use.call for use in way]
        return len(way) > 1 and guards.may_be_skipped(calls, last.frame, last.context)

    def _late_reads(self, frame: Frame) -> Iterator[LateRead]:
        copies: dict[Place | None, list[Store]] = defaultdict(list)
        for store in stores_in(frame.steps):
            if type(store.node) is cst.Name and store.part is None:
                copies[flow.place_of(store.frame, store.source)].append(store)
        uses = [
            replace(use, places=(*use.places, *self._copies(use, copies[use.places[0]])))
            for use in self._single_use.in_flow(frame).uses
            if not is_plain(use.call.frame.value(use.node))
        ]
        for use in uses:
            for place in (p for p in use.places if not self._single_use.renews(use.call, p)):
                yield from (LateRead(site, use) for site in _later_in_expression(use.call, place))
        spending = Spending(self._single_use, frame.steps, uses)
        reads = list(_reads(frame, set(spending.places)))
        earlier: dict[tuple[Use, Place], list[Step]] = defaultdict(list)
        for looping in (False, True):
            for step, node, place in reads:
                reaching = spending.reaching(step, [place], looping=looping)
                for use in itertools.islice(reaching, _MAX_DONATIONS):
                    is_first = all(flow.in_other_arms(step, each) for each in earlier[use, place])
                    if is_first and not flow.may_exclude(use.call, step):
                        earlier[use, place].append(step)
                        if not looping or flow.is_on_every_pass(use.call):
                            yield LateRead(step.frame.site(node), use)

    def _copies(self, use: Use, stores: list[Store]) -> list[Place]:
        """Other names for the buffer, as after `old = params`."""
        made = self._definitions.last_store(use.call, use.places[0])
        first, last = (
            bisect.bisect(stores, index, key=lambda store: store.index)
            for index in (made.index if made else 0, use.call.index)
        )
        found = [(store, (store.name or "",)) for store in stores[first:last]]
        return [p for store, p in found if self._definitions.last_store(use.call, p) is store]


def _reads(frame: Frame, places: set[Place]) -> Iterator[tuple[Step, cst.CSTNode, Place]]:
    for step in frame.steps:
        if type(step) is Read and not step.context.expects_error:
            for node in _data_read(step.frame, step.node):
                if (place := flow.place_of(step.frame, node)) in places and place:
                    yield step, node, place


def _later_in_expression(call: Call, place: Place) -> list[Site]:
    """The second `x` of `f(x) + x`."""
    child = call.node
    for parent in call.site.ancestors():
        if not isinstance(parent, _LEFT_TO_RIGHT):
            break
        siblings = syntax.children(parent)
        for later in siblings[siblings.index(child) + 1 :]:
            for node in _data_read(call.frame, later):
                if flow.place_of(call.frame, node) == place:
                    return [call.frame.site(node)]
        child = parent
    return []


def _data_read(frame: Frame, root: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The parts of an expression whose buffers it may need."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node in frame.values:
            yield node
        call = frame.calls.get(node)
        is_harmless = (
            (type(node) is cst.Attribute and node.attr.value in _STILL_READABLE)
            or (call and call.name in NEED_NO_DATA)
            or (type(node) is cst.Comparison and _is_identity_test(node))
        )
        if not is_harmless and type(node) is not cst.Lambda:
            stack += reversed(syntax.children(node))


def _is_identity_test(node: cst.Comparison) -> bool:
    return isinstance(node.comparisons[0].operator, cst.Is | cst.IsNot)
