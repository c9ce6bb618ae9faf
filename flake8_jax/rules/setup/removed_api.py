"""JAX901: a name or a keyword that the project's release of JAX no longer has."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import successors
from flake8_jax.library.removals import Fit
from flake8_jax.queries.setup.imported_names import imported_by
from flake8_jax.queries.setup.removed_uses import RemovedUses, Use
from flake8_jax.rules.base import Rule
from flake8_jax.source import syntax
from flake8_jax.source.outline import Unit
from flake8_jax.source.piece import Site, piece_of


class RemovedApi(Rule):
    """Evaluation skips imports and dead branches, so this rule makes its own visit."""

    code = "JAX901"
    checks_test_files = True

    def finish(self) -> None:
        uses = self.facts[RemovedUses]
        for unit in uses.suspects():
            for use in filter(None, _Finder(uses, unit).found):
                fix = partial(successors.fix, self.facts, use)
                # Uses that need another kind of fix stand apart, so that they hold up no other.
                cause = (use.row.name.partition("(")[0], successors.role_of(use))
                self.report(use.site, self._message(use), fix, cause=cause)

    def _message(self, use: Use) -> str:
        row, target = use.row, self.facts[RemovedUses].target
        subject = f"the module `{row.name}`" if row.fit is Fit.IMPORT else f"`{row.name}`"
        release = ".".join(map(str, target.release))
        remedy = successors.advice(use, target) or "a replacement, or pin an older JAX"
        return (
            f"{subject} was removed in JAX {row.gone}, so this raises on {release} "
            f"({target.why}). Use {remedy}"
        )


class _Finder(cst.CSTVisitor):
    def __init__(self, uses: RemovedUses, unit: Unit) -> None:
        super().__init__()
        self._uses = uses
        self._unit = unit
        self.found: list[Use | None] = []
        # libcst's own traversal rebuilds each node, and recurses.
        for node in piece_of(unit).parents:
            self.on_visit(node)

    def visit_ImportAlias(self, node: cst.ImportAlias) -> None:
        site = Site(node, self._unit)
        self.found.append(self._uses.of_import(site, imported_by(site)))

    def visit_ImportFrom(self, node: cst.ImportFrom) -> None:
        if type(node.names) is cst.ImportStar and not node.relative:
            site = Site(node, self._unit)
            self.found.append(self._uses.of_import(site, syntax.dotted(node.module) or ""))

    def visit_Attribute(self, node: cst.Attribute) -> None:
        site = Site(node, self._unit)
        if not isinstance(site.parent, cst.Attribute | cst.ImportAlias | cst.ImportFrom):
            self.found.append(self._uses.of_chain(site))

    def visit_Call(self, node: cst.Call) -> None:
        site = Site(node, self._unit)
        if any(each.keyword for each in node.args):
            callee = self._uses.names.name_of(Site(node.func, self._unit))
            function = node.args[0].value if callee == "functools.partial" else node.func
            self.found += self._uses.of_keywords(site, function)
