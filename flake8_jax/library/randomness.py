"""What makes random keys, what consumes them, and randomness that JAX cannot trace."""

from flake8_jax.library.names import words
from flake8_jax.library.samplers import SOURCES

SPLIT = "jax.random.split"
FOLD_IN = "jax.random.fold_in"
SEEDERS = words("key PRNGKey", "jax.random.")
KEY_MAKERS = (
    SEEDERS
    | words("fold_in clone wrap_key_data split", "jax.random.")
    | {"haiku.next_rng_key", "numpyro.prng_key"}
)
SAMPLERS = frozenset(n for n in SOURCES if n.startswith("jax.random.") and "(" not in n)
# `getattr(jax.random, name)`: whichever it is, it takes a key first.
ANY_SAMPLER = "jax.random.<sampler>"
CHOICE = "jax.random.choice"
# One key on two arrays of one length picks the same rows of both, which is often the point.
SHUFFLES = words("choice permutation", "jax.random.")
# Drawn once for a whole array, these decide a flip, a crop or a batch.
DECISIONS = words("bernoulli randint uniform", "jax.random.")
# From this release on, `fold_in(key, i)` is `split(key, n)[i]`.
FOLD_IS_SPLIT_SINCE = (0, 5)

# Written as `factory()` for what calling `factory` returns.
INITIALIZERS = frozenset(name for name in SOURCES if name.endswith("()"))
DISTRIBUTIONS = words(
    "Normal Uniform Bernoulli Beta Categorical Dirichlet Exponential Gamma MultivariateNormal",
    "numpyro.distributions.",
)
KEYED_LAYERS = frozenset(name for name in SOURCES if name.startswith("equinox."))

# Where each consumer takes its key: a position, if it has one, and a keyword.
KEY_CONSUMERS: dict[str, tuple[int | None, str]] = {
    **dict.fromkeys(SAMPLERS | INITIALIZERS | {SPLIT, ANY_SAMPLER}, (0, "key")),
    **{f"{name}().sample": (0, "key") for name in DISTRIBUTIONS},
    **dict.fromkeys(KEYED_LAYERS, (None, "key")),
    "numpyro.handlers.seed": (1, "rng_seed"),
}
KEY_TAKERS = frozenset({*KEY_CONSUMERS, FOLD_IN})
# A flax call with one of these draws nothing from its `rngs`.
NO_DROPOUT = {"train": False, "training": False, "is_training": False, "deterministic": True}
# flax hashes each parameter's path into the key that these are given.
INIT_METHODS = words("init init_with_output lazy_init")
# The `init` of its buffers takes an example item, for its shapes.
BUFFER_LIBRARY = "flashbax."

NNX_RNGS = "flax.nnx.Rngs"

# A key that goes to an unknown library counts as drawn from. So it does in these, whose other
# functions are known; and not in these, which only store or show it.
MAY_DRAW = tuple(f"{name}." for name in words("equinox flax haiku numpyro optax"))
NEVER_DRAW = tuple(
    f"{name}."
    for name in words("""
        jax numpy builtins scipy pandas torch matplotlib absl wandb orbax pickle tqdm rich pytest
        flax.core flax.jax_utils flax.serialization flax.traverse_util flax.training
        equinox.tree_at equinox.error_if equinox.is_array equinox.Partial equinox.filter_eval_shape
    """)
)
# Methods of records, containers and Flax's modules that draw nothing from a key.
KEEPING_METHODS = words("""
    replace _replace create append extend get pop reshape lower tabulate initialize_carry
""")
# They return the keys that they are given.
SAME_KEYS = words("""
    builtins.list builtins.tuple jax.device_put jax.lax.stop_gradient jax.numpy.array
    jax.numpy.asarray
""")
# They deal out an array of keys in a way that is not followed, so each counts as drawn from.
DEALING = words(
    "builtins.iter jax.tree_util.tree_unflatten jax.tree.unflatten jax.tree.map"
) | words("reshape stack", "jax.numpy.")
# They give every device a copy.
REPLICATING = words("flax.jax_utils.replicate jax.device_put_replicated")
# They give every device the same result.
POOLING = words("all_gather pmax pmean pmin psum", "jax.lax.")
COUNTING = words("builtins.range jax.numpy.arange numpy.arange tqdm.trange")
SELECTIONS = words("jax.numpy.where jax.lax.select jax.lax.cond")
# Their later arguments say which items of the first to take.
REARRANGING = words("roll take take_along_axis", "jax.numpy.") | words(
    "dynamic_slice dynamic_slice_in_dim dynamic_index_in_dim", "jax.lax."
)

_NUMPY_DRAWS = words("""
    rand randn randint random random_sample normal uniform choice permutation shuffle binomial
    poisson beta gamma exponential standard_normal multivariate_normal integers laplace dirichlet
""")
NUMPY_GENERATORS = words("numpy.random.default_rng numpy.random.RandomState random.Random")
HOST_DRAWS = frozenset(f"numpy.random.{name}" for name in _NUMPY_DRAWS - {"integers"}) | words(
    "random randint randrange uniform choice choices sample shuffle gauss normalvariate", "random."
)
GENERATOR_DRAWS = frozenset(f"{g}().{draw}" for g in NUMPY_GENERATORS for draw in _NUMPY_DRAWS)
HOST_SEEDERS = words("numpy.random.seed random.seed")
