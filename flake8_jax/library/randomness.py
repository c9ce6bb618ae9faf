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
# One key on two arrays of one length picks the same rows of both, which is often the point.
PAIRING_SAMPLERS = words("choice permutation", "jax.random.")
INDEX_SAMPLERS = PAIRING_SAMPLERS | {"jax.random.randint"}
# Drawn once for a whole array, these decide a flip, an angle or a crop.
DECISION_SAMPLERS = words("bernoulli uniform", "jax.random.")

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
# A flax call with one of these draws nothing from its `rngs`.
NO_DROPOUT = {"train": False, "training": False, "is_training": False, "deterministic": True}
# flax hashes each parameter's path into the key that these are given.
INIT_METHODS = words("init init_with_output lazy_init")
HAIKU_KEYS = words("next_rng_key next_rng_keys maybe_next_rng_key", "haiku.")

# Outside the tables above, nothing in these packages draws from a key that it is given.
NEVER_DRAW = words("""
    jax chex numpy scipy pandas torch tensorflow matplotlib absl wandb orbax tqdm rich pytest
    flax.core flax.jax_utils flax.serialization flax.traverse_util flax.training.checkpoints
    flax.training.train_state equinox.tree_at equinox.error_if equinox.is_array
""")
# Nothing but its name says what a call does when its code cannot be found. Any word of the name
# counts, as in `save_checkpoint`.
PLOTTING_WORDS = words("plot imshow scatter hist hist2d jointplot kdeplot histplot")
SHOWING_WORDS = PLOTTING_WORDS | words("""
    print pprint log debug info warning warn error format repr str write save dump dumps show
    display
""")
KEEPING_WORDS = words("""
    replace create append appendleft extend insert add put set setdefault push store partial copy
    replicate unreplicate get pop index reshape
""")
EVALUATING_WORDS = words("eval evaluate evaluation validate validation")
RENDERING_WORDS = words("render visualize visualise plot")
# Not `reverse` or `decode`: a diffusion's or an autoencoder's way back needs noise of its own.
UNDOING_WORDS = words("inverse inv invert undo")
CHECKING_WORDS = words("is assert check validate tabulate")
COMPARISONS = words("allclose isclose array_equal array_equiv equal not_equal")
SELECTIONS = words("jax.numpy.where jax.lax.select")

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
