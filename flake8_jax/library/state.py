"""How libraries keep state beside the arrays, and how that state meets a raw JAX transform."""

from flake8_jax.library.names import words
from flake8_jax.library.objects import STATIC_FIELDS

CLEAR_CACHES = "jax.clear_caches"
CACHE_CLEARING_METHODS = words("clear_cache _clear_cache")
# A jitted function has these, and a plain one does not.
JIT_METHODS = words("lower trace eval_shape _cache_size") | CACHE_CLEARING_METHODS
STATIC_OPTIONS = words("static_argnums static_argnames")
# Options of jit that mean the same when the function gains parameters.
NEUTRAL_OPTIONS = words("inline keep_unused donate_argnames backend device")
# A new train state keeps these of the old one.
LASTING_FIELDS = STATIC_FIELDS | {"graphdef"}
# Their results do not depend on the numbers in an array.
MEASURING = (
    words("shape ndim size result_type zeros_like ones_like empty_like", "jax.numpy.")
    | words("len isinstance hasattr type", "builtins.")
    | words("numpy.shape numpy.ndim jax.typeof jax.tree.structure jax.tree_util.tree_structure")
)
# The starts of the names of functions that only show or check their arguments.
REPORTING = tuple(
    words("builtins.print logging. absl.logging. loguru. warnings. jax.debug. chex.assert_")
)

# They take items out of a container.
EMPTYING_METHODS = words("pop remove clear")

# Each keyword of a `field`, or key of its metadata, with the value that makes the field static.
STATIC_MARKS = {"pytree_node": False, "static": True}
REGISTER_DATACLASS = "jax.tree_util.register_dataclass"
# JAX rebuilds their classes from the fields, and runs `__post_init__` on those.
REBUILT_BY_FIELD = words("flax.struct.dataclass flax.struct.PyTreeNode chex.dataclass") | {
    REGISTER_DATACLASS
}
SETTING_ATTRIBUTES = words("setattr object.__setattr__", "builtins.")
# Functions and methods of arrays that change nothing when they are applied a second time.
CONVERSIONS = words("""
    array asarray astype atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to copy flatten
    ravel reshape squeeze bool_ complex64 complex128 float16 float32 float64 int32 int64 uint32
""")
NUMPY_CONVERSIONS = words("array asarray", "numpy.")
# They rebuild a function's result, or an argument, with leaves that are not arrays.
SHAPES_OF_RESULT = words("jax.eval_shape equinox.filter_eval_shape")
LEAVES_TO_NONE = words("equinox.partition")
# Given an array, they may return that very object.
PASSING_THROUGH = words("jax.numpy.asarray numpy.asarray")

# They know nothing of the state that a library keeps.
RAW_TRANSFORMS = words("jit vmap pmap", "jax.")

NNX = "flax.nnx."
NNX_MODULE = "flax.nnx.Module"
NNX_STATE = "flax.nnx.State"  # a plain pytree
NNX_SEQUENTIAL = "flax.nnx.Sequential"
NNX_GRADIENTS = words("grad value_and_grad", NNX)
NNX_JIT_OPTIONS = STATIC_OPTIONS | words("donate_argnums donate_argnames inline")
# For a transform of JAX's or nnx's, the one of nnx's that takes its objects as arguments.
NNX_NAMESAKES = {
    **{name: name for name in words("jit vmap pmap grad value_and_grad remat shard_map")},
    **{name: name for name in words("scan fori_loop while_loop cond switch")},
    "map": "scan",
    "checkpoint": "remat",
}
NNX_RNGS = "flax.nnx.Rngs"
# Every other method of it draws a key.
NNX_RNGS_READS = words("items", ".")
# Their `update` method changes them in place.
NNX_UPDATED = words("Optimizer ModelAndOptimizer MultiMetric metrics.Average metrics.Accuracy", NNX)
# It changes its first argument.
NNX_UPDATE = "flax.nnx.update"
# Calling the layer changes it, unless this option is on.
NNX_TRAINING_LAYERS = {
    "flax.nnx.BatchNorm": "use_running_average",
    "flax.nnx.Dropout": "deterministic",
}
# They can turn that option on in every layer of a model.
NNX_MODE_METHODS = words("eval set_attributes view")
# After one of these, a Variable may hold a ref, which any transform can change.
NNX_REF_SWITCHES = words("var_defaults vars_as", NNX)

HAIKU_KEYS = words("next_rng_key next_rng_keys maybe_next_rng_key", "haiku.")
HAIKU_SET_STATE = "haiku.set_state"
HAIKU_PARAMETER = "haiku.get_parameter"
# The code under these is given its own keys, or is skipped while parameters are made.
HAIKU_WITH_RNG = "haiku.with_rng"
HAIKU_RUNNING_INIT = "haiku.running_init"
# Their first call creates parameters in the enclosing module.
PARAMETER_LAYERS = words("Dense Conv Embed LayerNorm", "flax.linen.") | words(
    "Linear Conv2D Embed nets.MLP", "haiku."
)
# Loops with a Haiku namesake that works in `init` too, and the parameters that both have.
HAIKU_LOOPS = {
    "scan": words("f init xs length reverse unroll"),
    "fori_loop": words("lower upper body_fun init_val"),
}

# Each positional argument is an operand, for which a tracer does as well as a number or an array.
OPERAND_FUNCTIONS = words(
    """
    abs add arctan2 clip cos divide dot exp log matmul maximum minimum multiply outer sin sqrt
    square subtract tanh
    """,
    "jax.numpy.",
)
