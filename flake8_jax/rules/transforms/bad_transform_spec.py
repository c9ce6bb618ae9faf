"""JAX702: a function, a call or the use of a result breaks the contract of grad, vmap or kin."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import transform_calls
from flake8_jax.library.contracts import CONTRACTS, NOT_DIFFERENTIATED, Leaves
from flake8_jax.model.frames import Call, Crossing
from flake8_jax.model.values import Array, Container, Transformed, is_number
from flake8_jax.queries.numerics import gradients
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import (
    applications,
    derivatives,
    leaves,
    results,
    specs,
    structure,
)
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.queries.transforms.leaves import BadLeaf
from flake8_jax.queries.transforms.results import Misreading, Unfit
from flake8_jax.rules.base import Rule
from flake8_jax.rules.transforms import misfits


class BadTransformSpec(Rule):
    code = "JAX702"
    no_fix = "the code does not show which side is meant to change"
    raises = True

    def visit_Call(self, node: cst.Call | cst.Decorator) -> None:
        call = self.call(node)
        if type(made := call.result) is Transformed and made.site.node is node:
            self._check_transform(made)
        if call.crossings or call.name in CONTRACTS:
            unfit = [self._check_output(call, crossing) for crossing in call.crossings]
            if not any(unfit):
                self._check_result(call)
        misfits.report_at_call(self, call, for_compiler=False)
        for application in applications.applications(call):
            self._check_leaves(application)
        if call.context.tracing:
            self._check_derivative(call)

    visit_Decorator = visit_Call

    def _check_transform(self, made: Transformed) -> None:
        for misfit in specs.with_function(self.facts, made):
            if not misfit.spec.is_for_compiler:
                misfits.report_at_transform(self, made, misfit)
        traced = self.facts.program.traces.get(made.site.node, ())
        for call in (each for frame in traced for each in frame.callers if each.is_imagined):
            for crossing in call.crossings:
                if crossing.transformed.site.node is made.site.node:
                    self._check_output(call, crossing)

    def _check_output(self, call: Call, crossing: Crossing) -> bool:
        unfit, made = results.unfit_output(self.facts, call, crossing), crossing.transformed
        if unfit is None:
            return False
        is_pair = type(unfit.value) is Container and len(unfit.value.items or ()) == 2
        may_add = is_pair and not made.option("has_aux")
        stops = [Stop(unfit.site, "it returns here")] if unfit.site else []
        stops += [] if call.is_imagined else [Stop(call.site, "it is called here")]
        self.report(
            made.site,
            _of_output(made, unfit, may_add),
            partial(transform_calls.add_has_aux, self.facts, made) if may_add else None,
            related=[each for each in stops if each.site.range.start != made.site.range.start],
        )
        return True

    def _check_result(self, call: Call) -> None:
        for found in results.misreadings_of(self.facts, call):
            made, read = found.call.site, found.site
            if found.frame.steps is found.call.frame.steps:
                message = f"this returns `{found.result.text}`, {_of_misreading(found)}"
                self.report(made, message, related=[Stop(read, "the result is read here")])
            else:
                cause = f"this gets `{found.part.text}` from the call on {self.line(made)}"
                message = f"{cause}, {_of_misreading(found)}"
                self.report(read, message, related=[Stop(made, "the result is made here")])

    def _check_leaves(self, application: Application) -> None:
        call, made = application.call, application.transformed
        for demand in leaves.demands(application):
            leaf = leaves.unfit_number(self.facts, call, demand)
            if leaf and applications.is_sure(self.facts, application):
                self.report(
                    call.site,
                    _of_leaf(application, leaf),
                    partial(transform_calls.mend_leaf, self.facts, application, leaf),
                    related=[Stop(made.site, f"{made.transform.label} is applied here")],
                )

    def _check_derivative(self, call: Call) -> None:
        if derivatives.is_irreversible_loop(self.facts, call):
            loop = "`while_loop`" if "while" in call.name else "`fori_loop` with a traced bound"
            self.report(
                call.site,
                f"reverse mode cannot differentiate a {loop}, so the gradient raises. Loop a "
                "fixed number of times, and mask the passes that are not needed",
                "the code does not show the most passes that it may need",
                related=gradients.trail(self.facts, call.frame),
            )
        elif found := derivatives.marked_tracer(self.facts, call):
            self.report(
                found.marking.site,
                f"`{NOT_DIFFERENTIATED}` names argument {found.position}, which is given a traced "
                "array, so this raises. Make it an ordinary argument, with no derivative",
                "the derivative's rule must take its arguments in another order",
                related=[Stop(found.argument.site or call.site, "it is traced here")],
            )


def _of_output(made: Transformed, unfit: Unfit, is_pair: bool) -> str:
    is_vector = type(unfit.value) is Array and not unfit.needs_pair
    found = "an array with an axis" if is_vector else structure.described(unfit.value)
    effect = f"but the function returns {found}, so calling it raises"
    if unfit.needs_pair:
        remedy = "Return `(loss, (a, b))`" if type(unfit.value) is Container else "Remove it"
        return f"`has_aux=True` needs a pair, {effect}. {remedy}"
    if is_vector:
        remedy = "Sum it, or apply vmap to the gradient"
    elif made.option("has_aux"):
        remedy = "Return the scalar first, as `(loss, aux)`"
    else:
        remedy = "Add `has_aux=True`" if is_pair else "Return `(loss, aux)`, and add `has_aux=True`"
    return f"{made.transform.label} needs a scalar, {effect}. {remedy}"


def _of_misreading(found: Misreading) -> str:
    if not found.is_unpacked:
        return (
            f"so `{found.site.brief}` computes with a {found.part.kind}, which raises. Take the "
            "parts in their order, and use `jax.tree.map` on a pytree"
        )
    if found.part.kind == "scalar":
        return "but `value` is a scalar, so unpacking it raises. Give it one name"
    return "so unpacking it otherwise raises. Use that shape"


def _of_leaf(application: Application, leaf: BadLeaf) -> str:
    demand, label = leaf.demand, application.transformed.transform.label
    if demand.leaves is Leaves.FLOATS:
        return "the gradient is taken with respect to an integer, so this raises. Pass a float"
    name = application.name_of(demand.key)
    subject = f"argument {name if name.isdigit() else f'`{name}`'} {'holds' if leaf.path else 'is'}"
    found = "a number" if is_number(leaf.value) else f"an array with no axis {demand.axis}"
    if isinstance(demand.key, str):
        remedy = "Every keyword is mapped: bind it with `partial` before the transform"
    elif leaf.path:
        remedy = "Make it one array, or give it `None` in `in_axes`"
    else:
        remedy = f"Give it `None`{' or another axis' * bool(demand.axis)} in `in_axes`"
    return f"{subject} {found}, which {label} cannot map over, so this raises. {remedy}"
