"""Where a variable is bound and read, by syntax alone.

Unlike the value graph, this sees code that is ruled out or never runs. Fixes need that.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache

import libcst as cst

from flake8_jax.source import syntax
from flake8_jax.source.outline import Outline, Unit
from flake8_jax.source.piece import Site, piece_of
from flake8_jax.source.timeit_bodies import timeit_body

_Suite = cst.IndentedBlock | cst.SimpleStatementLine | cst.SimpleStatementSuite | cst.Module
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_BINDING = (cst.Assign, cst.AugAssign, cst.AnnAssign, cst.Import, cst.ImportFrom)


class _Variables:
    """The variables under one node. Every fix in a function asks about it, so it is read once."""

    def __init__(self, root: cst.CSTNode) -> None:
        self._root = root

    @cached_property
    def mentions(self) -> dict[str, list[cst.Name]]:
        return _by_name(syntax.variables(self._root))

    @cached_property
    def reads(self) -> dict[str, list[cst.Name]]:
        nodes = [node for node in syntax.walk(self._root) if type(node) is not cst.AugAssign]
        written = {leaf for node in nodes for leaf in targets_of(node)}
        written.update(node.name for node in nodes if type(node) is cst.Param)
        return _by_name(each for each in syntax.variables(self._root) if each not in written)

    @cached_property
    def binders(self) -> dict[str, list[cst.CSTNode]]:
        found: dict[str, list[cst.CSTNode]] = {}
        for node in syntax.walk(self._root, into_scopes=False):
            for name in _bound_by(node):
                found.setdefault(name, []).append(node)
        return found

    @cached_property
    def used(self) -> set[str]:
        declarations = [node for node in syntax.walk(self._root) if type(node) is cst.Nonlocal]
        return syntax.free_names(self._root).union(*map(syntax.names_in, declarations))

    @cached_property
    def local(self) -> set[str]:
        return syntax.bound_in(self._root)

    @cached_property
    def unbound(self) -> set[str]:
        found: set[str] = set()
        for node in syntax.walk(self._root):
            if type(node) is cst.Del:
                found |= syntax.names_in(node)
            elif type(node) is cst.ExceptHandler:
                found |= _bound_by(node)
        return found

    @cached_property
    def captors(self) -> dict[str, set[cst.CSTNode]]:
        """The closures that use each variable."""
        found: dict[str, set[cst.CSTNode]] = {}
        for node in syntax.walk(self._root):
            if type(node) in (cst.FunctionDef, cst.Lambda, cst.GeneratorExp):
                for name in _Variables(node).used:
                    found.setdefault(name, set()).add(node)
        return found

    @cached_property
    def has_jumps(self) -> bool:
        return any(type(node) in (cst.Break, cst.Continue) for node in syntax.walk(self._root))


class _Block:
    """Where in a block each variable is mentioned, and where it is first sure to be bound."""

    def __init__(self, suite: _Suite) -> None:
        lines: Sequence[syntax.Statement] = suite.body
        self.positions: dict[cst.CSTNode, int] = {line: index for index, line in enumerate(lines)}
        self.first_bound: dict[str, int] = {}
        self.last_jump = -1
        self._mentions: dict[str, list[tuple[int, syntax.Statement]]] = {}
        for index, line in enumerate(lines):
            for statement in syntax.flatten([line]):
                variables = _Variables(statement)
                for name in variables.mentions:
                    self._mentions.setdefault(name, []).append((index, statement))
                for name in _surely_bound([statement]):
                    self.first_bound.setdefault(name, index)
                self.last_jump = index if variables.has_jumps else self.last_jump

    def mentioning(self, name: str, after: int = -1) -> Iterator[syntax.Statement]:
        found = self._mentions.get(name, [])
        start = bisect_right(found, after, key=lambda each: each[0])
        return (found[index][1] for index in range(start, len(found)))


class _Globals:
    def __init__(self, module: Outline) -> None:
        self._module = module
        self.units: dict[str, list[Unit]] = {}  # by the words in them
        for unit in module.all_units():
            for word in unit.words:
                self.units.setdefault(word, []).append(unit)
        self.is_read = cache(self._is_read)
        self.lifetime = cache(self._lifetime)

    def _is_read(self, name: str) -> bool:
        statements = (s for unit in self.units.get(name, ()) for s in piece_of(unit).statements)
        return any(name in _Variables(each).reads for each in statements)

    def _lifetime(self, name: str) -> tuple[dict[range | None, int], float]:
        """The first line that surely binds it, in each scope, and the first that may unbind it."""
        bound: dict[range | None, int] = {}
        for unit in (each for each in self.units.get(name, ()) if each.owner is None):
            scope = timeit_body(self._module, unit.first)
            is_new = scope not in bound and name in unit.binds
            if is_new and name in _surely_bound(piece_of(unit).statements):
                bound[scope] = unit.last
            may_unbind = scope is None and not unit.words.isdisjoint(("del", "except"))
            if may_unbind and any(name in _variables(s).unbound for s in piece_of(unit).statements):
                return bound, unit.last
        return bound, float("inf")


_globals = lru_cache(maxsize=2)(_Globals)
_variables = lru_cache(maxsize=256)(_Variables)
_block = lru_cache(maxsize=64)(_Block)


def forget() -> None:
    """Let go of the syntax trees that earlier questions were about."""
    for remembered in (_globals, _variables, _block):
        remembered.cache_clear()


def _by_name(nodes: Iterable[cst.Name]) -> dict[str, list[cst.Name]]:
    found: dict[str, list[cst.Name]] = {}
    for node in nodes:
        found.setdefault(node.value, []).append(node)
    return found


def mentions(root: cst.CSTNode, name: str) -> list[cst.Name]:
    return list(_variables(root).mentions.get(name, ()))


def uses(root: cst.CSTNode, name: str) -> bool:
    """Whether a node touches the variable, and not just a namesake in a scope of its own."""
    return name in _variables(root).mentions and name in _variables(root).used


def is_local(scope: cst.CSTNode, name: str) -> bool:
    """Whether a function, lambda or comprehension binds the variable."""
    return name in _variables(scope).local


def targets_of(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """The names, attributes and subscripts that a statement or clause assigns to."""
    if type(node) is cst.Assign:
        return [leaf for each in node.targets for leaf in syntax.targets(each.target)]
    if isinstance(node, cst.AnnAssign | cst.AugAssign | cst.For | cst.CompFor | cst.NamedExpr):
        return syntax.targets(node.target)
    return []


def binders(root: cst.CSTNode, name: str) -> list[cst.CSTNode]:
    """The statements and clauses under `root` that bind a variable of its scope."""
    return list(_variables(root).binders.get(name, ()))


def _bound_by(node: cst.CSTNode) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name.value}
    if isinstance(node, cst.Import | cst.ImportFrom | cst.WithItem):
        return syntax.assigned_names(node)
    if type(node) is cst.ExceptHandler:
        return syntax.names_in(node.name) if node.name else set()
    leaves = targets_of(node) if type(node) is not cst.CompFor else []
    return {name for leaf in leaves if (name := syntax.dotted(leaf))}


def reads(root: cst.CSTNode, name: str) -> list[cst.Name]:
    """Its mentions, other than as a parameter or a plain assignment's target."""
    return list(_variables(root).reads.get(name, ()))


def is_ever_read(unit: Unit, name: str, *, is_in_function: bool) -> bool:
    """Whether the unit's function reads a name; for module code, whether the module does."""
    if is_in_function:
        return any(name in _variables(each).reads for each in piece_of(unit).statements)
    return _globals(unit.module).is_read(name)


def units_with(module: Outline, word: str) -> Sequence[Unit]:
    """The units, class members included, whose code has this word."""
    return _globals(module).units.get(word, ())


def reads_first(statements: Iterable[syntax.Statement], name: str) -> bool | None:
    """True if they may read the variable before binding it, False if they surely bind it first."""
    for statement in statements:
        verdict = _reads_first(statement, name)
        if verdict is not None:
            return verdict
    return None


def _reads_first(node: syntax.Statement, name: str) -> bool | None:
    if not uses(node, name):
        return None
    if isinstance(node, cst.Assign | cst.AnnAssign) and node.value:
        indexed = [leaf for leaf in targets_of(node) if type(leaf) is not cst.Name]
        return any(uses(part, name) for part in (node.value, *indexed))
    if type(node) is cst.For:
        if uses(node.iter, name) or (node.orelse and uses(node.orelse, name)):
            return True
        # It may have no passes, so it surely binds nothing.
        return None if name in _bound_by(node) else _body_reads_first(node, name) or None
    if type(node) is cst.If and not uses(node.test, name):
        arms = {_body_reads_first(node, name), _else_reads_first(node, name)}
        return True if True in arms else None if None in arms else False
    return True


def _body_reads_first(node: cst.For | cst.While | cst.If | cst.Else, name: str) -> bool | None:
    return reads_first(_block(node.body).mentioning(name), name)


def _else_reads_first(node: cst.If, name: str) -> bool | None:
    if isinstance(node.orelse, cst.Else):
        return _body_reads_first(node.orelse, name)
    return _reads_first(node.orelse, name) if node.orelse else None


def is_read_after(site: Site, name: str) -> bool:
    """Whether anything after a statement, in its function, may read the variable."""
    ancestors = site.ancestors()
    may_be_cut_short = any(isinstance(n, cst.Try | cst.TryStar | cst.With) for n in ancestors)
    for child, node in zip([site.node, *ancestors], ancestors, strict=False):
        if isinstance(node, _Suite):
            block = _block(node)
            position = block.positions[child]
            verdict = reads_first(block.mentioning(name, position), name)
            if verdict or (
                verdict is False and not may_be_cut_short and block.last_jump <= position
            ):
                return verdict
        elif isinstance(node, cst.FunctionDef):
            return False
        elif _comes_back_to(node, name):
            return True
    return True  # a module's variables may be read by anyone


def _comes_back_to(node: cst.CSTNode, name: str) -> bool:
    """Whether a loop's next pass, or a clause that runs afterwards, may read the variable."""
    clauses: list[cst.CSTNode | None] = []
    if isinstance(node, cst.For | cst.While):
        if _body_reads_first(node, name) and name not in _bound_by(node):
            return True
        clauses = [node.test if type(node) is cst.While else None, node.orelse]
    elif isinstance(node, cst.Try | cst.TryStar):
        clauses = [*node.handlers, node.orelse, node.finalbody]
    return any(uses(clause, name) for clause in clauses if clause)


def has_jumps(root: cst.CSTNode) -> bool:
    return _variables(root).has_jumps


def is_bound_before(site: Site, name: str) -> bool:
    """Whether the node's own function, or module code, has surely bound the variable by then."""
    ancestors = site.ancestors()
    if name in _variables(ancestors[-1]).unbound:
        return False
    for child, node in zip([site.node, *ancestors], ancestors, strict=False):
        if isinstance(node, _Suite):
            block = _block(node)
            if block.first_bound.get(name, len(node.body)) < block.positions[child]:
                return True
        elif isinstance(node, cst.FunctionDef | cst.Lambda):
            return any(each.name.value == name for each in syntax.named_parameters(node))
        elif type(node) is cst.For and child is node.body and name in _bound_by(node):
            return True
    return _is_bound_by_earlier_unit(site.unit, name)


def _is_bound_by_earlier_unit(unit: Unit, name: str) -> bool:
    module, scope = unit.module, timeit_body(unit.module, unit.first)
    binders = module.binders.get(name, [])
    if scope:
        first = bisect_left(binders, scope.start, key=lambda each: each.first)
        # A name that the body binds anywhere is local to all of it.
        scope = scope if first < len(binders) and binders[first].first in scope else None
    bound, unbound = _globals(module).lifetime(name)
    return bound.get(scope, unit.first) < unit.first <= unbound


def _surely_bound(statements: Iterable[syntax.Statement]) -> set[str]:
    found: set[str] = set()
    for node in statements:
        if type(node) is cst.If and node.orelse:
            other = node.orelse
            rest = syntax.statements(other.body) if isinstance(other, cst.Else) else [other]
            found |= _surely_bound(syntax.statements(node.body)) & _surely_bound(rest)
        elif isinstance(node, _BINDING + _DEFINITIONS) and getattr(node, "value", True):
            found |= _bound_by(node)
    return found


def is_captured(function: cst.CSTNode, name: str, outside: cst.CSTNode) -> bool:
    """Whether a closure in the function, other than in `outside`, uses the variable."""
    inside = _variables(outside).captors.get(name, ())
    captors = _variables(function).captors.get(name, ())
    return any(each is not function and each not in inside for each in captors)
