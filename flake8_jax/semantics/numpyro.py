"""numpyro, whose inference runs a model under jit."""

from collections.abc import Sequence

from flake8_jax.library import transforms as table
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Array,
    Callable,
    Either,
    External,
    Level,
    Value,
)
from flake8_jax.semantics import outside, transforms
from flake8_jax.semantics.registry import handles

_SVI = [name for name in table.NUMPYRO_INFERENCE if name.endswith("SVI")]


@handles(table.NUMPYRO_INFERENCE)
def _inference(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    models = [
        arguments.value(i, name) for i, name in enumerate(table.NUMPYRO_INFERENCE[callee.name])
    ]
    if not callee.name.endswith("SVI"):
        _run(
            evaluator,
            call,
            models,
            transforms.inside(evaluator, call, table.NUMPYRO_MODEL, context),
        )
    return External(f"{callee.name}()", tuple(models), call.birth)


@handles(f"{name}().{method}" for name in _SVI for method in ("run", "update", "stable_update"))
def _step(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> None:
    """`run` compiles its steps. A single step is traced only if its caller is."""
    if callee.name.endswith("run") or context.staged:
        inner = transforms.inside(evaluator, call, table.NUMPYRO_MODEL, Context())
        _run(evaluator, call, callee.arguments, inner)


def _run(evaluator: Evaluator, call: Call, models: Sequence[Value], context: Context) -> None:
    """The model's own arguments are closed over, and stay as they are."""
    for model in models:
        model = outside.wrapped_function(model) or model  # under a handler
        if isinstance(model, Callable | Either):
            evaluator.call(call, model, Arguments([], {}, is_open=True), context, Role.CALLED)


@handles("numpyro.sample", "numpyro.param")
def _site(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    observed = arguments.get(2, "obs") if callee.name.endswith("sample") else None
    if not context.staged or arguments.is_open or (observed and observed.value != NONE):
        return UNKNOWN
    is_inferred = context.tracing is not None and context.tracing.label == table.NUMPYRO_MODEL.label
    return Array(Level.ABSTRACT) if is_inferred and callee.name.endswith("sample") else MAYBE_TRACED
