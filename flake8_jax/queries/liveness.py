"""Where a variable is bound and read. It looks at the text, so at every branch."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import libcst as cst

from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.signatures import named_parameters
from flake8_jax.source import syntax
from flake8_jax.source.outline import Outline
from flake8_jax.source.piece import Site, piece_of

_BLOCKS = (cst.IndentedBlock, cst.SimpleStatementLine, cst.SimpleStatementSuite, cst.Module)
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_BINDING = (cst.Assign, cst.AugAssign, cst.AnnAssign, cst.Import, cst.ImportFrom)
_MAY_BIND = {*_DEFINITIONS, *_BINDING, cst.For, cst.NamedExpr, cst.WithItem, cst.ExceptHandler}
_REMEMBERED = 16  # a fix asks about one function for many names


def mentions(root: cst.CSTNode, name: str) -> list[cst.Name]:
    return [each for each in syntax.variables(root) if each.value == name]


def uses(root: cst.CSTNode, name: str) -> bool:
    """Whether a node touches the variable, and not just a namesake in a scope of its own."""
    if not mentions(root, name):
        return False
    declarations = [node for node in syntax.walk(root) if type(node) is cst.Nonlocal]
    return name in syntax.free_names(root) or any(mentions(each, name) for each in declarations)


def targets_of(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """The names, attributes and subscripts that a statement or clause assigns to."""
    if type(node) is cst.Assign:
        return [leaf for each in node.targets for leaf in syntax.targets(each.target)]
    if isinstance(node, cst.AnnAssign | cst.AugAssign | cst.For | cst.CompFor | cst.NamedExpr):
        return syntax.targets(node.target)
    return []


def binders(root: cst.CSTNode, name: str) -> list[cst.CSTNode]:
    """The statements and clauses under `root` that bind a variable of its scope."""
    return [node for node in _binders(root) if _binds(node, name)]


@lru_cache(maxsize=_REMEMBERED)
def _binders(root: cst.CSTNode) -> list[cst.CSTNode]:
    return [node for node in syntax.walk(root, into_scopes=False) if type(node) in _MAY_BIND]


def _binds(node: cst.CSTNode, name: str) -> bool:
    if isinstance(node, _DEFINITIONS):
        return node.name.value == name
    if isinstance(node, cst.Import | cst.ImportFrom | cst.WithItem):
        return name in syntax.assigned_names(node)
    if type(node) is cst.ExceptHandler:
        return node.name is not None and bool(mentions(node.name, name))
    return type(node) is not cst.CompFor and name in map(syntax.dotted, targets_of(node))


def reads(root: cst.CSTNode, name: str) -> list[cst.Name]:
    """Its mentions, other than as a parameter or a plain assignment's target."""
    return [each for each in _reads(root) if each.value == name]


@lru_cache(maxsize=_REMEMBERED)
def _reads(root: cst.CSTNode) -> list[cst.Name]:
    nodes = [node for node in syntax.walk(root) if type(node) is not cst.AugAssign]
    written = {leaf for node in nodes for leaf in targets_of(node)}
    written.update(node.name for node in nodes if type(node) is cst.Param)
    return [each for each in syntax.variables(root) if each not in written]


def is_ever_read(frame: Frame, name: str) -> bool:
    """In the frame's outermost function, or anywhere in the module for module code."""
    units = [frame.unit] if frame.function else frame.unit.module.all_units()
    statements = (s for unit in units if name in unit.words for s in piece_of(unit).statements)
    return any(reads(statement, name) for statement in statements)


def reads_first(statements: Sequence[syntax.Statement], name: str) -> bool | None:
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
        return None if _binds(node, name) else reads_first(_body(node), name) or None
    if type(node) is cst.If and not uses(node.test, name):
        arms = {reads_first(arm, name) for arm in _arms(node)}
        return True if True in arms else None if None in arms else False
    return True


def _body(node: cst.For | cst.While | cst.If | cst.Else) -> list[syntax.Statement]:
    return syntax.statements(node.body)


def _arms(node: cst.If) -> list[list[syntax.Statement]]:
    if isinstance(node.orelse, cst.Else):
        return [_body(node), _body(node.orelse)]
    return [_body(node), [node.orelse] if node.orelse else []]


def is_read_after(site: Site, name: str) -> bool:
    """Whether anything after a statement, in its function, may read the variable."""
    ancestors = site.ancestors()
    may_be_cut_short = any(isinstance(n, cst.Try | cst.TryStar | cst.With) for n in ancestors)
    for child, node in zip([site.node, *ancestors], ancestors, strict=False):
        if isinstance(node, _BLOCKS):
            rest = syntax.flatten(node.body[_position(child, node.body) + 1 :])
            if may_be_cut_short or any(map(has_jumps, rest)):
                if reads_first(rest, name):
                    return True
            elif (verdict := reads_first(rest, name)) is not None:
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
        if reads_first(_body(node), name) and not _binds(node, name):
            return True
        clauses = [node.test if type(node) is cst.While else None, node.orelse]
    elif isinstance(node, cst.Try | cst.TryStar):
        clauses = [*node.handlers, node.orelse, node.finalbody]
    return any(uses(clause, name) for clause in clauses if clause)


def has_jumps(root: cst.CSTNode) -> bool:
    return any(isinstance(node, cst.Break | cst.Continue) for node in syntax.walk(root))


def _position(child: cst.CSTNode, block: Sequence[cst.CSTNode]) -> int:
    return next(index for index, each in enumerate(block) if each is child)


def is_bound_before(site: Site, name: str) -> bool:
    """Whether the node's own function, or module code, has surely bound the variable by then."""
    ancestors = site.ancestors()
    if _may_unbind(ancestors[-1], name):
        return False
    for child, node in zip([site.node, *ancestors], ancestors, strict=False):
        if isinstance(node, _BLOCKS):
            if _surely_bind(syntax.flatten(node.body[: _position(child, node.body)]), name):
                return True
        elif isinstance(node, cst.FunctionDef | cst.Lambda):
            return any(each.name.value == name for each in named_parameters(node))
        elif type(node) is cst.For and child is node.body and _binds(node, name):
            return True
    return _is_bound_by_earlier_unit(site.unit.module, site.unit.first, name)


def _is_bound_by_earlier_unit(module: Outline, line: int, name: str) -> bool:
    earlier = [unit for unit in module.units if unit.last < line and name in unit.words]
    statements = [each for unit in earlier for each in piece_of(unit).statements]
    return _surely_bind(statements, name) and not any(_may_unbind(s, name) for s in statements)


def _surely_bind(statements: Sequence[syntax.Statement], name: str) -> bool:
    for node in statements:
        if type(node) is cst.If:
            if all(_surely_bind(arm, name) for arm in _arms(node)):
                return True
        elif isinstance(node, _BINDING + _DEFINITIONS) and _binds(node, name):
            is_declaration = type(node) is cst.AnnAssign and node.value is None
            if not is_declaration:
                return True
    return False


def _may_unbind(root: cst.CSTNode, name: str) -> bool:
    return any(
        mentions(node, name) if type(node) is cst.Del else _binds(node, name)
        for node in syntax.walk(root)
        if isinstance(node, cst.Del | cst.ExceptHandler)
    )


def is_captured(function: cst.CSTNode, name: str, outside: cst.CSTNode) -> bool:
    """Whether a closure in the function, other than in `outside`, uses the variable."""
    closures = _closures(function) - _closures(outside) - {function}
    return any(uses(closure, name) for closure in closures)


@lru_cache(maxsize=_REMEMBERED)
def _closures(root: cst.CSTNode) -> set[cst.CSTNode]:
    kinds = (cst.FunctionDef, cst.Lambda, cst.GeneratorExp)
    return {node for node in syntax.walk(root) if type(node) in kinds}


def parameter_reads(call: Call, argument: cst.CSTNode) -> Iterator[tuple[Frame, cst.Name] | None]:
    """Where the called function reads an argument; None for reads that cannot be seen."""
    if call.is_opaque or call.name or not call.targets:
        yield None
    for frame, bound, _ in call.targets:
        names = [name for name, each in bound.items() if each.site and each.site.node is argument]
        if not names or frame.function is None or frame.is_unread:
            yield None
        else:
            yield from ((frame, each) for each in reads(frame.function.node.body, names[0]))
