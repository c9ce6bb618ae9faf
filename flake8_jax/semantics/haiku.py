"""Haiku's `transform`, whose `init` and `apply` run the user's function."""

from dataclasses import replace

from flake8_jax.library.transforms import HAIKU_TRANSFORMS
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, signature_of
from flake8_jax.model.values import NONE, UNKNOWN, Container, External, Tree, Value, made_of
from flake8_jax.semantics import tracers
from flake8_jax.semantics.registry import handles


@handles(HAIKU_TRANSFORMS)
def _transform(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return External(f"{callee.name}()", (arguments.value(0, "f"),), call.birth)


@handles(f"{name}().{entry}" for name in HAIKU_TRANSFORMS for entry in ("init", "apply"))
def _run(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    function, *options = callee.arguments or (UNKNOWN,)
    is_init, has_state = callee.name.endswith("init"), "with_state" in callee.name
    # `init` takes a key first. `apply` takes parameters, perhaps state, and perhaps a key.
    leading = ["rng"] if is_init else ["params", *["state"] * has_state, *["rng"] * (not options)]
    keywords = {name: each for name, each in arguments.keywords.items() if name not in leading}
    own = Arguments(arguments.positional[len(leading) :], keywords, arguments.is_open)
    signature = signature_of(function)
    if signature and not own.is_open and not signature.accepts(own):
        return made_of(*arguments.values())
    if is_init:
        evaluator.call(call.aside(), function, own, context, Role.CALLED)
        return made_of(*arguments.values())
    inner = tracers.with_parameters(context, arguments.value(0, "params"))
    result = evaluator.call(call, function, own, inner, Role.CALLED)
    return Container("tuple", (result, Tree())) if has_state else result


@handles("haiku.without_apply_rng")
def _without_key(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """A second argument marks the pair whose `apply` takes no key."""
    pair = arguments.value(0, "f")
    return replace(pair, arguments=(*pair.arguments, NONE)) if type(pair) is External else pair
