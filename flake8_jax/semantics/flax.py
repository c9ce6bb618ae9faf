"""Flax: running a linen module, train states, and nnx's objects."""

from dataclasses import replace

from flake8_jax.library import objects
from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import join_all
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Const,
    Container,
    DType,
    Either,
    External,
    Function,
    Instance,
    Method,
    Tree,
    Value,
    level_of,
    made_of,
)
from flake8_jax.semantics import operators, tracers, trees
from flake8_jax.semantics.registry import handles

_LINEN_OPTIONS = ("rngs", "method", "mutable", "capture_intermediates")


def run_linen(
    evaluator: Evaluator,
    call: Call,
    module: Instance,
    entry: str,
    arguments: Arguments,
    context: Context,
) -> Value:
    """`module.apply(variables, ...)` and `module.init(key, ...)` run a method of the module."""
    chosen = arguments.keywords.get("method", Argument(Const("__call__"))).value
    keywords = {k: v for k, v in arguments.keywords.items() if k not in _LINEN_OPTIONS}
    rest = Arguments(arguments.positional[1:], keywords, arguments.is_open)
    if chosen == NONE:
        chosen = Const("__call__")
    if type(chosen) is Const:
        chosen = evaluator.attribute(module, str(chosen.value))
    elif type(chosen) is Method:
        chosen = replace(chosen, receiver=module)
    elif type(chosen) is Function:
        rest = rest.after(Argument(module))
    inner = tracers.with_parameters(context, arguments.value(0, "variables"))
    result = evaluator.call(call, chosen, rest, inner)
    if entry != "apply":
        return UNKNOWN
    if "mutable" not in arguments.keywords or arguments.value(None, "mutable") == Const(False):
        return result
    is_pair = type(arguments.value(None, "mutable")) in (Container, Const)
    return Container("tuple", (result, UNKNOWN)) if is_pair else UNKNOWN


def _state_fields(arguments: Arguments, context: Context) -> dict[str, Value]:
    level = operators.computed([], context).level
    stated = {name: each.value for name, each in arguments.keywords.items()}
    return {"step": UNKNOWN, "opt_state": Tree(level), **stated}


@handles(f"{objects.TRAIN_STATE}.create")
def _create(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    fields = tuple(_state_fields(arguments, context).items())
    return External(objects.TRAIN_STATE_MADE, (), call.birth, fields)


def create_state(
    evaluator: Evaluator, call: Call, cls: Class, arguments: Arguments, context: Context
) -> Value:
    """`create` of a subclass of TrainState."""
    fields = _state_fields(arguments, context)
    return trees.with_fields(evaluator, call, Instance(cls.generic), fields, context)


def next_state(
    evaluator: Evaluator, call: Call, state: Value, arguments: Arguments, context: Context
) -> Value:
    """`apply_gradients`, whose other keywords replace fields."""
    level = operators.computed(arguments.values(), context).level
    optimizer = evaluator.attribute(state, "tx")
    if type(optimizer) is External or type(optimizer) is Instance:
        update = evaluator.attribute(optimizer, "update")
        evaluator.call(call.aside(), update, given(*[Tree(level)] * 3), context)
    step = Array(level, dtype=DType("int")) if level else UNKNOWN
    changes = {name: each.value for name, each in arguments.keywords.items() if name != "grads"}
    changes |= {"step": step, "params": Tree(level), "opt_state": Tree(level)}
    return trees.with_fields(evaluator, call, state, changes, context)


@handles(f"{objects.TRAIN_STATE_MADE}.apply_gradients", f"{objects.TRAIN_STATE_MADE}.replace")
def _state_method(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    state = External(objects.TRAIN_STATE_MADE, fields=callee.fields)
    method = trees.replaced if callee.name.endswith("replace") else next_state
    return method(evaluator, call, state, arguments, context)


@handles(objects.NNX_OPTIMIZERS)
def _optimizer(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    fields = (("model", arguments.value(0, "model")), ("tx", arguments.value(1, "tx")))
    return External(f"{callee.name}()", (), call.birth, fields)


@handles("flax.jax_utils.replicate", "flax.jax_utils.unreplicate")
def _replicate(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    tree = arguments.value(0, "tree")
    return tracers.returned(tree, level_of(tree))


@handles("flax.nnx.split", "flax.nnx.graphdef")
def _split(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    graph = External(objects.GRAPH, (arguments.value(0),))
    if callee.name.endswith("graphdef"):
        return graph
    states = [made_of(arguments.value(0))] * max(len(arguments.positional) - 1, 1)
    return UNKNOWN if arguments.is_open else Container("tuple", (graph, *states))


@handles("flax.nnx.merge", "flax.nnx.clone")
def _merge(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    def copied(module: Value) -> Value:
        if type(module) is Container and module.items:
            return replace(module, items=tuple(map(copied, module.items)))
        if type(module) is Either:
            return join_all([copied(each) for each in module.options])
        if type(module) is Instance:
            made = evaluator.copy_of(module, {}, context.depth)
            return replace(module, object=made, birth=call.birth)
        if type(module) is External and module.fields:
            fields = tuple([(name, copied(each)) for name, each in module.fields])
            return replace(module, fields=fields, birth=call.birth)
        return module if type(module) is External else UNKNOWN

    first = arguments.value(0)
    module = first if callee.name.endswith("clone") else trees.described_by(first)
    result = copied(module or UNKNOWN)
    return None if result is UNKNOWN else result
