"""JAX110: JAX compares the static fields of two pytrees with `==`."""

import pytest
from real_jax import codes, count_compiles, program, run

IMPORTS = "import dataclasses\nimport equinox as eqx\nfrom flax import struct"
CLASSES = {
    "flax": "@struct.dataclass\nclass Room:\n"
    "    walls: jax.Array = struct.field(pytree_node={leaf})",
    "equinox": "class Room(eqx.Module):\n    walls: jax.Array = eqx.field(static={static})",
    "dataclass": "@jax.tree_util.register_dataclass\n@dataclasses.dataclass\nclass Room:\n"
    "    walls: jax.Array = dataclasses.field(metadata=dict(static={static}))",
}
LEAK = "def leak(room): return jnp.sum(jnp.asarray(room.walls))\nleak = jax.jit(leak)"


def version(kind, use, *, is_static=True):
    return program(IMPORTS, CLASSES[kind].format(static=is_static, leaf=not is_static), LEAK, use)


@pytest.mark.filterwarnings("ignore:A JAX array is being set as static")
@pytest.mark.parametrize("kind", CLASSES)
def test_the_second_instance_raises(kind):
    use = "leak(Room(jnp.ones(2)))\nresult = leak(Room(jnp.zeros(2)))"
    bad, good = version(kind, use), version(kind, use, is_static=False)
    with pytest.raises(ValueError, match=r"equality|__eq__"):
        run(bad)
    assert run(good).result == 0
    assert (codes(bad), codes(good)) == (["JAX110"], [])


def test_a_carry_with_another_array_raises():
    text = version("flax", "lax.fori_loop(0, 2, lambda *_: Room(np.ones(2)), Room(np.ones(2)))")
    with pytest.raises(ValueError, match="equality"):
        run(text)
    assert codes(text) == ["JAX110"]


def test_a_scalar_array_compiles_for_each_value():
    use = "for level in range(3):\n    leak(Room(jnp.ones(()) * level))"
    bad, good = version("flax", use), version("flax", use, is_static=False)
    assert (count_compiles(bad, "leak"), count_compiles(good, "leak")) == (3, 1)
    assert (codes(bad), codes(good)) == (["JAX110"], [])


@pytest.mark.parametrize("walls", ["shared", "[1, 1]", "(1, 1)"])
def test_a_shared_array_and_a_list_work(walls):
    text = version(
        "flax", f"shared = np.ones(2)\nleak(Room({walls}))\nresult = leak(Room({walls}))"
    )
    assert run(text).result == 2
    assert codes(text) == []
