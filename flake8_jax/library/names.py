"""Which libraries the tables describe, and their other spellings."""

import re

JAX_LIBRARIES = frozenset({"jax", "flax", "equinox", "optax", "haiku", "chex", "numpyro"})
# These are never read from disk: the tables stand for them.
KNOWN_LIBRARIES = JAX_LIBRARIES | {"numpy", "pytest", "attr", "attrs", "tqdm"}
TABLED_MODULES = KNOWN_LIBRARIES | {
    "flax.linen",
    "flax.nnx",
    "flax.struct",
    "flax.training",
    "flax.training.train_state",
    "equinox.nn",
    "numpyro.distributions",
    "numpyro.contrib.control_flow",
}
MENTIONS_JAX = re.compile(
    rf"(?:import|from|importorskip)\b[^\n]*?\b(?:{'|'.join(sorted(JAX_LIBRARIES))})\b"
)

ALIASES = {
    "jax._src.api": "jax",
    "jax._src.random": "jax.random",
    "jax.experimental.pjit.pjit": "jax.jit",
    "jax._src.pjit.pjit": "jax.jit",
    "jax.remat": "jax.checkpoint",
    "jax.ad_checkpoint.checkpoint": "jax.checkpoint",
    "jax.jacobian": "jax.jacrev",
    "jax.nn.identity": "jax.numpy.asarray",
    "jax.tree_map": "jax.tree.map",
    "jax.tree_util.tree_map": "jax.tree.map",
    "jax.tree_util.tree_map_with_path": "jax.tree.map_with_path",
    "jax.tree_util.tree_reduce": "jax.tree.reduce",
    "jax.tree_util.tree_flatten": "jax.tree.flatten",
    "jax.tree_util.tree_unflatten": "jax.tree.unflatten",
    "jax.tree_util.tree_structure": "jax.tree.structure",
    "jax.tree_util.tree_leaves": "jax.tree.leaves",
    "jax.experimental.shard_map.shard_map": "jax.shard_map",
    "flax.experimental.nnx": "flax.nnx",
    "flax.linen.checkpoint": "flax.linen.remat",
    "flax.linen.initializers": "jax.nn.initializers",
    "flax.nnx.initializers": "jax.nn.initializers",
    "jax.tree_multimap": "jax.tree.map",
    "jax.tree_leaves": "jax.tree.leaves",
    "jax.experimental.optimizers": "jax.example_libraries.optimizers",
    "abc.abstractproperty": "builtins.property",
    "typing_extensions": "typing",
    "attrs": "attr",
}


def words(text: str, prefix: str = "") -> frozenset[str]:
    """A table written as running text."""
    return frozenset(prefix + word for word in text.split())


def last_part(name: str) -> str:
    return name.rpartition(".")[2]


def is_jax(name: str) -> bool:
    return name.partition(".")[0] in JAX_LIBRARIES
