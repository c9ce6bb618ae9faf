"""JAX702: `has_aux`, `argnums` or `in_axes` does not fit the function, or the call."""

from collections.abc import Iterable
from functools import partial

import libcst as cst

from flake8_jax.fixes import auxiliary
from flake8_jax.library.transforms import FUNCTION_KEYWORDS
from flake8_jax.model.frames import Call, Crossing
from flake8_jax.model.values import Function, Transformed, unwrap
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import flags, specs, structure
from flake8_jax.rules.base import Calls, FixBuilder, Rule


class BadTransformSpec(Rule):
    code = "JAX702"
    no_fix = "the code does not show which side is meant to change"
    calls = Calls.TRANSFORMING
    raises = True

    def visit_Call(self, node: cst.Call | cst.Decorator) -> None:
        call = self.call(node)
        if type(made := call.result) is Transformed and made.site.node is node:
            self._check_returns(call, made)
            if call.name in specs.BY_POSITION and (message := _misfit(made)):
                self._report(made, message, _definition(made))
        for index, crossing in enumerate(specs.direct_crossings(call)):
            made, outer = crossing.transformed, call.crossings[:index]
            if message := self._of_arguments(call, crossing) or self._of_targets(call, made, outer):
                self._report(made, message, [Stop(made.site, "the spec is here")], at=call)

    visit_Decorator = visit_Call

    def _check_returns(self, call: Call, made: Transformed) -> None:
        returns = specs.unfit_returns(self.facts, made)
        if not returns:
            return
        lengths = specs.returned_lengths(returns)
        found = structure.described(returns[0].frame.value(returns[0].node))
        effect = f"but the function returns {found}, so calling it raises"
        related = [Stop(returns[0].site, f"it returns {found} here")]
        if specs.has_aux(made):
            remedy = "Remove it" if lengths == {0} else "Return `(loss, (a, b))`"
            self._report(made, f"`has_aux=True` needs a pair, {effect}. {remedy}", related)
        else:
            remedy = "Add" if lengths == {2} else "Return `(loss, aux)`, and add"
            message = f"{made.transform.label} needs a scalar, {effect}. {remedy} `has_aux=True`"
            self._report(
                made, message, related, partial(auxiliary.add_has_aux, self.facts, call, made)
            )

    def _of_arguments(self, call: Call, crossing: Crossing) -> str:
        made, given = crossing.transformed, crossing.arguments.positional
        numbers, message = specs.differentiated(made), ""
        passed = f"but this call passes {len(given)} by position, so it raises"
        if max(numbers, default=-1) >= len(given):
            remedy = "Pass it by position, or change `argnums`"
            message = f"the gradient is taken of argument {max(numbers)}, {passed}. {remedy}"
        elif (count := specs.axis_count(made)) not in (None, len(given)):
            remedy = "Give one entry for each positional argument, and none for keywords"
            message = f"`in_axes` has {_entries(count)}, {passed}. {remedy}"
        elif any(specs.is_integer(self.facts, call, given[number]) for number in numbers):
            cause = "the gradient is taken with respect to an integer"
            message = "" if made.option("allow_int") else f"{cause}, so this raises. Pass a float"
        if message and not _misfit(made) and (maker := specs.maker(self.facts, made)):
            return message if maker.name in specs.BY_POSITION else ""
        return ""

    def _of_targets(self, call: Call, made: Transformed, outer: list[Crossing]) -> str:
        result = specs.result_through(made, outer)
        if result is None or all(specs.fits(result, each) for each in specs.targets_of(call)):
            return ""
        if specs.unfit_returns(self.facts, made):
            return ""
        return f"this returns `{result.text}`, so unpacking it otherwise raises. Use that shape"

    def _report(
        self,
        made: Transformed,
        message: str,
        related: Iterable[Stop],
        fix: FixBuilder | None = None,
        at: Call | None = None,
    ) -> None:
        if maker := specs.maker(self.facts, made):
            given = maker.arguments
            function = given.get(0) or next(
                filter(None, map(given.keywords.get, FUNCTION_KEYWORDS)), None
            )
            if not flags.may_be_ruled_out(self.facts, maker, function):
                self.report(at.site if at else made.site, message, fix, related=related)


def _misfit(made: Transformed) -> str:
    """What is wrong with a spec that no call could meet."""
    signature = specs.sure_signature(made)
    if signature is None:
        return ""
    room = len(signature.positional)
    effect = f"but the function takes {room} by position, so calling it raises"
    if (last := max(specs.differentiated(made), default=-1)) >= room:
        return f"`argnums` names argument {last}, {effect}. Count from 0, without a bound `self`"
    if (count := specs.axis_count(made) or 0) > room:
        return f"`in_axes` has {_entries(count)}, {effect}. Give one for each argument"
    return ""


def _entries(count: int | None) -> str:
    return "1 entry" if count == 1 else f"{count} entries"


def _definition(made: Transformed) -> list[Stop]:
    function = unwrap(made)
    if type(function) is not Function or type(function.node) is not cst.FunctionDef:
        return []
    return [Stop(function.closure.site(function.node.name), "the function is defined here")]
