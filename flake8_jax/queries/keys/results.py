"""What becomes of the result of a call: who reads it, and whether that comes to anything."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.names import last_part
from flake8_jax.model.frames import Call, Frame, Loop, Read, Step, Store
from flake8_jax.model.values import NONE, Array, Member, is_jax
from flake8_jax.queries import dataflow, discarding
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.consumption import is_called
from flake8_jax.queries.single_use import NEED_NO_DATA, Use
from flake8_jax.source import syntax

# Past this many expressions, a value counts as put to use.
MAX_FOLLOWED = 200
_MAX_STORES = 32  # that reach one read
_WRAPPERS = (
    cst.Attribute,
    cst.Subscript,
    cst.Arg,
    cst.BinaryOperation,
    cst.UnaryOperation,
    cst.ComparisonTarget,
)

Path = tuple[int, ...]  # a position in nested tuples
_WHOLE: Path = ()


class Mention(NamedTuple):
    frame: Frame
    node: cst.CSTNode


class Reader(NamedTuple):
    step: Step
    node: cst.Name


class DefUse:
    """The reads of each assignment to a variable, in one function or script."""

    def __init__(self, facts: Facts, frame: Frame) -> None:
        self._program = facts.program
        self._frame = frame
        self.stores = {s.node: s for s in frame.steps if type(s) is Store and _binds(s)}
        self.last_stores = {store.name: store for store in self.stores.values()}
        self.by_source: dict[cst.CSTNode | None, list[Store]] = defaultdict(list)
        for store in self.stores.values():
            self.by_source[store.source].append(store)
        self._crowded: set[Store] = set()  # not all of their reads are listed
        self._carried: dict[Loop, set[str]] = {}

    @cached_property
    def _readers(self) -> dict[Store, list[Reader]]:
        stores, steps = list(self.stores.values()), self._frame.steps
        of_name: dict[str | None, int] = defaultdict(int)
        for number, store in enumerate(stores):
            of_name[store.name] |= 1 << number
        transfers: dict[Step, dataflow.Transfer] = {
            store: dataflow.Transfer(1 << number, of_name[store.name])
            for number, store in enumerate(stores)
        }
        reaching, found, crowded = dataflow.solve(steps, transfers).ever, defaultdict(list), 0
        for step in steps:
            for name in _names_read(step):
                facts = reaching[step.index] & of_name[name.value]
                crowded |= facts if facts.bit_count() > _MAX_STORES else 0
                for number in itertools.islice(dataflow.members(facts), _MAX_STORES):
                    found[stores[number]].append(Reader(step, name))
        self._crowded = {stores[number] for number in dataflow.members(crowded)}
        return found

    def readers(self, store: Store) -> list[Reader]:
        return self._readers.get(store, [])

    def escapes(self, store: Store) -> bool:
        """Whether code outside this flow may read the variable."""
        return store.name in self._captured or (bool(self._readers) and store in self._crowded)

    def is_unread(self, store: Store) -> bool:
        return _binds(store) and not self.readers(store) and not self.escapes(store)

    @cached_property
    def _captured(self) -> set[str]:
        frame = self._frame
        if frame.function:
            body = syntax.walk(frame.function.node.body)
            scopes = [n for n in body if isinstance(n, cst.FunctionDef | cst.ClassDef)]
            return frame.outer_names.union(*map(syntax.free_names, scopes))
        runs = [each[0] for each in self._program.runs.values() if each]
        functions = [f.function for f in runs if f.function and f.unit.module is frame.unit.module]
        nodes = [f.node for f in functions if type(f.node) is cst.FunctionDef]
        return set[str]().union(*map(syntax.free_names, nodes))

    @cached_property
    def horizons(self) -> list[int]:
        """For each step, the last one that can run after it."""
        steps = self._frame.steps
        found = list(range(len(steps)))
        for step in reversed(steps):
            if (loop := step.context.loop) and any(e.index >= step.index for e in step.before):
                found[step.index] = max(found[step.index], loop.steps[-1].index)
            for earlier in step.before:
                found[earlier.index] = max(found[earlier.index], found[step.index])
        return found

    def carried(self, loop: Loop) -> set[str]:
        """The variables that one pass of a loop leaves for the next."""
        if loop not in self._carried:
            read, stored = set[str](), set[str]()
            for step in loop.steps:
                read |= {name.value for name in _names_read(step)} - stored
                if type(step) is Store and type(step.node) is cst.Name and not step.in_place:
                    stored.add(step.node.value)
            self._carried[loop] = read & stored
        return self._carried[loop]


def _binds(store: Store) -> bool:
    loop = store.context.loop
    is_item = loop is not None and isinstance(loop.node, cst.BaseComp) and store.source is None
    return type(store.node) is cst.Name and not store.in_place and not is_item


def _names_read(step: Step) -> Iterator[cst.Name]:
    if type(step) is Read or (type(step) is Store and type(step.node) is not cst.Name):
        yield from syntax.variables(step.node)


class Results:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._flows: dict[int, DefUse] = {}
        self._returned: dict[Use, set[Path] | None] = {}

    def in_flow(self, frame: Frame) -> DefUse:
        if id(frame.steps) not in self._flows:
            self._flows[id(frame.steps)] = DefUse(self._facts, frame)
        return self._flows[id(frame.steps)]

    def is_unread(self, use: Use, together_with: Step | None = None) -> bool:
        """Whether what a use draws is dropped, on every path or on those through a step."""
        horizons = self.in_flow(use.call.frame).horizons
        is_straight = together_with is not None and together_with.context.loop is None
        last = horizons[together_with.index] if together_with and is_straight else len(horizons)
        return self._fate_of(use, last) == set()

    def is_only_inspected(self, frame: Frame, node: cst.CSTNode, path: Path = _WHOLE) -> bool:
        """Whether part of an expression's value is at most logged or compared."""
        return self._fate(frame, node, {path}, len(frame.steps), _inspects) == set()

    def _fate_of(self, use: Use, last: int) -> set[Path] | None:
        call, paths = use.call, set[Path]()
        for inner in use.inner:
            if inner not in self._returned:
                self._returned[inner] = None
                self._returned[inner] = self._fate_of(inner, len(inner.call.frame.steps))
            if (returned := self._returned[inner]) is None:
                return None
            paths |= returned
        if not use.inner:
            if type(call.site.parent) is cst.Expr and not (is_jax(call.result) or call.crossings):
                return None  # it is called for its effect
            paths = {_WHOLE}
        elif paths and (call.name or len(call.crossings) > len(call.compilers())):
            paths = {_WHOLE}
        return self._fate(call.frame, call.node, paths, last, lambda *_: False) if paths else paths

    def _fate(
        self,
        frame: Frame,
        node: cst.CSTNode,
        paths: set[Path],
        last: int,
        is_ignored: Callable[[Frame, cst.CSTNode], bool],
    ) -> set[Path] | None:
        """Where the function's result holds parts of a value; None if they are put to use."""
        flow, returned = self.in_flow(frame), set[Path]()
        queue = [(frame, node, path) for path in paths]
        seen = set(queue)
        for frame, node, path in queue:
            parent = frame.site(node).parent
            found: list[tuple[Frame, cst.CSTNode, Path]] = []
            if parent is None or len(seen) > MAX_FOLLOWED:
                return None
            if isinstance(parent, cst.Return | cst.Lambda):
                returned.add(path)
            elif (
                (type(parent) is cst.Expr and not discarding.is_shown(frame.site(parent)))
                or _needs_no_data(frame, parent)
                or is_ignored(frame, parent)
            ):
                continue
            elif type(parent) is cst.Element:
                whole = frame.site(parent).parent
                if type(whole) is not cst.Tuple:
                    return None
                found = [(frame, whole, (whole.elements.index(parent), *path))]
            elif isinstance(parent, cst.Assign | cst.AnnAssign):
                for target, rest in (m for t in _targets(parent) for m in _receivers(t, path)):
                    store = flow.stores.get(target)
                    if store is None or flow.escapes(store) or is_a_scripts_result(flow, store):
                        return None
                    readers = [each for each in flow.readers(store) if each.step.index <= last]
                    found += [(step.frame, name, rest) for step, name in readers]
            elif isinstance(parent, _WRAPPERS) or _is_pure(frame.calls.get(parent)):
                found = [(frame, parent, _WHOLE)]
            else:
                return None
            queue += [each for each in found if each not in seen]
            seen.update(found)
        return returned

    def mentions(self, call: Call) -> list[Mention]:
        """The call, and each read of the variables that its statement assigns its result to."""
        found = [Mention(call.frame, call.node)]
        flow = self.in_flow(call.frame)
        for store in flow.by_source.get(call.node, ()):
            found += [Mention(step.frame, name) for step, name in flow.readers(store)]
        return found[:MAX_FOLLOWED]

    def statements_fed(self, call: Call) -> list[Mention]:
        """The statements that the result of a call flows into, through any assignments."""
        flow = self.in_flow(call.frame)
        found = [Mention(call.frame, statement_of(call.frame, call.node))]
        seen = set(found)
        for _, statement in found:
            for store in filter(None, map(flow.stores.get, assigned_by(statement))):
                for step, name in flow.readers(store):
                    fed = Mention(step.frame, statement_of(step.frame, name))
                    if fed not in seen and len(seen) < MAX_FOLLOWED:
                        seen.add(fed)
                        found.append(fed)
        return found


def statement_of(frame: Frame, node: cst.CSTNode) -> cst.CSTNode:
    """The innermost statement around a node, or the frame's own lambda."""
    own = frame.function.node if frame.function else None
    kinds = (cst.BaseSmallStatement, cst.BaseStatement)
    return next((n for n in frame.site(node).ancestors() if n is own or isinstance(n, kinds)), node)


def assigned_by(statement: cst.CSTNode) -> list[cst.BaseExpression]:
    return [leaf for target in _targets(statement) for leaf in syntax.targets(target)]


def _targets(statement: cst.CSTNode) -> list[cst.BaseExpression]:
    if type(statement) is cst.Assign:
        return [each.target for each in statement.targets]
    return (
        [statement.target] if isinstance(statement, cst.AugAssign | cst.AnnAssign | cst.For) else []
    )


def _receivers(target: cst.BaseExpression, path: Path) -> list[tuple[cst.BaseExpression, Path]]:
    """The targets that get the part of a value at `path`, and the part's path in each."""
    if not isinstance(target, cst.Tuple | cst.List):
        return [(target, path)]
    is_plain = all(type(each) is cst.Element for each in target.elements)
    if path and is_plain and path[0] < len(target.elements):
        return _receivers(target.elements[path[0]].value, path[1:])
    return [(leaf, _WHOLE) for leaf in syntax.targets(target)]


def is_a_scripts_result(flow: DefUse, store: Store) -> bool:
    """A module's variable that nothing here reads may be imported, unless it is replaced."""
    if store.frame.function or flow.readers(store) or store.name == "_":
        return False
    return flow.last_stores[store.name] is store


def _needs_no_data(frame: Frame, node: cst.CSTNode) -> bool:
    if type(node) is cst.Attribute:
        return node.attr.value in STATIC_ATTRIBUTES
    return node in frame.calls and frame.calls[node].name in NEED_NO_DATA


def _is_pure(call: Call | None) -> bool:
    if call is None or call.targets or call.result == NONE:
        return False
    if call.method_name == "block_until_ready":
        return True
    is_array_method = type(call.callee) is Member and type(call.callee.owner) is Array
    return not call.is_opaque and (is_array_method or call.name.startswith("jax."))


def compares(frame: Frame, node: cst.CSTNode) -> bool:
    call = frame.calls.get(node) if type(node) is cst.Call else None
    if call is None or call.targets:
        return type(node) is cst.Comparison
    name = last_part(call.name) or call.method_name
    return name in randomness.COMPARISONS or name.startswith("assert")


def shows(frame: Frame, node: cst.CSTNode) -> bool:
    call = frame.calls.get(node) if type(node) is cst.Call else None
    if call is None:
        return type(node) is cst.FormattedStringExpression
    return not call.targets and is_called(call, randomness.SHOWING_WORDS)


def _inspects(frame: Frame, node: cst.CSTNode) -> bool:
    return compares(frame, node) or shows(frame, node)
