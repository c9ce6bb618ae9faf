"""JAX505: host randomness, a clock or a print runs while tracing, and not when the code runs."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import printing
from flake8_jax.library import randomness, timing
from flake8_jax.model.frames import Call
from flake8_jax.model.values import External, Level, level_of
from flake8_jax.rules.base import Calls, Rule, callee_name

_WATCHED = timing.CLOCKS | randomness.HOST_DRAWS | randomness.GENERATOR_DRAWS | {"builtins.print"}


class TraceTimeEffect(Rule):
    code = "JAX505"
    needs_tracing = True
    calls = Calls.TRACED

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        tracing = self.context.tracing
        if tracing is None or call.name not in _WATCHED:
            return
        once = f"`{callee_name(call)}` runs once, while {self.transform} traces"
        if call.name == "builtins.print":
            if traced := self._printed_tracer(node):
                effect = f"and shows a tracer for `{self.site(traced).brief}`. Use jax.debug.print"
                fix = partial(printing.use_debug_print, self.facts, call)
                self.report(node, f"{once}, {effect}", fix)
        elif call.name in timing.CLOCKS:
            if tracing.compiled:
                self.report(node, f"{once}, so later calls reuse that reading. Read it outside")
        # grad alone runs the Python code on every call, and so draws afresh.
        elif (tracing.compiled or tracing.label == "vmap") and self._draws(call):
            users = "every call" if tracing.compiled else "the whole batch"
            self.report(node, f"{once}, so {users} reuses that draw. Use jax.random with a key")

    def _printed_tracer(self, node: cst.Call) -> cst.BaseExpression | None:
        stack = [argument.value for argument in reversed(node.args) if not argument.keyword]
        while stack:
            part = stack.pop()
            if level_of(self.value(part)) is Level.ABSTRACT:
                return part
            stack += reversed(_formatted_parts(part))
        return None

    def _draws(self, call: Call) -> bool:
        """A generator seeded in the traced code gives the same numbers with or without jit."""
        if call.name in randomness.HOST_DRAWS:
            earlier = [c for c in self.frame.calls.values() if c.index < call.index]
            return not any(each.name in randomness.HOST_SEEDERS for each in earlier)
        if call.name not in randomness.GENERATOR_DRAWS:
            return False
        generator = self.value(call.receiver)
        if type(generator) is not External:
            return False
        is_made_here = generator.birth is not None and generator.birth.frame.context.tracing
        return not (is_made_here and generator.arguments)


def _formatted_parts(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The values in an f-string, `"..." % values` or `"...".format(values)`."""
    if type(node) is cst.FormattedString:
        return [p.expression for p in node.parts if type(p) is cst.FormattedStringExpression]
    if type(node) is cst.BinaryOperation and isinstance(node.left, cst.BaseString):
        return [node.right]
    if type(node) is cst.Call and isinstance(getattr(node.func, "value", None), cst.BaseString):
        return [argument.value for argument in node.args]
    return []
