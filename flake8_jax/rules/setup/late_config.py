"""JAX902: an option that is set after JAX has read it, or code that starts JAX too early."""

from collections.abc import Iterable
from functools import partial

import libcst as cst

from flake8_jax.finding import Severity
from flake8_jax.fixes import early_config
from flake8_jax.library import jax_config
from flake8_jax.library.names import words
from flake8_jax.model.values import Const
from flake8_jax.queries.setup import configuring
from flake8_jax.queries.setup.configuring import Setting
from flake8_jax.queries.setup.start_up import Moment, StartUp, is_distributed, is_script
from flake8_jax.queries.testing import is_test
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule
from flake8_jax.source.outline import Kind

_CALLS = {*jax_config.SETTERS, *jax_config.CONFIG_UPDATES, "os.putenv", jax_config.JOIN_CLUSTER}
_CALLS |= words("setdefault update", "os.environ.")


class LateConfig(Rule):
    code = "JAX902"
    raises = True  # one form does, and a test of that is no mistake
    callees = frozenset({jax_config.JOIN_CLUSTER, *_CALLS})

    _has_joined = False  # a later run of `initialize` is one that its callers must rule out

    def visit_Assign(self, node: cst.Assign) -> None:
        for each in node.targets:
            self._check(node, configuring.stored_by(self.frame, each.target, node.value))

    def visit_AugAssign(self, node: cst.AugAssign) -> None:
        self._check(node, configuring.stored_by(self.frame, node.target, node))

    def visit_Call(self, node: cst.Call) -> None:
        if self.call(node).name == jax_config.JOIN_CLUSTER:
            self._check_cluster(Moment(self.site(node), self.frame, self.context))
        else:
            self._check(node, configuring.set_by(self.call(node)))

    def finish(self) -> None:
        start_up, module = self.facts[StartUp], self.facts.module
        definitions = [unit for unit in module.units if unit.kind in (Kind.FUNCTION, Kind.CLASS)]
        defaults = [default for unit in definitions for default in start_up.defaults_in(unit)]
        if not defaults:
            return
        # Nobody imports a script, and mending the defaults is no gain if other code starts it too.
        statements = [unit for unit in module.units if unit.kind is Kind.STATEMENT]
        is_harmless = is_script(self.facts) or start_up.first_array(statements) is not None
        has_users = is_distributed(self.facts)
        for default in defaults:
            self.report(
                default.call.site,
                f"`{default.call.site.brief}` is a default, so it runs on import and starts JAX's "
                "backend before 64-bit mode, the platform or a cluster can be set up. "
                "Default to a Python value or None, and make the array where it is needed",
                partial(early_config.made_in_body, self.facts, default),
                strict=is_harmless or not (has_users or configuring.is_rounded(default.call)),
                cause=type(default.holder.node),
            )

    def _check_cluster(self, moment: Moment) -> None:
        if self._has_joined or is_test(self.frame):
            return
        self._has_joined = True
        if start := self.facts[StartUp].array_before(moment):
            self.report(
                start,
                f"`{start.brief}` starts JAX's backend, so `jax.distributed.initialize` "
                f"({self.line(moment.site)}) raises. Initialize before the first array, key or "
                "question about devices, in this module or one that it imports",
                "what must wait for the cluster depends on the program",
                related=[Stop(moment.site, "it is initialized here")],
                level=Severity.ERROR,
            )

    def _check(self, node: cst.CSTNode, settings: Iterable[Setting]) -> None:
        for setting in settings:
            moment = Moment(self.site(node), self.frame, self.context)
            if setting.name == jax_config.XLA_FLAGS or setting.name == jax_config.DEVICE_COUNT:
                check = self._check_backend
            elif setting.is_variable and _option_of(setting) in jax_config.read_on_import():
                check = self._check_import
            elif setting == Setting(jax_config.X64, Const(True), is_variable=False):
                check = self._check_precision
            else:
                continue
            if not is_test(self.frame) and not configuring.takes_effect(
                self.facts, setting, moment
            ):
                check(setting, moment)

    def _check_import(self, setting: Setting, moment: Moment) -> None:
        start_up = self.facts[StartUp]
        if not (importing := start_up.import_before(moment)):
            return
        arguments = early_config.update_arguments(setting) or f'"{_option_of(setting)}", ...'
        remedy = f", or call `jax.config.update({arguments})`"
        fix = partial(early_config.as_update, self.facts, moment, setting, importing)
        if _option_of(setting) in jax_config.READ_BY_BACKEND and start_up.array_before(moment):
            remedy, fix = "", partial(early_config.moved_up, self.facts, moment, importing)
        self.report(
            moment.site,
            f"JAX read `{setting.name}` when it was imported ({self.line(importing)}), so setting "
            f"it here does nothing. Set it before that import{remedy}",
            fix,
            related=[Stop(importing, "JAX is imported here")],
            cause=setting.name,
            strict=arguments.endswith((", False", ', ""')),  # most often that is the default
        )

    def _check_backend(self, setting: Setting, moment: Moment) -> None:
        if start := self.facts[StartUp].array_before(moment):
            raises = setting.name == jax_config.DEVICE_COUNT
            self.report(
                moment.site,
                f"`{start.brief}` ({self.line(start)}) has started JAX's backend, so setting "
                f"`{setting.name}` here {'raises' if raises else 'does nothing'}. "
                "Set it before the first array, key or question about devices",
                partial(early_config.moved_up, self.facts, moment, start),
                related=[Stop(start, "the backend starts here")],
                level=Severity.ERROR if raises else None,
            )

    def _check_precision(self, setting: Setting, moment: Moment) -> None:
        if found := configuring.single_precision_constant(self.facts, moment):
            name, made = found
            self.report(
                moment.site,
                f"`{name}` ({self.line(made)}) is made before 64-bit mode is turned on, so it "
                "stays float32 and brings that rounding into later results. Turn it on first",
                partial(early_config.moved_up, self.facts, moment, made),
                related=[Stop(made, f"`{name}` gets its float32 value here")],
            )


def _option_of(setting: Setting) -> str:
    return setting.name.lower() if setting.name.isupper() else ""
