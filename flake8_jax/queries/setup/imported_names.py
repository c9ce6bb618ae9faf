"""What dotted names stand for, read from imports alone: in dead code too, and as they are spelled.

The evaluator cannot say, since it skips dead branches and gives `jax.tree_map` its modern name.
"""

from collections.abc import Iterator

import libcst as cst

from flake8_jax import limits
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.piece import Site, piece_of
from flake8_jax.source.statements import Import

_DEFINITIONS = (cst.FunctionDef, cst.Lambda, cst.ClassDef)
_SCOPES = (cst.FunctionDef, cst.Lambda, cst.BaseComp)


def full_name(imported: Import) -> str:
    """Empty for a relative import."""
    name = f"{imported.module}.{imported.attribute}" if imported.attribute else imported.module
    return "" if imported.level else name


def imported_by(alias: Site) -> str:
    """The whole dotted name in one part of an import statement."""
    statement, name = alias.parent, syntax.dotted(getattr(alias.node, "name", None)) or ""
    if type(statement) is not cst.ImportFrom:
        return name
    return "" if statement.relative else f"{syntax.dotted(statement.module)}.{name}"


def bound_by(alias: cst.ImportAlias) -> str:
    return syntax.dotted(alias.asname.name if alias.asname else syntax.root_of(alias.name)) or ""


def string_of(node: cst.CSTNode | None) -> str:
    """The text of a string literal; empty for anything else."""
    return node.raw_value if type(node) is cst.SimpleString else ""


class ImportedNames:
    """A name has a meaning only if every binding of it in its scope gives it the same one."""

    def __init__(self, module: Outline, passed_on: dict[Import, str] | None = None) -> None:
        """`passed_on` has the outside names that come by way of the project's own modules."""
        self._module = module
        self._passed_on = passed_on or {}
        self._meanings: dict[tuple[cst.CSTNode | None, str], str] = {}

    def name_of(self, site: Site) -> str:
        """The full name of a variable or a chain of attributes; empty if it is not known."""
        root, dot, rest = (syntax.dotted(site.node) or "").partition(".")
        meaning = self.meaning(root, site) if root else ""
        return meaning and meaning + dot + rest

    def meaning(self, name: str, at: Site) -> str:
        """Of a variable, as the code at a place sees it."""
        scope = self.scope_of(name, at)
        if (scope, name) not in self._meanings:
            self._meanings[scope, name] = ""  # in case it is defined by way of itself
            found = {self._given_by(each) for each in self.bindings(name, at)}
            is_sure = len(found) == 1 and name not in self._module.global_names
            self._meanings[scope, name] = found.pop() if is_sure else ""
        return self._meanings[scope, name]

    def bindings(self, name: str, at: Site) -> list[Site]:
        """Each statement, parameter or part of an import that binds the variable seen here."""
        if scope := self.scope_of(name, at):
            return [Site(node, at.unit) for node in _local_binders(scope, name)]
        owner = at.unit.owner
        if owner and not any(map(_is_function_body, _steps_out(at))):
            members = [unit for unit in owner.members if name in unit.binds]
            if members and members[0].first < at.unit.first:
                return self._bindings_in(members, name)
        return self.global_bindings(name)

    def global_bindings(self, name: str) -> list[Site]:
        return self._bindings_in(self._module.binders.get(name, []), name)

    def scope_of(self, name: str, at: Site) -> cst.CSTNode | None:
        """The function, comprehension or inner class that has the variable; None for the module."""
        for inner, outer in _steps_out(at):
            is_inside = not isinstance(outer, _DEFINITIONS) or inner is outer.body
            if is_inside and _has_variable(outer, name):
                return outer
        return None

    def _bindings_in(self, units: list[Unit], name: str) -> list[Site]:
        return [
            Site(node, unit)
            for unit in units
            for statement in piece_of(unit).statements
            for node in _binders(statement, name)
        ]

    def _given_by(self, binding: Site) -> str:
        node = binding.node
        if type(node) is cst.ImportAlias:
            imports = [each for each in binding.unit.imports if each.name == bound_by(node)]
            if passed_on := {self._passed_on.get(each, "") for each in imports} - {""}:
                return passed_on.pop()
            is_plain = type(binding.parent) is cst.Import and not node.asname
            return bound_by(node) if is_plain else imported_by(binding)
        if type(node) is cst.Assign and all(type(t.target) is cst.Name for t in node.targets):
            return self.name_of(Site(node.value, binding.unit))
        return ""

    def guesses(self, chain: str, aliases: int = limits.MAX_MODULE_ALIASES) -> Iterator[str]:
        """What dotted text may stand for anywhere in the module. It needs no nodes."""
        root, dot, rest = chain.partition(".")
        for imported in self._module.imports.get(root, ()):
            yield (self._passed_on.get(imported) or full_name(imported)) + dot + rest
        binders = self._module.binders.get(root, ())
        if dot and aliases and len(binders) == 1 and binders[0].kind is Kind.STATEMENT:
            for other in binders[0].chains if len(binders[0].chains) == 2 else ():
                yield from self.guesses(other + dot + rest, aliases - 1) if other != root else ()


def _steps_out(site: Site) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    ancestors = site.ancestors()
    return zip([site.node, *ancestors], ancestors, strict=False)


def _is_function_body(step: tuple[cst.CSTNode, cst.CSTNode]) -> bool:
    inner, outer = step
    return isinstance(outer, cst.FunctionDef | cst.Lambda) and inner is outer.body


def _has_variable(scope: cst.CSTNode, name: str) -> bool:
    if type(scope) is cst.ClassDef:
        return bool(scopes.binders(scope.body, name))
    return isinstance(scope, _SCOPES) and scopes.is_local(scope, name)


def _local_binders(scope: cst.CSTNode, name: str) -> list[cst.CSTNode]:
    """A comprehension stands for its own target."""
    if not isinstance(scope, _DEFINITIONS):
        return [scope]
    header = () if isinstance(scope, cst.ClassDef) else syntax.children(scope.params)
    parameters = [each for each in header if type(each) is cst.Param and each.name.value == name]
    return [*parameters, *_binders(scope.body, name)]


def _binders(code: cst.CSTNode, name: str) -> list[cst.CSTNode]:
    """What binds a variable in a block or a statement. Of an import, the very part that does."""
    if isinstance(code, cst.FunctionDef | cst.ClassDef):
        return [code] if code.name.value == name else []
    found: list[cst.CSTNode] = []
    for node in scopes.binders(code, name):
        aliases = [each for each in syntax.children(node) if type(each) is cst.ImportAlias]
        found += [each for each in aliases if bound_by(each) == name] or [node]
    return found
