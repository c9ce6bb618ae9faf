"""Solvers and samplers, which trace the function that they are given."""

from flake8_jax.library.callbacks import CALLBACKS
from flake8_jax.library.names import last_part
from flake8_jax.library.transforms import Traces, Transform
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, given, signature_of
from flake8_jax.model.values import MAYBE_TRACED, External, Level, Tree, Value, options_of, truth
from flake8_jax.semantics import array_calls, transforms
from flake8_jax.semantics.registry import handles


@handles(CALLBACKS)
def _trace_callback(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    row, jit = CALLBACKS[callee.name], arguments.get(None, "jit")
    is_mapped = callee.name.startswith("jax.numpy.")
    transform = Transform(last_part(callee.name), Traces.NON_STATIC, stages=not is_mapped)
    inner = transforms.inside(evaluator, call, transform, context)
    functions = options_of(arguments.value(row.position, row.keyword))
    for function in functions if jit is None or truth(jit.value) else ():
        if signature := signature_of(function):
            required = [name for name in signature.positional if name not in signature.optional]
            values: list[Value] = [Tree(Level.ABSTRACT)] * row.tracers
            own = given(*values, *[MAYBE_TRACED] * (len(required) - row.tracers))
            own.is_open = True
            evaluator.call(call, function, own, inner, Role.CALLED)
    if array_calls.is_array_function(callee.name):
        return array_calls.of_jax(evaluator, call, callee, arguments, context)
    return None
