"""Whether code runs only on some releases of JAX, or is ready to fail on the others."""

from pathlib import Path

import libcst as cst

from flake8_jax.library.names import is_jax, last_part, words
from flake8_jax.project.project import Project
from flake8_jax.queries.setup.imported_names import ImportedNames, bound_by, string_of
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Outline
from flake8_jax.source.piece import Site, piece_of

_ERRORS = words("AttributeError ImportError ModuleNotFoundError TypeError Exception BaseException")
_CATCHERS = words("suppress raises assertRaises assertRaisesRegex")
_PROBES = words("hasattr getattr dir vars signature find_spec")
_VERSIONS = words("__version__ __version_info__ TYPE_CHECKING")
_LOOKUPS = words("version get_distribution")
_EXITS = (cst.Return, cst.Raise, cst.Continue, cst.Break)


class VersionGuards:
    def __init__(self, module: Outline, names: ImportedNames, project: Project) -> None:
        self._module = module
        self._names = names
        self._project = project
        self._answers: dict[cst.CSTNode | str, bool] = {}
        self._exits: dict[cst.CSTNode, set[cst.CSTNode]] = {}
        self._others: dict[Outline, VersionGuards] = {}

    def protect(self, site: Site) -> bool:
        return self._surround(site) or self._surround_each_use(site)

    def _surround(self, site: Site) -> bool:
        inner = site.node
        for outer in site.ancestors():
            if _catches(outer, inner) or inner in self._after_exit(Site(outer, site.unit)):
                return True
            if any(self._is_test(Site(test, site.unit)) for test in _tests(outer, inner)):
                return True
            inner = outer
        owner = site.unit.owner
        return owner is not None and any(
            self._is_test(Site(test, owner))
            for header in piece_of(owner).statements
            for test in _tests(header, inner)
        )

    def _surround_each_use(self, site: Site) -> bool:
        """For code in a function that is chosen, or called, only under a guard."""
        functions = [each for each in site.ancestors() if type(each) is cst.FunctionDef]
        return any(self._is_used_under_guards(function) for function in functions)

    def _is_used_under_guards(self, function: cst.FunctionDef) -> bool:
        if function.name not in self._answers:
            uses = self._mentions(function.name.value)
            self._answers[function.name] = bool(uses) and all(map(self._surround, uses))
        return self._answers[function.name]

    def _mentions(self, name: str) -> list[Site]:
        """As a variable or an attribute, other than where it is defined."""
        return [
            Site(node, unit)
            for unit in scopes.units_with(self._module, name)
            for node, parent in piece_of(unit).parents.items()
            if type(node) is cst.Name and node.value == name
            if getattr(parent, "name", None) is not node
        ]

    def _after_exit(self, block: Site) -> set[cst.CSTNode]:
        """The statements of a block that follow a guarded way out of it."""
        if type(block.node) is not cst.IndentedBlock:
            return set()
        if block.node not in self._exits:
            body = block.node.body
            exits = (i for i, each in enumerate(body) if self._is_exit(Site(each, block.unit)))
            self._exits[block.node] = set(body[next(exits, len(body)) + 1 :])
        return self._exits[block.node]

    def _is_exit(self, statement: Site) -> bool:
        node = statement.node
        if type(node) is cst.If and self._is_test(Site(node.test, statement.unit)):
            return any(map(_leaves, syntax.walk(node, into_scopes=False)))
        if type(node) is not cst.Try or not _catches(node, node.body):
            return False
        tried = [Site(each, statement.unit) for each in syntax.walk(node.body, into_scopes=False)]
        return any(type(each.node) is cst.Return for each in tried) and any(
            map(self._names_jax, tried)
        )

    def _is_test(self, site: Site) -> bool:
        """Whether an expression or a definition depends on which JAX is installed."""
        if site.node not in self._answers:
            self._answers[site.node] = False  # in case it is defined by way of itself
            parts = (Site(node, site.unit) for node in syntax.walk(site.node))
            self._answers[site.node] = any(map(self._asks, parts))
        return self._answers[site.node]

    def _asks(self, site: Site) -> bool:
        node = site.node
        if type(node) is cst.Call and node.args:
            callee, first = last_part(syntax.dotted(node.func) or ""), node.args[0].value
            is_named = string_of(first).startswith("jax")
            if callee in _PROBES:
                return is_named or self._is_from_jax(Site(first, site.unit))
            return is_named and callee in _LOOKUPS
        if type(node) is cst.Attribute and type(node.value) is cst.Name:
            bindings = self._names.bindings(node.value.value, site)
            return any(self._is_imported_flag(each, node.attr.value) for each in bindings)
        if type(node) is not cst.Name:
            return False
        if node.value in _VERSIONS:
            return True
        is_variable = getattr(site.parent, "attr", None) is not node
        return is_variable and any(map(self._is_flag, self._names.bindings(node.value, site)))

    def _is_flag(self, binding: Site) -> bool:
        """Whether a variable is set from a test, or under one."""
        node = binding.node
        if type(node) is cst.ImportAlias:
            return self._is_imported_flag(binding, None)
        if isinstance(node, cst.Assign | cst.AnnAssign):
            is_constant = syntax.dotted(node.value) in ("True", "False", "None")
            return self._is_test(binding) or (is_constant and self._surround(binding))
        return type(node) is cst.FunctionDef and self._is_test(binding)

    def _is_imported_flag(self, binding: Site, attribute: str | None) -> bool:
        """For `from compat import FLAG`, or the `compat` of `compat.FLAG`."""
        if type(binding.node) is not cst.ImportAlias:
            return False
        imported = self._module.imports[bound_by(binding.node)][0]
        path = self._project.origin(self._module.path, imported)
        if isinstance(path, Path) and attribute and imported.attribute:
            path = self._project.submodule(path, imported.attribute)
        module = self._project.outline_of(path) if isinstance(path, Path) else None
        name = attribute or imported.attribute or ""
        if module is None or name not in module.binders:
            return False
        if module not in self._others:
            self._others[module] = VersionGuards(module, ImportedNames(module), self._project)
            self._others[module]._others = self._others
        return self._others[module]._defines_flag(name)

    def _defines_flag(self, name: str) -> bool:
        if name not in self._answers:
            self._answers[name] = False  # modules may import it from each other
            self._answers[name] = any(map(self._is_flag, self._names.global_bindings(name)))
        return self._answers[name]

    def _is_from_jax(self, site: Site) -> bool:
        """A part of JAX, or a variable that holds what one returned."""
        name = site.node.value if type(site.node) is cst.Name else ""
        values = [
            (getattr(b.node, "value", None), b.unit) for b in self._names.bindings(name, site)
        ]
        callees = [Site(value.func, unit) for value, unit in values if type(value) is cst.Call]
        return any(map(self._names_jax, [site, *callees]))

    def _names_jax(self, site: Site) -> bool:
        return is_jax(self._names.name_of(site))


def _tests(outer: cst.CSTNode, inner: cst.CSTNode) -> list[cst.BaseExpression]:
    """What decides whether a part of a node runs."""
    if isinstance(outer, cst.If | cst.IfExp) and inner is not outer.test:
        return [outer.test]
    if type(outer) is cst.BooleanOperation and inner is outer.right:
        return [outer.left]
    if type(outer) is cst.Match and inner is not outer.subject:
        return [outer.subject]
    if isinstance(outer, cst.FunctionDef | cst.ClassDef):  # `@skipIf(...)`
        calls = [each.decorator for each in outer.decorators if each is not inner]
        return [arg.value for call in calls if type(call) is cst.Call for arg in call.args[:1]]
    return []


def _catches(outer: cst.CSTNode, inner: cst.CSTNode) -> bool:
    """Whether `inner` is tried, or is the fallback, or runs only once the try has worked."""
    if type(outer) is cst.Try and inner is not outer.finalbody:
        kinds = [each.type for each in outer.handlers]
        return any(kind is None or not _ERRORS.isdisjoint(syntax.names_in(kind)) for kind in kinds)
    if type(outer) is cst.With and inner is outer.body:
        calls = [each.item for each in outer.items if type(each.item) is cst.Call]
        return any(
            last_part(syntax.dotted(call.func) or "") in _CATCHERS
            and not _ERRORS.isdisjoint(syntax.names_in(call))
            for call in calls
        )
    return False


def _leaves(node: cst.CSTNode) -> bool:
    callee = syntax.dotted(node.func) if type(node) is cst.Call else None
    return isinstance(node, _EXITS) or last_part(callee or "") in ("skip", "skipTest", "exit")
