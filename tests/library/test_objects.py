"""The table of the libraries' classes and objects, against the installed libraries."""

import argparse
import dataclasses
import pkgutil
import typing

import chex
import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import optax
import pytest
from flax import nnx, struct
from flax.training.train_state import TrainState

from flake8_jax.library import names, objects
from flake8_jax.library.objects import Hashing

KEY = jax.random.key(0)


def resolve(name):
    return pkgutil.resolve_name(name.removesuffix("()"))


def hashing_of(make):
    try:
        first, second = make(), make()
        return (
            Hashing.VALUE if hash(first) == hash(second) and first == second else Hashing.IDENTITY
        )
    except TypeError:
        return Hashing.UNHASHABLE


def subclass(base):
    return type(base)("Sample", (base,), {"__annotations__": {"size": int}})


class Pair(typing.NamedTuple):
    size: int


def haiku_module():
    made = []
    hk.transform(lambda: made.append(hk.Module(name="m"))).init(KEY)
    return made[0]


RECORD, MODULE, LINEN = map(subclass, (struct.PyTreeNode, eqx.Module, nn.Module))
OPTIMIZER = optax.sgd(0.1)
INSTANCES = {
    "typing.NamedTuple": lambda: Pair(1),
    "flax.struct.PyTreeNode": lambda: RECORD(1),
    "flax.training.train_state.TrainState": lambda: TrainState(0, len, (), OPTIMIZER, ()),
    "equinox.Module": lambda: MODULE(1),
    "flax.linen.Module": lambda: LINEN(1),
    "flax.nnx.Module": nnx.Module,
    "haiku.Module": haiku_module,
}


def test_every_library_base_class_is_tried():
    assert {name for name in objects.BASES if names.is_jax(name)} <= INSTANCES.keys()


@pytest.mark.parametrize("name", sorted(INSTANCES))
def test_base_class_hashes_and_flattens_as_its_row_says(name):
    row, instance = objects.BASES[name], INSTANCES[name]()
    assert hashing_of(INSTANCES[name]) is row.hashing
    assert (not any(leaf is instance for leaf in jax.tree.leaves(instance))) == row.pytree


@pytest.mark.parametrize(
    ("decorator", "hashing"),
    [
        (dataclasses.dataclass, Hashing.UNHASHABLE),
        (chex.dataclass, Hashing.UNHASHABLE),
        (struct.dataclass, Hashing.VALUE),
    ],
)
def test_dataclass_decorator(decorator, hashing):
    cls = decorator(subclass(object))
    (row,) = (row for name, row in objects.DATACLASSES.items() if resolve(name) is decorator)
    assert hashing_of(lambda: cls(size=1)) is hashing
    assert row.frozen == (hashing is Hashing.VALUE)
    assert (jax.tree.leaves(cls(size=1)) == [1]) == row.pytree


@pytest.mark.parametrize("name", sorted(objects.RESULT_HASHING))
def test_result_hashes_as_its_row_says(name):
    if name.endswith(".parse_args"):
        assert hashing_of(lambda: argparse.ArgumentParser().parse_args([])) is Hashing.UNHASHABLE
        return
    special = {
        "builtins.map": (len, []),
        "optax.chain": (OPTIMIZER,),
        "builtins.filter": (len, []),
        "optax.join_schedules": ([len], []),
        "optax.warmup_cosine_decay_schedule": (0.0, 1.0, 1, 5),
    }
    function = resolve(name)
    for arguments in (
        [special[name]]
        if name in special
        else [(), (0.1,), (0.1, 2), (0.1, 1, 2), (0.1, 1, 2, 3), (len,)]
    ):
        try:
            function(*arguments)
        except (TypeError, AttributeError):
            continue
        assert hashing_of(lambda a=arguments: function(*a)) is objects.RESULT_HASHING[name]
        return
    pytest.fail("no way to call it")


@pytest.mark.parametrize("name", sorted(objects.OPTIMIZERS - objects.STATELESS_OPTIMIZERS))
def test_optimizer_state_holds_an_array(name):
    assert jax.tree.leaves(resolve(name)(0.1).init(jnp.ones(2)))


@pytest.mark.parametrize("name", sorted(objects.EXAMPLE_OPTIMIZERS))
def test_example_optimizer_is_three_functions(name):
    start, _, read = resolve(name)(*[0.1] * (1 + name.endswith((".momentum", "nesterov"))))
    assert jax.tree.leaves(start(jnp.ones(2))) and read(start(jnp.ones(2))).shape == (2,)


def test_fields_of_a_train_state():
    fields = {
        each.name: each.metadata.get("pytree_node", True) for each in dataclasses.fields(TrainState)
    }
    assert {name for name in fields if fields[name]} == objects.TRACED_FIELDS
    assert {name for name in fields if not fields[name]} == objects.STATIC_FIELDS
