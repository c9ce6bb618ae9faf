"""Equinox's functions that hand back a module."""

from flake8_jax.library.objects import STATIC_HALF
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    Container,
    Either,
    External,
    Instance,
    Level,
    Tree,
    Value,
    is_active,
    level_of,
    made_of,
)
from flake8_jax.semantics import trees
from flake8_jax.semantics.registry import handles

# Where each takes the module whose class it keeps.
_KEEPING_THE_CLASS = {
    "equinox.tree_at": (1, "pytree"),
    "equinox.tree_deserialise_leaves": (1, "like"),
    "equinox.nn.inference_mode": (0, "pytree"),
    "equinox.tree_inference": (0, "pytree"),
}


def is_equinox(value: Value) -> bool:
    """Whether this is a module of Equinox."""
    if type(value) is Instance:
        return value.cls.inherits("equinox.Module")
    return type(value) is External and value.name.startswith("equinox.nn.")


@handles(_KEEPING_THE_CLASS)
def _changed(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return trees.alike(evaluator, arguments.value(*_KEEPING_THE_CLASS[callee.name]))


@handles("equinox.partition")
def _partition(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    module = arguments.value(0, "pytree")
    return Container("tuple", (Tree(level_of(module)), External(STATIC_HALF, (module,))))


@handles("equinox.combine")
def _combine(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """The half that `partition` left static shows the class, and the other how it is traced."""
    halves = arguments.values()
    leaves = Tree(max(map(level_of, halves), default=Level.CONCRETE), any(map(is_active, halves)))
    modules = [trees.described_by(half) or half for half in halves]
    known = [module for module in modules if isinstance(module, Instance | Either | External)]
    return trees.refilled(known[0], leaves) if known else made_of(*halves)
