"""Which assignments give a variable the value that an expression reads."""

import bisect
from collections.abc import Iterator

import libcst as cst

from flake8_jax.limits import MAX_SEARCH
from flake8_jax.model import flow
from flake8_jax.model.frames import Frame, Place, Read, Step, Store
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax


class Definitions:
    """A script's statements are one flow, so a store may belong to another frame than a read."""

    def __init__(self, facts: Facts) -> None:
        self._stores: dict[int, dict[str, list[Store]]] = {}
        self._reads: dict[int, dict[cst.CSTNode, Step]] = {}

    def stores(self, frame: Frame, name: str) -> list[Store]:
        """The stores to a variable, or to something in it, in order."""
        if id(frame.steps) not in self._stores:
            index = self._stores[id(frame.steps)] = {}
            for step in frame.steps:
                if type(step) is Store and isinstance(step.node, cst.BaseExpression):
                    root = syntax.dotted(syntax.root_of(step.node))
                    index.setdefault(root or "", []).append(step)
        return self._stores[id(frame.steps)].get(name, [])

    def last_store(self, step: Step, place: Place) -> Store | None:
        """The latest store, in the order of the text, that gives `place` its value at `step`."""
        stores = self.stores(step.frame, place[0])
        count = bisect.bisect_left(stores, step.index, key=lambda store: store.index)
        for index in reversed(range(max(count - MAX_SEARCH, 0), count)):
            if flow.may_renew(stores[index], place):
                return stores[index]
        return None

    def reaching(self, step: Step, place: Place) -> list[Store | None]:
        """The last store to `place` on each path to a step; None for a path that has none."""
        if not self.stores(step.frame, place[0]):
            return [None]

        def renews(other: Step) -> bool:
            return type(other) is Store and flow.may_renew(other, place)

        ends = [each for each in flow.search(step, renews) if renews(each) or not each.before]
        return [each if type(each) is Store else None for each in ends] or [None]

    def step_of(self, frame: Frame, node: cst.CSTNode) -> Step | None:
        """Where the statement that holds an expression starts to evaluate it."""
        if id(frame.steps) not in self._reads:
            self._reads[id(frame.steps)] = {s.node: s for s in frame.steps if type(s) is Read}
        reads = self._reads[id(frame.steps)]
        return next((reads[n] for n in (node, *frame.site(node).ancestors()) if n in reads), None)

    def sole_store(self, frame: Frame, name: cst.Name) -> Store | None:
        """The assignment that a variable's value comes from on every path."""
        step = self.step_of(frame, name)
        stores = self.reaching(step, (name.value,)) if step else []
        return stores[0] if len(stores) == 1 else None

    def sources(
        self, frame: Frame, node: cst.BaseExpression
    ) -> Iterator[tuple[Frame, cst.BaseExpression]]:
        """An expression, then what it stands for through each plain `name = expression`."""
        seen = set()
        while node not in seen:
            yield frame, node
            seen.add(node)
            store = self.sole_store(frame, node) if type(node) is cst.Name else None
            if store and store.source and store.part is None and type(store.node) is cst.Name:
                frame, node = store.frame, store.source

    def source(self, frame: Frame, node: cst.BaseExpression) -> tuple[Frame, cst.BaseExpression]:
        """The last of the `sources`."""
        return list(self.sources(frame, node))[-1]
