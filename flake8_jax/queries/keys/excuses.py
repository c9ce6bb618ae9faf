"""Guesses that a reuse is harmless, which leave it to strict mode.

Each gives the number of projects, out of 113, whose default findings change without it.
"""

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.nodes import Op, root_and_path
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import is_key, is_plain
from flake8_jax.queries.keys import passes
from flake8_jax.queries.keys.collisions import Collision
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Handover
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.source.outline import Outline


def initialises(collision: Collision) -> bool:
    """Whether one use is Flax's `init`, as for a target network or a second module: 8 projects."""
    usages = (collision.first.use.usage, collision.second.use.usage)
    return Usage.INIT in usages and collision.first.is_direct


def is_an_evaluation(use: KeyUse, loop: Loop) -> bool:
    """Whether a function gets a fixed key and what the loop is training: 3 projects."""
    if use.result is None or (use.usage is Usage.SAMPLE and not use.node.via):
        return False
    given = passes.sources_in(use.result.inputs, loop)
    carried = (each.value for each in given if each.op is Op.CARRY and each.loop is loop)
    return any(not is_key(value) and not is_plain(value) for value in carried)


def is_another_modules(given: Handover) -> bool:
    """Whether the key is a global of another module, and so not this file's to renew: 2."""
    variable = root_and_path(origins.resolve(given.consumer.key))[0].variable
    scope = variable and variable.scope
    return isinstance(scope, Outline) and scope is not given.step.frame.unit.module
