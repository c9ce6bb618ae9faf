"""Tuples, dicts and records as they are written out: which expression fills which part."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.names import last_part, words
from flake8_jax.model import flow
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Place, Return, Role, Step, Store, stores_in
from flake8_jax.model.values import Const
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

REPLACERS = words("replace _replace")
_DICTS = words("builtins.dict flax.core.FrozenDict flax.core.frozen_dict.FrozenDict")
_MAX_HOPS = 8  # from one variable to the one that it was assigned from


class Record(NamedTuple):
    parts: dict[str, cst.BaseExpression]  # by ".name" or "[index]"
    base: cst.BaseExpression | None = None  # what it is a changed copy of


class Leaf(NamedTuple):
    """An expression inside a record, and the step at which it is evaluated."""

    step: Step
    node: cst.BaseExpression
    replaced: tuple[Record, ...] = ()  # the changed copies made of it on the way


class Records:
    def __init__(self, facts: Facts) -> None:
        self._instances = facts.program.instances
        self._definitions = facts[Definitions]
        self._of_call: dict[Call, Record | None] = {}
        self._returned: dict[tuple[Frame, Place], Place | None] = {}

    def at(self, frame: Frame, node: cst.CSTNode | None) -> Record | None:
        if type(node) is cst.Tuple or type(node) is cst.List:
            plain = [each for each in node.elements if type(each) is cst.Element]
            if len(plain) < len(node.elements):
                return None
            return Record({f"[{index}]": each.value for index, each in enumerate(plain)})
        if type(node) is cst.Dict:
            pairs = [(frame.value(getattr(e, "key", None)), e.value) for e in node.elements]
            return Record({f"[{key.value!r}]": part for key, part in pairs if type(key) is Const})
        call = frame.calls.get(node) if type(node) is cst.Call else None
        if call and call not in self._of_call:
            self._of_call[call] = self._made_by(call, cst.ensure_type(node, cst.Call))
        return self._of_call[call] if call else None

    def _made_by(self, call: Call, node: cst.Call) -> Record | None:
        named = {each.keyword.value: each.value for each in node.args if each.keyword}
        parts = {f".{name}": part for name, part in named.items()}
        if any(each.star for each in node.args):
            return Record(parts) if is_constructor(call) and not call.targets else None
        unnamed = [each.value for each in node.args if not each.keyword]
        if call.name == "dataclasses.replace" and unnamed:
            return Record(parts, unnamed[0])
        if call.method_name in REPLACERS and named and not unnamed:
            return Record(parts, call.receiver)
        if call.name in _DICTS and not unnamed:
            return Record({f"[{name!r}]": part for name, part in named.items()})
        if not is_constructor(call):
            return None
        cls = call.callee
        if type(cls) is Class and cls.defines("__init__"):
            return Record(self._kept_by_constructor(call))
        fields = list(self._instances.fields(cls)) if type(cls) is Class else []
        parts |= {f"[{index}]": part for index, part in enumerate(unnamed)}
        parts |= {f".{name}": part for name, part in zip(fields, unnamed, strict=False)}
        parts |= {f"[{i}]": named[name] for i, name in enumerate(fields) if name in named}
        return Record(parts)

    def _kept_by_constructor(self, call: Call) -> dict[str, cst.BaseExpression]:
        """The arguments that `__init__` stores as they are."""
        found = {}
        for frame, bound, _ in call.targets[:1]:
            for store in stores_in(frame.steps):
                name = syntax.dotted(store.source) or ""
                site = bound[name].site if name in bound and store.part is None else None
                if site and store.attribute and not self._definitions.stores(frame, name):
                    found[f".{store.attribute}"] = site.node
                elif store.attribute:
                    found.pop(f".{store.attribute}", None)
        own = flow.own_arguments(call)
        return {k: n for k, n in found.items() if n in own and isinstance(n, cst.BaseExpression)}

    def within(self, frame: Frame, node: cst.CSTNode, path: Place) -> tuple[cst.CSTNode, Place]:
        """The innermost expression that holds a part of `node`, and the part's path in it."""
        while path and (record := self.at(frame, node)):
            if path[0] in record.parts:
                node, path = record.parts[path[0]], path[1:]
            elif record.base and path[0][0] == ".":
                node = record.base
            else:
                break
        return node, path

    def place_in(
        self, frame: Frame, node: cst.CSTNode, path: Place, *, through_calls: bool = True
    ) -> Place | None:
        """Where a part of an expression's value comes from, if it is handed on unchanged."""
        node, path = self.within(frame, node, path)
        if place := flow.place_of(frame, node):
            return (*place, *path)
        call = frame.calls.get(node) if through_calls else None
        if call is None or len(call.targets) != 1 or call.name or is_constructor(call):
            return None
        callee, bound, role = call.targets[0]
        is_direct = role is Role.CALLED and len(call.crossings) == len(call.compilers())
        inner = self.returned(callee, path) if is_direct else None
        site = bound[inner[0]].site if inner and inner[0] in bound else None
        if inner and site and site.node in flow.own_arguments(call):
            return self.place_in(frame, site.node, inner[1:])
        return None

    def returned(self, frame: Frame, path: Place) -> Place | None:
        """The parameter, or part of one, that a function returns at `path` on every exit."""
        if (frame, path) not in self._returned:
            self._returned[frame, path] = None
            found = {self._returned_at(step, path) for step in frame.exits}
            self._returned[frame, path] = found.pop() if len(found) == 1 else None
        return self._returned[frame, path]

    def _returned_at(self, step: Step, path: Place) -> Place | None:
        place = self.place_in(step.frame, step.node, path) if type(step) is Return else None
        for _ in range(_MAX_HOPS):
            store = self._definitions.last_store(step, place) if place else None
            if place is None or store is None:
                return place
            if not is_certain(store, step):
                break
            step, place = store, self.source_of(store, place)
        return None

    def source_of(self, store: Store, place: Place, *, through_calls: bool = True) -> Place | None:
        """What a store copies into `place`."""
        target = flow.place_of(store.frame, store.node)
        if not target or not store.source or place[: len(target)] != target:
            return None
        part = () if store.part is None else (f"[{store.part}]",)
        path = (*part, *place[len(target) :])
        return self.place_in(store.frame, store.source, path, through_calls=through_calls)

    def leaves(self, step: Step, node: cst.BaseExpression) -> Iterator[Leaf]:
        """Everything that an expression holds, through the variables that records are kept in."""
        stack, seen = [Leaf(step, node)], set()
        while stack:
            leaf = step, node, replaced = stack.pop()
            if node in seen:
                continue
            seen.add(node)
            if record := self.at(step.frame, node):
                overridden = {name for each in replaced for name in each.parts}
                gone = {part for name, part in record.parts.items() if name in overridden}
                stack += [Leaf(step, part) for part in record.parts.values() if part not in gone]
                if record.base:
                    stack.append(Leaf(step, record.base, (*replaced, record)))
            elif (store := self._built_at(step, node)) and store.source:
                stack.append(Leaf(store, store.source, replaced))
            else:
                yield leaf

    def _built_at(self, step: Step, node: cst.BaseExpression) -> Store | None:
        """The statement that built the record in a variable, if nothing has changed it since."""
        if type(node) is not cst.Name:
            return None
        stores = [
            s for s in self._definitions.stores(step.frame, node.value) if s.index < step.index
        ]
        store = stores[-1] if stores else None
        if store and type(store.node) is cst.Name and store.part is None:
            return store if is_certain(store, step) and self.at(store.frame, store.source) else None
        return None


def is_certain(store: Step, step: Step) -> bool:
    """Whether no branch lets `step` run without an earlier store."""
    return store.context.guard in (None, *flow.guards_of(step))


def is_constructor(call: Call) -> bool:
    """Of a class that cannot be found, only the convention for its name says so."""
    if type(call.callee) is Class or call.name in (
        "collections.namedtuple()",
        "typing.NamedTuple()",
    ):
        return True
    if type(call.node) is not cst.Call or call.targets or call.name.startswith("jax."):
        return False
    return last_part(syntax.dotted(call.node.func) or "").lstrip("_")[:1].isupper()
