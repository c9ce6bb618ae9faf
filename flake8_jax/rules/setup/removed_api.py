"""JAX901: something that the project's release of JAX, or of Flax NNX, no longer has."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import nnx_upgrade, successors
from flake8_jax.library import nnx_changes
from flake8_jax.library.removals import Fit, Version, spelled
from flake8_jax.project.pins.targets import flax_target
from flake8_jax.queries.setup import old_nnx
from flake8_jax.queries.setup.imported_names import imported_by
from flake8_jax.queries.setup.removed_uses import RemovedUse, RemovedUses
from flake8_jax.rules.base import FixBuilder, Rule
from flake8_jax.source import syntax
from flake8_jax.source.outline import Unit
from flake8_jax.source.piece import Site, piece_of


class RemovedApi(Rule):
    """Evaluation skips imports and dead branches, so names get a visit of their own."""

    code = "JAX901"
    checks_test_files = True

    def finish(self) -> None:
        uses = self.facts[RemovedUses]
        for unit in uses.suspects():
            for use in filter(None, _Finder(uses, unit).found):
                fix = partial(successors.fix, self.facts, use)
                # Uses that need another kind of fix stand apart, so that they hold up no other.
                name = use.row.name if use.is_option else use.row.name.partition("(")[0]
                cause = (name, successors.is_type_test(use))
                self.report(use.site, self._message(use), fix, cause=cause)

    def _message(self, use: RemovedUse) -> str:
        row, target = use.row, self.facts[RemovedUses].target
        subject = f"the module `{row.name}`" if row.fit is Fit.IMPORT else f"`{row.name}`"
        remedy = f"Use {successors.advice(use, target) or 'a replacement, or pin an older JAX'}"
        if use.is_option:
            subject = "the option `{}`".format(row.name.split('"')[1])
            remedy = "Delete the setting, or pin an older JAX"
        return (
            f"{subject} was removed in JAX {row.gone}, so this raises on {spelled(target.release)} "
            f"({target.why}). {remedy}"
        )

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not call.name.startswith(nnx_changes.OPTIMIZER):
            return
        if old_nnx.lacks_wrt(call):
            change = "`nnx.Optimizer` needs `wrt`"
            remedy = "Pass `wrt=nnx.Param`, and give `update` the model before the gradients"
            fix = partial(nnx_upgrade.keep_the_model, self.facts, call)
            self._report_nnx(node, nnx_changes.NEW_OPTIMIZER, change, remedy, fix)
        elif old_nnx.lacks_model(call) and not self.facts[old_nnx.has_old_optimizer]:
            change, remedy = (
                "an optimizer's `update` needs the model",
                "Pass it before the gradients",
            )
            self._report_nnx(node, nnx_changes.NEW_OPTIMIZER, change, remedy)

    def visit_Assign(self, node: cst.Assign) -> None:
        if len(node.targets) == 1:
            self._check_attribute(node, node.targets[0].target, node.value)

    def visit_AnnAssign(self, node: cst.AnnAssign) -> None:
        if node.value:
            self._check_attribute(node, node.target, node.value)

    def _check_attribute(
        self, node: cst.CSTNode, target: cst.BaseExpression, value: cst.BaseExpression
    ) -> None:
        if type(target) is not cst.Attribute:
            return
        if kind := old_nnx.plain_container_of_layers(self.frame, target, value):
            change = f"a module's layers may not lie in a plain {kind}"
            remedy = (
                f"Wrap what `{self.site(target).brief}` is given in `{nnx_changes.WRAPPERS[kind]}`"
            )
            fix = partial(nnx_upgrade.wrap_layers, self.facts, self.frame, value, kind)
            self._report_nnx(node, nnx_changes.PYTREE_MODULES, change, remedy, fix)

    def _report_nnx(
        self,
        node: cst.CSTNode,
        since: Version,
        change: str,
        remedy: str,
        fix: FixBuilder | None = None,
    ) -> None:
        facts = self.facts
        if self.frame.unit.module is not facts.module:
            return  # no caller brings it about, so that module's own check finds it
        target = flax_target(facts.module, facts.settings, facts.project)
        if target.release >= since and not facts[RemovedUses].guards.protect(self.site(node)):
            message = f"since Flax {spelled(since)} {change}, so this raises ({target.why})"
            self.report(node, f"{message}. {remedy}", fix, cause=(since, fix is None))


class _Finder(cst.CSTVisitor):
    def __init__(self, uses: RemovedUses, unit: Unit) -> None:
        super().__init__()
        self._uses = uses
        self._unit = unit
        self.found: list[RemovedUse | None] = []
        # libcst's own traversal rebuilds each node, and recurses.
        for node in piece_of(unit).parents:
            if type(node) in (cst.Attribute, cst.Call, cst.ImportAlias, cst.ImportFrom):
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
        if node.args:
            self.found.append(self._uses.of_option(site, node.args[0].value))
        if any(each.keyword and each.keyword.value in self._uses.keywords for each in node.args):
            callee = self._uses.names.name_of(Site(node.func, self._unit))
            function = node.args[0].value if callee == "functools.partial" else node.func
            self.found += self._uses.of_keywords(site, function)
