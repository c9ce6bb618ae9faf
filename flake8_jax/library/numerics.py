"""Array functions as mathematics, and the functions whose only effect is their result."""

from flake8_jax.library.names import words

# A function of one of these is known by its last name, after SYNONYMS.
MATH_MODULES = words("""
    jax.numpy jax.numpy.linalg jax.lax jax.nn jax.scipy.special flax.linen flax.nnx
    flax.linen.activation
""")
SYNONYMS = {
    "jax.lax.div": "divide",
    "jax.lax.eq": "equal",
    "jax.lax.ge": "greater_equal",
    "jax.lax.gt": "greater",
    "jax.lax.integer_pow": "power",
    "jax.lax.le": "less_equal",
    "jax.lax.logistic": "sigmoid",
    "jax.lax.lt": "less",
    "jax.lax.max": "maximum",
    "jax.lax.min": "minimum",
    "jax.lax.mul": "multiply",
    "jax.lax.ne": "not_equal",
    "jax.lax.neg": "negative",
    "jax.lax.pow": "power",
    "jax.lax.select": "where",
    "jax.lax.sub": "subtract",
    "jax.numpy.absolute": "abs",
    "jax.numpy.acos": "arccos",
    "jax.numpy.amax": "max",
    "jax.numpy.amin": "min",
    "jax.numpy.asin": "arcsin",
    "jax.numpy.fabs": "abs",
    "jax.numpy.float_power": "power",
    "jax.numpy.linalg.vector_norm": "norm",
    "jax.numpy.pow": "power",
    "jax.numpy.true_divide": "divide",
    "jax.lax.acos": "arccos",
    "jax.lax.asin": "arcsin",
    "jax.scipy.special.expit": "sigmoid",
    "builtins.abs": "abs",
}
# They keep every element of their first operand, in order.
RESHAPING = words("array asarray astype expand_dims flatten ravel reshape squeeze")
# They keep each element of their first operand as it is, and only move or drop some.
REARRANGING = RESHAPING | words("moveaxis stop_gradient swapaxes take take_along_axis transpose")
# One of these in an exponent is taken for a bound that the author has put on it.
BOUNDING = words("""
    abs clamp clip cos log log1p log_sigmoid log_softmax logsumexp max maximum min minimum relu sign
    signbit sigmoid sin softmax softplus tanh where
""")
MATRIX_PRODUCTS = words("dot einsum matmul tensordot")
COMPLEX_MAKERS = words("complex complex64 complex128 conj conjugate fft fft2 fftn ifft rfft")
SELECTIONS = words("jax.numpy.where jax.lax.select")
LOGARITHMS = words("log log2 log10")

# The position and name of the parameter that takes logits.
LOGITS: dict[str, tuple[int | None, str]] = {
    "jax.random.categorical": (1, "logits"),
    **{
        f"{module}.{name}": (0, "logits")
        for module in ("optax", "optax.losses")
        for name in words("""
            softmax_cross_entropy softmax_cross_entropy_with_integer_labels
            safe_softmax_cross_entropy sigmoid_binary_cross_entropy sigmoid_focal_loss
        """)
    },
    **dict.fromkeys(
        words(
            "Bernoulli Binomial Categorical Geometric Multinomial RelaxedBernoulli",
            "numpyro.distributions.",
        ),
        (None, "logits"),
    ),
    **dict.fromkeys(
        words(
            "BernoulliLogits BinomialLogits CategoricalLogits GeometricLogits MultinomialLogits",
            "numpyro.distributions.",
        ),
        (0, "logits"),
    ),
}

ERROR_CHECKS = words("error_if branched_error_if", "equinox.")
# Each returns a new value for the parameter at this position, with this name.
UPDATING: dict[str, tuple[int, str]] = {
    "dataclasses.replace": (0, "obj"),
    "optax.apply_updates": (0, "params"),
    "equinox.apply_updates": (0, "model"),
    "equinox.tree_at": (1, "pytree"),
    "equinox.nn.inference_mode": (0, "pytree"),
    **dict.fromkeys(ERROR_CHECKS, (0, "x")),
    "jax.device_put": (0, "x"),
    "jax.reshard": (0, "xs"),
    "jax.sharding.reshard": (0, "xs"),
    "flax.nnx.view": (0, "node"),
    **dict.fromkeys(
        words("stop_gradient with_sharding_constraint pmean psum pmax pmin ppermute", "jax.lax."),
        (0, "x"),
    ),
    "jax.random.fold_in": (0, "key"),
    "jax.numpy.clip": (0, "arr"),
    "jax.numpy.append": (0, "arr"),
}
WHERE = "jax.numpy.where"
PURE_CALLBACK = "jax.pure_callback"
# Their result is their only effect too, but it is no new value for one parameter.
PRODUCING = words("jax.random.split jax.lax.all_gather jax.lax.all_to_all jax.lax.psum_scatter") | {
    WHERE,
    PURE_CALLBACK,
}
UPDATING_METHODS = words("replace _replace apply_gradients")

# NumPy's namesake of each takes the same arguments, and works on Python numbers under jit.
SIZE_FUNCTIONS = words("""
    abs arange argsort array asarray ceil concatenate cumprod cumsum diff floor floor_divide int32
    int64 linspace log log10 log2 max maximum min minimum mod power prod rint round sort sqrt sum
""")
# And for one number, so does that of `math`.
MATH_FUNCTIONS = words("ceil floor log log10 log2 sqrt")
