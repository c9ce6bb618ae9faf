"""What holds of any call into a library that no handler describes."""

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.arrays import REF_MAKERS
from flake8_jax.limits import MAX_CALL_CHAIN
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import bounded, widen
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments, signature_of
from flake8_jax.model.values import (
    MAYBE_TRACED,
    UNKNOWN,
    Callable,
    External,
    Function,
    Tree,
    Value,
    is_jax,
    may_hold_tracer,
    unwrap,
)
from flake8_jax.semantics import operators


def wrapped_function(value: Value) -> Value | None:
    """The function of the project in what `library_function(function)` returned."""
    if type(value) is not External or not value.name.endswith("()") or not value.arguments:
        return None
    return value.arguments[0] if isinstance(value.arguments[0], Callable) else None


def is_decorated(value: Value) -> bool:
    """Whether this is a `def` under a decorator from a library that is not described."""
    function = unwrap(wrapped_function(value) or UNKNOWN)
    node = function.node if type(function) is Function else None
    return type(node) is cst.FunctionDef and bool(node.decorators)


def invoke(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    name, given = callee.name, arguments.values()
    # In `custom_root(condition)(solver)`, the first function is an option of a decorator.
    is_decorating = len(given) == 1 and isinstance(given[0], Callable)
    is_wrapper = is_decorated(callee) or (context.tracing and not is_decorating)
    if is_wrapper and (function := wrapped_function(callee)):
        signature = signature_of(function)
        if signature and (arguments.is_open or signature.accepts(arguments)):
            # The wrapper may add arguments, and what else it does is not known.
            passed = Arguments(arguments.positional, arguments.keywords, is_open=True)
            result = evaluator.call(call.aside(), function, passed, context)
            if is_decorated(callee):
                return widen(result)
    if context.tracing and not _makes_an_object(name):
        if _is_layer(name) and any(is_jax(each) or each is MAYBE_TRACED for each in given):
            made = operators.computed(given, context)
            return Tree(made.level, made.active)
        if any(map(may_hold_tracer, [callee, *given])):
            return MAYBE_TRACED
    if any(isinstance(each, Callable) for each in given) and not call.targets:
        call.lost_sight = call.lost_sight or LostSight.OUTSIDE_LIBRARY
    if name.count("()") >= MAX_CALL_CHAIN:
        return UNKNOWN
    # A constructor's arguments matter to a hash or a seed.
    kept = [wrapped_function(each) if is_decorated(each) else each for each in given]
    known = tuple([each for each in kept if each and type(each) is not External])
    return bounded(External(f"{name}()", known, call.birth))


def _makes_an_object(name: str) -> bool:
    """Whether the name is that of a class, whose instance has to keep it."""
    if name.startswith("builtins.") or name in REF_MAKERS:
        return True
    last = name.rpartition(".")[2]
    return last[:1].isupper() and not last.endswith("()")


def _is_layer(name: str) -> bool:
    """Whether this is an instance of a layer's class, as `flax.nnx.RMSNorm()` is."""
    module, _, last = name.rpartition(".")
    return module in arrays.LAYER_MODULES and last[:1].isupper() and last.endswith("()")
