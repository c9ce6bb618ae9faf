"""numpyro, whose inference runs a model under jit."""

from flake8_jax.library import transforms as table
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import NONE, UNKNOWN, Array, Callable, External, Level, Value
from flake8_jax.semantics import transforms
from flake8_jax.semantics.registry import handles


@handles(table.NUMPYRO_INFERENCE)
def _inference(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> None:
    """The model's own arguments are closed over, and stay as they are."""
    inner = transforms.inside(evaluator, call, table.NUMPYRO_MODEL, context)
    for position, name in enumerate(table.NUMPYRO_INFERENCE[callee.name]):
        if isinstance(model := arguments.value(position, name), Callable):
            unknown = given()
            unknown.is_open = True
            evaluator.call(call, model, unknown, inner, Role.CALLED)


@handles("numpyro.sample", "numpyro.param")
def _site(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    observed = arguments.get(2, "obs") if callee.name.endswith("sample") else None
    if not context.staged or arguments.is_open or (observed and observed.value != NONE):
        return UNKNOWN
    is_inferred = context.tracing is not None and context.tracing.label == table.NUMPYRO_MODEL.label
    return Array(Level.ABSTRACT) if is_inferred and callee.name.endswith("sample") else UNKNOWN
