"""What made a value: an expression, followed through names, helpers' returns and parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import libcst as cst

from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.transforms import HAIKU_TRANSFORMS, Traces
from flake8_jax.limits import MAX_PARTS, MAX_SEARCH
from flake8_jax.model.frames import Call, Frame, Return, Role, Store
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import UNKNOWN, Argument, Const, Value
from flake8_jax.queries import liveness
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_Found = TypeVar("_Found")
_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)


class Origins:
    def __init__(self, facts: Facts) -> None:
        self.definitions = facts[Definitions]
        self.earlier: dict[Term, list[Term]] = {}
        self.inputs: dict[Term, list[Term]] = {}


@dataclass(frozen=True, slots=True)
class Term:
    """An expression, a parameter or an augmented assignment, in one run of its function."""

    frame: Frame
    node: cst.CSTNode
    via: tuple[Call, ...]  # the callers that parameters lead to; otherwise, all of them
    origins: Origins = field(compare=False)

    @property
    def definitions(self) -> Definitions:
        return self.origins.definitions

    @property
    def site(self) -> Site:
        return self.frame.site(self.node)

    @property
    def value(self) -> Value:
        if type(self.node) is cst.Param:
            return self.frame.parameters.get(self.node.name.value, UNKNOWN)
        if type(self.node) is cst.AugAssign:
            return self.frame.value(self.node.target)
        return self.frame.value(self.node)

    @property
    def call(self) -> Call | None:
        return self.frame.calls.get(self.node)

    def at(self, node: cst.CSTNode, frame: Frame | None = None) -> Term:
        return Term(frame or self.frame, node, self.via, self.origins)

    def argument(self, argument: Argument | None) -> Term | None:
        """Where an argument of this call is written, which for a partial may be further out."""
        node = argument.site.node if argument and argument.site else None
        frame = next((each for each in self.frame.enclosing() if node in each.values), None)
        return self.at(node, frame) if node and frame else None

    def earlier(self) -> list[Term]:
        """What this is another name for, on each path. Nothing, unless every path is known."""
        if self not in self.origins.earlier:
            self.origins.earlier[self] = self._earlier()
        return self.origins.earlier[self]

    def _earlier(self) -> list[Term]:
        node = self.node
        found: Sequence[Term | Store | None]
        if type(node) is cst.Name:
            found = [
                self._stored(each) if type(each) is Store else each for each in self.bindings()
            ]
        elif type(node) is cst.Param:
            found = self._passed(node)
        elif type(node) is cst.IfExp:
            found = [self.at(arm) for arm in (node.body, node.orelse) if arm in self.frame.values]
        elif type(node) is cst.Subscript:
            index = self.frame.value(syntax.sole_index(node))
            found = [self.at(node.value).item(index.value)] if type(index) is Const else []
        else:
            found = self._returned()
        known = [each for each in found if type(each) is Term]
        return known if len(known) == len(found) else []

    def path(self) -> list[Term]:
        """This, then each term that it stands for, for as long as there is only one."""
        found = {(self.frame, self.node): self}
        while len(earlier := next(reversed(found.values())).earlier()) == 1:
            if found.setdefault((earlier[0].frame, earlier[0].node), earlier[0]) is not earlier[0]:
                break
        return list(found.values())

    def origin(self) -> Term:
        return self.path()[-1]

    def always(self, match: Callable[[Term], _Found | None]) -> _Found | None:
        """What `match` makes of the first origin, provided that it accepts every one."""
        found = None
        for term in self._spread(Term.earlier):
            if not term.earlier():
                if (matched := match(term)) is None:
                    return None
                found = matched if found is None else found
        return found

    def derivation(self, goes_past: Callable[[Term], bool] = lambda _: True) -> Iterator[Term]:
        """This, and everything whose values it may be computed from."""
        return self._spread(lambda term: term.inputs() if goes_past(term) else [])

    def inputs(self) -> list[Term]:
        if self not in self.origins.inputs:
            self.origins.inputs[self] = self._inputs()
        return self.origins.inputs[self]

    def _inputs(self) -> list[Term]:
        node = self.node
        if type(node) is cst.Name:
            bound = [
                self._feeding(each) if type(each) is Store else each for each in self.bindings()
            ]
            return [each for each in bound if type(each) is Term]
        if type(node) is cst.Param:
            return [each for each in self._passed(node) if each]
        if type(node) is cst.Attribute and node.attr.value in STATIC_ATTRIBUTES:
            return []
        return self.earlier() or list(self._parts(node))

    def bindings(self) -> list[Store | Term | None]:
        """The stores that may have set a variable, or its parameter; None where that is unknown."""
        assert type(self.node) is cst.Name
        name, frame = self.node.value, self.frame
        scopes = [each for each in self.site.ancestors() if type(each) in _COMPREHENSIONS]
        if any(liveness.is_local(scope, name) for scope in scopes):
            return [None]
        if frame.function is None or liveness.is_local(frame.function.node, name):
            step = self.definitions.step_of(frame, self.node)
            stores = self.definitions.reaching(step, (name,)) if step else [None]
            name_stores = self.definitions.stores(frame, name)
            if not step or (stores == [None] and step.index > MAX_SEARCH and name_stores):
                return [None]  # the search gave up
            return [store or self._parameter(frame, name) for store in stores]
        for outer in frame.enclosing():
            if outer.function and liveness.is_local(outer.function.node, name):
                # A closure may run at any time, so only a variable that is set once is known.
                parameter = self._parameter(outer, name)
                found: list[Store | Term] = [parameter] if parameter else []
                found += self.definitions.stores(outer, name)
                return [found[0] if len(found) == 1 else None]
        return [None]

    def item(self, index: object) -> Term | None:
        """An element of a tuple that is written out."""
        origin = self.origin()
        if type(origin.node) is not cst.Tuple or type(index) is not int:
            return None
        elements = origin.node.elements
        is_plain = all(type(element) is cst.Element for element in elements)
        is_there = is_plain and -len(elements) <= index < len(elements)
        return origin.at(elements[index].value) if is_there else None

    def _spread(self, following: Callable[[Term], list[Term]]) -> Iterator[Term]:
        queue, seen = [self], {(self.frame, self.node, self.via[-1:])}
        for term in queue:
            yield term
            for each in following(term) if len(queue) < MAX_PARTS else ():
                if (key := (each.frame, each.node, each.via[-1:])) not in seen:
                    seen.add(key)
                    queue.append(each)

    def _parts(self, node: cst.CSTNode) -> Iterator[Term]:
        for child in syntax.children(node) if type(node) is not cst.Lambda else ():
            yield from [self.at(child)] if child in self.frame.values else self._parts(child)

    def _parameter(self, frame: Frame, name: str) -> Term | None:
        parameters = named_parameters(frame.function.node) if frame.function else []
        return next((self.at(each, frame) for each in parameters if each.name.value == name), None)

    def _stored(self, store: Store) -> Term | None:
        if type(store.node) is not cst.Name or store.in_place:
            return None
        if type(parent := store.site.parent) is cst.AugAssign:
            return self.at(parent, store.frame)
        source = self.at(store.source, store.frame) if store.source else None
        return source if source is None or store.part is None else source.item(store.part)

    def _feeding(self, store: Store) -> Term | None:
        """The value that is stored or appended, or the whole that it is taken from."""
        if store.in_place:
            added = getattr(store.site.ancestors()[1], "args", ())
            return self.at(added[-1].value, store.frame) if added else None
        statements = (n for n in store.site.ancestors() if isinstance(n, cst.Assign | cst.For))
        if (term := self._stored(store)) or not (statement := next(statements, None)):
            return term
        whole = statement.iter if isinstance(statement, cst.For) else statement.value
        return self.at(whole, store.frame)

    def _passed(self, parameter: cst.Param) -> list[Term | None]:
        chosen = [i for i, call in enumerate(self.via) if call in self.frame.callers][-1:]
        calls = [self.via[index] for index in chosen] or self.frame.real_callers
        via = self.via[: chosen[0]] if chosen else self.via
        return [
            Term(call.frame, call.node, via, self.origins).argument(
                target.bound.get(parameter.name.value) if target.role is Role.CALLED else None
            )
            for call in dict.fromkeys(calls)
            for target in call.targets
            if target.frame is self.frame
        ]

    def _returned(self) -> list[Term | None]:
        call = self.call
        if call is None or call in self.via or not _gives_what_is_returned(call):
            return []
        via = (*self.via, call)
        return [
            Term(frame, step.node, via, self.origins) if type(step) is Return else None
            for frame in dict.fromkeys(target.frame for target in call.targets)
            for step in frame.exits
        ]


def term_of(facts: Facts, frame: Frame, node: cst.CSTNode) -> Term:
    return Term(frame, node, (), facts[Origins])


def for_each_caller(facts: Facts, frame: Frame, node: cst.CSTNode) -> list[Term]:
    """The expression as each caller makes it, since one of them is enough for a mistake."""
    callers = {(call.frame.unit, call.node): call for call in frame.real_callers}.values()
    terms = [Term(frame, node, (call,), facts[Origins]) for call in callers]
    return terms or [term_of(facts, frame, node)]


def _gives_what_is_returned(call: Call) -> bool:
    is_library = bool(call.name) and call.name.removesuffix("().apply") not in HAIKU_TRANSFORMS
    if is_library or call.is_opaque or call.is_ahead_of_time or "with_state" in call.name:
        return False
    if call.method_name in ("init", "init_with_output") or "mutable" in call.arguments.keywords:
        return False
    changing = (Traces.DIFFERENTIATED, Traces.REFS, Traces.UNKNOWN)
    return all(
        target.role is Role.CALLED and not target.frame.is_generator for target in call.targets
    ) and all(each.transformed.transform.traces not in changing for each in call.crossings)
