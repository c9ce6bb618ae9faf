"""Optimizers: optax's, and those of jax.example_libraries."""

from flake8_jax.library import objects
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import MAYBE_TRACED, Callable, Container, External, Tree, Value
from flake8_jax.semantics import operators
from flake8_jax.semantics.registry import handles

_EXAMPLE = "jax.example_libraries.optimizers.Optimizer()"


@handles(objects.OPTIMIZERS)
def _optimizer(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """It keeps the user's schedules and transformations, which its update calls."""
    first = arguments.get(0, "learning_rate")
    found: list[Value] = [first.value] if first and isinstance(first.value, Callable) else []
    for value in arguments.values():
        if type(value) is External and value.name.removesuffix("()") in objects.OPTIMIZERS:
            found += value.arguments
        elif type(value) is External and value.name == f"{objects.CUSTOM_OPTIMIZER}()":
            found.append(value)
    return External(f"{callee.name}()", tuple(found), call.birth)


@handles(f"{name}().init" for name in objects.OPTIMIZERS)
def _init(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    has_leaves = callee.name.removesuffix("().init") not in objects.STATELESS_OPTIMIZERS
    return Tree(operators.computed([], context).level, has_leaves=has_leaves)


@handles(f"{name}().update" for name in objects.OPTIMIZERS)
def _update(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    count = operators.computed([], context)
    for kept in callee.arguments:
        if type(kept) is External:
            trees = given(Tree(count.level), MAYBE_TRACED, MAYBE_TRACED)
            evaluator.call(call, evaluator.attribute(kept, "update"), trees, context, Role.CALLED)
        else:
            evaluator.call(call, kept, given(count), context, Role.CALLED)
    has_leaves = callee.name.removesuffix("().update") not in objects.STATELESS_OPTIMIZERS
    return Container("tuple", (Tree(count.level), Tree(count.level, has_leaves=has_leaves)))


@handles(objects.CUSTOM_OPTIMIZER)
def _custom(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    fields = (("init", arguments.value(0, "init")), ("update", arguments.value(1, "update")))
    return External(f"{callee.name}()", (), call.birth, fields)


@handles(objects.EXAMPLE_OPTIMIZERS)
def _example_optimizer(*_: object) -> Value:
    names = ("init_fn", "update_fn", "params_fn")
    return Container("tuple", tuple([External(f"{_EXAMPLE}.{name}") for name in names]))


@handles(f"{_EXAMPLE}.init_fn", f"{_EXAMPLE}.update_fn", f"{_EXAMPLE}.params_fn")
def _example_state(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    result = operators.computed(arguments.values(), context)
    return Tree(result.level, result.active, has_leaves=not callee.name.endswith("params_fn"))
