"""Haiku's `transform`, whose `init` and `apply` run the user's function."""

from flake8_jax.library.transforms import HAIKU_TRANSFORMS
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, signature_of
from flake8_jax.model.values import UNKNOWN, Container, External, Tree, Value
from flake8_jax.semantics import tracers
from flake8_jax.semantics.registry import handles


@handles(HAIKU_TRANSFORMS)
def _transform(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return External(f"{callee.name}()", (arguments.value(0, "f"),), call.birth)


@handles(f"{name}().apply" for name in HAIKU_TRANSFORMS)
def _apply(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    # Whether a key comes first depends on without_apply_rng, so line up from the end.
    function = callee.arguments[0] if callee.arguments else UNKNOWN
    signature = signature_of(function)
    if signature is None or arguments.is_open or signature.star:
        return UNKNOWN
    keywords = {k: each for k, each in arguments.keywords.items() if k in signature.keywords}
    wanted = [name for name in signature.positional if name not in keywords]
    if len(wanted) >= len(arguments.positional) or signature.optional.intersection(wanted):
        return UNKNOWN
    own = Arguments(arguments.positional[len(arguments.positional) - len(wanted) :], keywords)
    inner = tracers.with_parameters(context, arguments.value(0, "params"))
    result = evaluator.call(call, function, own, inner, Role.CALLED)
    return Container("tuple", (result, Tree())) if "with_state" in callee.name else result
