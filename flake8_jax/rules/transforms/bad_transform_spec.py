"""JAX702: `has_aux`, `argnums` or `in_axes` does not fit the function, or the call."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import auxiliary
from flake8_jax.library.names import words
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Crossing
from flake8_jax.model.values import Function, Transformed, unwrap
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import specs, structure
from flake8_jax.rules.base import Calls, Rule

# nnx turns keywords into positions, and equinox leaves integers alone.
_BY_POSITION = words("grad value_and_grad jacfwd jacrev hessian vmap pmap", "jax.") | words(
    "grad value_and_grad vmap", "haiku."
)


class BadTransformSpec(Rule):
    code = "JAX702"
    no_fix = "the code does not show which side is meant to change"
    calls = Calls.TRANSFORMING
    raises = True
    follows_imports = True

    def visit_Call(self, node: cst.Call | cst.Decorator) -> None:
        call = self.call(node)
        if type(made := call.result) is Transformed and made.site.node is node:
            self._check_returns(call, made)
            if call.name in _BY_POSITION and (message := _misfit(made)):
                self.report(node, message, related=_definition(made))
        for index, crossing in enumerate(specs.direct_crossings(call)):
            self._check_arguments(call, crossing)
            self._check_unpacking(call, crossing.transformed, call.crossings[:index])

    visit_Decorator = visit_Call

    def _check_returns(self, call: Call, made: Transformed) -> None:
        label = made.transform.label
        returns = specs.every_return(self.facts, made) if label in specs.GRADIENTS else []
        lengths, has_aux = specs.returned_lengths(returns), specs.has_aux(made)
        if not returns or None in lengths or has_aux is None:
            return
        found = structure.described(returns[0].frame.value(returns[0].node))
        related = [Stop(returns[0].site, f"it returns {found} here")]
        if not has_aux and 0 not in lengths:
            remedy = "Add" if lengths == {2} else "Return `(loss, aux)`, and add"
            self.report(
                call.node,
                f"{label} needs a scalar, but the function returns {found}, so calling it raises. "
                f"{remedy} `has_aux=True`",
                partial(auxiliary.add_has_aux, self.facts, call, made),
                related=related,
            )
        elif has_aux and 2 not in lengths:
            remedy = "Remove it" if lengths == {0} else "Return `(loss, (a, b))`"
            cause = f"`has_aux=True` needs a pair, but the function returns {found}"
            self.report(call.node, f"{cause}, so calling it raises. {remedy}", related=related)

    def _check_arguments(self, call: Call, crossing: Crossing) -> None:
        made, given = crossing.transformed, crossing.arguments.positional
        message = ""
        if made.transform.traces is Traces.DIFFERENTIATED:
            numbers = specs.differentiated(made)
            allows_integers = made.option("allow_int") is not None
            if max(numbers, default=-1) >= len(given):
                message = (
                    f"the gradient is taken of argument {max(numbers)}, but this call passes "
                    f"{len(given)} by position, so it raises. Pass it by position, or change `argnums`"
                )
            elif not allows_integers and any(
                specs.is_integer(self.facts, call, given[n]) for n in numbers
            ):
                message = (
                    "the gradient is taken with respect to an integer, so this raises. Pass a "
                    "float, such as `3.0` for `3`"
                )
        elif (count := specs.axis_count(made)) not in (None, len(given)):
            message = (
                f"`in_axes` has {count} entries, but this call passes {len(given)} by position, so "
                "it raises. Give one entry for each positional argument, and none for keywords"
            )
        if (
            message
            and not _misfit(made)
            and self.facts[specs.makers].get(made.site.node) in _BY_POSITION
        ):
            self.report(call.node, message, related=[Stop(made.site, "the spec is here")])

    def _check_unpacking(self, call: Call, made: Transformed, outer: list[Crossing]) -> None:
        has_aux = specs.has_aux(made)
        if made.transform.label not in specs.GRADIENTS or has_aux is None:
            return
        rows = [each.transformed.transform for each in outer]
        if any(row.traces not in (Traces.NON_STATIC, Traces.MAPPED, Traces.ARRAYS) for row in rows):
            return
        is_mapped = any(row.traces is Traces.MAPPED or "pmap" in row.label for row in rows)
        result = specs.result_of(made, with_aux=has_aux, is_mapped=is_mapped)
        if all(specs.fits(result, target) for target in specs.targets_of(call)):
            return
        lengths = specs.returned_lengths(specs.every_return(self.facts, made))
        is_reported = bool(lengths) and None not in lengths and (2 if has_aux else 0) not in lengths
        if not is_reported:
            text = result.text if result.text != "grads" else "one gradient for each of `argnums`"
            shape = f"`{text}`" if text is result.text else text
            self.report(
                call.node,
                f"this returns {shape}, so unpacking it in another shape raises. Unpack it so",
                related=[Stop(made.site, "the spec is here")],
            )


def _misfit(made: Transformed) -> str:
    """What is wrong with a spec that no call could meet."""
    signature = specs.sure_signature(made)
    if signature is None:
        return ""
    room = len(signature.positional)
    takes = f"the function takes {room} by position (a bound `self` does not count)"
    is_differentiated = made.transform.traces is Traces.DIFFERENTIATED
    if is_differentiated and (last := max(specs.differentiated(made), default=-1)) >= room:
        return f"`argnums` names argument {last}, but {takes}, so calling it raises. Count from 0"
    if (count := specs.axis_count(made) or 0) > room:
        return (
            f"`in_axes` has {count} entries, but {takes}, so calling it raises. Give one for each"
        )
    return ""


def _definition(made: Transformed) -> list[Stop]:
    function = unwrap(made)
    if type(function) is not Function or type(function.node) is not cst.FunctionDef:
        return []
    return [Stop(function.closure.site(function.node.name), "the function is defined here")]
