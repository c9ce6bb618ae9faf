"""What makes random keys, what consumes them, and randomness that JAX cannot trace."""

from flake8_jax.library.names import words

SPLIT = "jax.random.split"
FOLD_IN = "jax.random.fold_in"
KEY_MAKERS = words("key PRNGKey fold_in clone wrap_key_data split", "jax.random.") | {
    "haiku.next_rng_key",
    "numpyro.prng_key",
}
SAMPLERS = words(
    """
    ball bernoulli beta binomial bits categorical cauchy chisquare choice dirichlet
    double_sided_maxwell exponential f gamma generalized_normal geometric gumbel laplace loggamma
    logistic lognormal maxwell multinomial multivariate_normal normal orthogonal pareto permutation
    poisson rademacher randint rayleigh t triangular truncated_normal uniform wald weibull_min
    """,
    "jax.random.",
)
# `getattr(jax.random, name)`: whichever it is, it takes a key first.
ANY_SAMPLER = "jax.random.<sampler>"
# One key on two arrays of one length picks the same rows of both, which is often the point.
PAIRING_SAMPLERS = words("choice permutation", "jax.random.")

# Written as `factory()` for what calling `factory` returns.
INITIALIZERS = frozenset(
    f"jax.nn.initializers.{name}()"
    for name in words("""
        normal uniform truncated_normal orthogonal variance_scaling glorot_normal glorot_uniform
        xavier_normal xavier_uniform he_normal he_uniform kaiming_normal kaiming_uniform
        lecun_normal lecun_uniform
    """)
)
DISTRIBUTIONS = words(
    "Normal Uniform Bernoulli Beta Categorical Dirichlet Exponential Gamma MultivariateNormal",
    "numpyro.distributions.",
)
KEYED_LAYERS = words(
    "Linear MLP Conv1d Conv2d Conv3d Embedding GRUCell LSTMCell MultiheadAttention", "equinox.nn."
)

# Where each consumer takes its key: a position, if it has one, and a keyword.
KEY_CONSUMERS: dict[str, tuple[int | None, str]] = {
    **dict.fromkeys(SAMPLERS | INITIALIZERS | {SPLIT, ANY_SAMPLER}, (0, "key")),
    **{f"{name}().sample": (0, "key") for name in DISTRIBUTIONS},
    **dict.fromkeys(KEYED_LAYERS, (None, "key")),
}
# A flax call with one of these draws nothing from its `rngs`.
NO_DROPOUT = {"train": False, "training": False, "is_training": False, "deterministic": True}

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
