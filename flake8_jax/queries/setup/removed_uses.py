"""The places that use a name or a keyword which the project's release of JAX lacks."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import jax_config
from flake8_jax.library.removals import Fit, Removal, option_row, table
from flake8_jax.model.values import External
from flake8_jax.project.pins.targets import TargetRelease, jax_target
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.setup.imported_names import ImportedNames, full_name, string_of
from flake8_jax.queries.setup.patches import Patches
from flake8_jax.queries.setup.version_guards import VersionGuards
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Unit
from flake8_jax.source.piece import Site
from flake8_jax.source.statements import Import

_DEFINING = (Kind.FUNCTION, Kind.CLASS)


class RemovedUse(NamedTuple):
    site: Site  # a chain of attributes, a part of an import, a keyword, or a `config.update`
    name: str  # in full. In an import it may go on past the row's name
    row: Removal

    @property
    def is_option(self) -> bool:
        return type(self.site.node) is cst.Call


class RemovedUses:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._table = table()
        module = facts.module
        self._ours = {name for name in module.imports if self._is_from_jax(name)}
        self._units = [(unit, self._chains_of(unit)) for unit in module.all_units()]
        chains = set[str]().union(*[each for _, each in self._units])
        roots = module.imports.keys() | module.binders.keys()
        outer = (each for each in chains if each.partition(".")[0] in roots)
        self._chains = list(filter(self._has_removed_word, outer))
        self.names = ImportedNames(module, dict(self._passed_on()))
        self.guards = VersionGuards(module, self.names, facts.project)

    @cached_property
    def target(self) -> TargetRelease:
        return jax_target(self._facts.module, self._facts.settings, self._facts.project)

    @cached_property
    def keywords(self) -> set[str]:
        """Each keyword that some function has lost."""
        return set().union(*self._table.keywords.values())

    def suspects(self) -> list[Unit]:
        """The units whose text allows for a use. Most files have none."""
        named, keywords = set(), dict[str, re.Pattern[str]]()
        for chain in self._chains:
            for name in self.names.guesses(chain):
                if "." in chain and self._is_listed(name):
                    named.add(chain)
                if removed := self._table.keywords.get(name):
                    keywords[chain] = re.compile(
                        rf"[(,](?:\s|#.*\n)*(?:{'|'.join(removed)})\s*=[^=]"
                    )
        return [
            unit
            for unit, chains in self._units
            if not named.isdisjoint(chains)
            or any(keywords[chain].search(unit.text) for chain in keywords.keys() & chains)
            or self._names_a_removed_option(unit)
            or (unit.imports and self._imports_listed(unit))
        ]

    def _names_a_removed_option(self, unit: Unit) -> bool:
        return not self._table.options.isdisjoint(unit.chains)

    def _chains_of(self, unit: Unit) -> frozenset[str]:
        """A line break or a parenthesis may part `jnp` from `.clip`."""
        parted = self._ours & unit.chains
        rests = [chain for chain in unit.chains if chain[0] == "."] if parted else ()
        return unit.chains.union([name + rest for name in parted for rest in rests])

    def _is_from_jax(self, name: str) -> bool:
        return any(each.module.partition(".")[0] == "jax" for each in self._imports(name))

    def of_import(self, site: Site, name: str) -> RemovedUse | None:
        rows = [row for prefix in _prefixes(name) for row in self._gone(prefix)]
        if type(site.parent) is cst.ImportFrom:  # its last part may be an attribute
            rows = [row for row in rows if row.fit is not Fit.IMPORT or row.name != name]
        return self._unless_excused(RemovedUse(site, name, rows[-1])) if rows else None

    def of_chain(self, site: Site) -> RemovedUse | None:
        """For a whole chain of attributes. What its variable stands for is reported where bound."""
        if not self._has_removed_word(syntax.dotted(site.node) or ""):
            return None
        name, node, found = self.names.name_of(site), site.node, None
        while name and type(node) is cst.Attribute:
            rows = [row for row in self._gone(name) if row.fit is not Fit.IMPORT]
            if rows and not found:
                found = RemovedUse(Site(node, site.unit), name, rows[0])
            node, name = node.value, name.rpartition(".")[0]
        is_bound = any(row.fit is not Fit.IMPORT for p in _prefixes(name) for row in self._gone(p))
        return self._unless_excused(found) if found and not is_bound else None

    def of_keywords(self, call: Site, function: cst.BaseExpression) -> Iterator[RemovedUse]:
        name = self.names.name_of(Site(function, call.unit))
        for argument in getattr(call.node, "args", ()) if name in self._table.keywords else ():
            for row in self._gone(f"{name}({syntax.dotted(argument.keyword)}=)"):
                if use := self._unless_excused(RemovedUse(Site(argument, call.unit), name, row)):
                    yield use

    def of_option(self, call: Site, first: cst.BaseExpression) -> RemovedUse | None:
        """For the first argument of `jax.config.update`."""
        rows = self._gone(option_row(string_of(first)))
        function = Site(getattr(call.node, "func", call.node), call.unit)
        if not rows or self.names.name_of(function) not in jax_config.CONFIG_UPDATES:
            return None
        return self._unless_excused(RemovedUse(call, "jax.config.update", rows[0]))

    def _gone(self, name: str) -> list[Removal]:
        return [row for row in self._table.rows(name) if row.holds_in(self.target.release)]

    def _unless_excused(self, use: RemovedUse) -> RemovedUse | None:
        if self._is_jax_itself or self._is_never_evaluated(use.site):
            return None
        if self.guards.protect(use.site):
            return None
        return None if any(map(self._facts[Patches].restore, _prefixes(use.name))) else use

    @cached_property
    def _is_jax_itself(self) -> bool:
        """JAX's own files are written for the release that they are part of."""
        path = self._facts.module.path
        return isinstance(self._facts.project.origin(path, Import("", "jax._src")), Path)

    def _is_never_evaluated(self, site: Site) -> bool:
        ancestors = site.ancestors()
        if not any(type(each) is cst.Annotation for each in ancestors):
            return False
        if Import("annotations", "__future__", 0, "annotations") in self._imports("annotations"):
            return True
        holders = (cst.AnnAssign, cst.FunctionDef, cst.ClassDef)
        kinds = [type(each) for each in ancestors if isinstance(each, holders)]
        return kinds[:2] == [cst.AnnAssign, cst.FunctionDef]

    def _imports(self, name: str) -> list[Import]:
        return self._facts.module.imports.get(name, [])

    def _has_removed_word(self, chain: str) -> bool:
        if "." not in chain:
            return any(full_name(each) in self._table.keywords for each in self._imports(chain))
        return not self._table.last_parts.isdisjoint(chain.split(".")[1:])

    def _is_listed(self, name: str) -> bool:
        rows = (row for prefix in _prefixes(name) for row in self._gone(prefix))
        return any(row.fit is not Fit.IMPORT for row in rows)

    def _imports_listed(self, unit: Unit) -> bool:
        names = [*map(full_name, unit.imports), *[c for c in unit.chains if c.startswith("jax")]]
        return any(self._gone(prefix) for name in names for prefix in _prefixes(name))

    def _passed_on(self) -> Iterator[tuple[Import, str]]:
        """JAX's modules that come by way of one of the project's: `from .base import jnp`."""
        facts = self._facts
        for root in {chain.partition(".")[0] for chain in self._chains if "." in chain}:
            for imported in (each for each in self._imports(root) if each.attribute):
                if self._is_imported_there(imported):
                    value = facts.program.names.resolve(facts.module, imported)
                    if type(value) is External:
                        yield imported, value.name

    def _is_imported_there(self, imported: Import) -> bool:
        """Whether a name comes from a module of the project that does not define it either."""
        project = self._facts.project
        origin = project.origin(self._facts.module.path, imported)
        source = project.outline_of(origin) if isinstance(origin, Path) else None
        binders = source.binders.get(imported.attribute or "", ()) if source else ()
        return source is not None and all(each.kind not in _DEFINING for each in binders)


def _prefixes(name: str) -> list[str]:
    """`jax.a` and `jax.a.b`, for `jax.a.b`."""
    parts = name.split(".") if name.startswith(("jax.", "jaxlib.")) else []
    return [".".join(parts[:length]) for length in range(2, len(parts) + 1)]
