"""How JAX107 and JAX702 report a spec that does not fit the function or the call."""

from functools import partial

import libcst as cst

from flake8_jax.finding import Severity
from flake8_jax.fixes import transform_calls
from flake8_jax.library.contracts import Form, Keywords
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Function, Transformed, unwrap
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import applications, specs
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.queries.transforms.specs import Misfit
from flake8_jax.rules.base import Rule


def report_at_transform(rule: Rule, made: Transformed, misfit: Misfit) -> None:
    if applications.is_made_to_suit(rule.facts, made):
        return
    is_listed = misfit.spec.form is Form.POSITIONS
    remedy = "Count from 0, without a bound `self`" if is_listed else "Give one for each argument"
    function, related = unwrap(made), []
    if type(function) is Function and type(function.node) is cst.FunctionDef:
        related = [Stop(function.closure.site(function.node.name), "the function is defined here")]
    rule.report(
        made.site,
        f"{_what_it_says(misfit)}, but the function takes {misfit.found} by position, so calling "
        f"it raises. {remedy}",
        related=related,
    )


def report_at_call(rule: Rule, call: Call, *, for_compiler: bool) -> None:
    """Report the call's misfits with the specs that say how to compile, or with the others."""
    for application in applications.applications(call):
        for misfit in specs.with_call(rule.facts, application):
            if misfit.spec.is_for_compiler != for_compiler:
                continue
            is_refused = misfit.keyword and misfit.spec.keywords is Keywords.REFUSED
            written = application.arguments.keywords[misfit.keyword].site if is_refused else None
            rule.report(
                written or call.site,
                _message(application, misfit),
                partial(transform_calls.pass_by_position, rule.facts, application, misfit),
                related=[Stop(application.transformed.site, "the spec is here")],
                level=Severity.WARNING if misfit.spec.keywords is Keywords.IGNORED else None,
            )


def _message(application: Application, misfit: Misfit) -> str:
    spec, label = misfit.spec, application.transformed.transform.label
    if spec.keywords is Keywords.IGNORED:
        return (
            f"`{misfit.keyword}` is passed by keyword, so {label} ignores `{spec.option}` for it "
            "and keeps its memory. Pass it by position"
        )
    if misfit.keyword:
        return (
            f"{label} takes no keywords once it has `{spec.option}`, so passing `{misfit.keyword}` "
            "by name raises. Pass it by position"
        )
    if spec.form is Form.POSITIONS:
        remedy = f"Pass it by position, or change `{spec.option}`"
    elif spec.counts_static:
        remedy = "Give one entry for each positional argument, and none for keywords"
    else:
        remedy = "Give one entry for each argument that is not static"
    passed = f"this call passes {misfit.found} by position"
    return f"{_what_it_says(misfit)}, but {passed}, so it raises. {remedy}"


def _what_it_says(misfit: Misfit) -> str:
    option, count = misfit.spec.option, misfit.needed
    if misfit.spec.form is Form.POSITIONS:
        return f"`{option}` names argument {count - 1}"
    return f"`{option}` has {count} {'entry' if count == 1 else 'entries'}"
