"""Equinox's functions that hand back a module."""

from dataclasses import replace

from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import UNKNOWN, Container, External, Instance, Tree, Value, level_of
from flake8_jax.semantics.registry import handles


def _alike(module: Value) -> Value:
    """A module of the same class, with leaves that are not known."""
    if type(module) is Instance and module.cls.is_pytree:
        return replace(module, object=module.cls.generic, birth=None)
    return module if type(module) is Tree else UNKNOWN


@handles("equinox.tree_at")
def _tree_at(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return _alike(arguments.value(1, "pytree"))


@handles("equinox.nn.inference_mode", "equinox.tree_inference")
def _inference_mode(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return _alike(arguments.value(0, "pytree"))


@handles("equinox.partition")
def _partition(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    module = arguments.value(0, "pytree")
    return Container("tuple", (Tree(level_of(module)), External(f"{callee.name}()", (module,))))


@handles("equinox.combine")
def _combine(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """The half that `partition` left static shows the class, and the other how it is traced."""
    halves = arguments.values()
    statics = [h for h in halves if type(h) is External and h.name == "equinox.partition()"]
    leaves = [half for half in halves if type(half) is Tree]
    module = statics[0].arguments[0] if statics else UNKNOWN
    if type(module) is not Instance or not leaves:
        return UNKNOWN
    return Instance(module.object, None, leaves[0].level or None, leaves[0].active, filtered=True)
