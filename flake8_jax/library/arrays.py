"""What JAX and NumPy functions do with arrays and tracers."""

from flake8_jax.library.names import words

ARRAY_TYPES = words("jax.Array jax.numpy.ndarray chex.Array chex.ArrayDevice jaxtyping.Array")
KEY_TYPES = words("chex.PRNGKey jaxtyping.PRNGKeyArray jax.random.KeyArray jax.random.PRNGKey")
ARRAY_MODULES = words("""
    jax.numpy jax.numpy.linalg jax.numpy.fft jax.lax jax.lax.linalg jax.nn jax.random jax.image
    jax.ops jax.scipy.linalg jax.scipy.special jax.scipy.signal jax.scipy.ndimage jax.scipy.fft
    optax.losses jax.scipy.stats.norm jax.scipy.stats.multivariate_normal
""")
PROGRAM_ID = "jax.experimental.pallas.program_id"
# Activations that flax re-exports.
ACTIVATIONS = words("relu gelu silu swish sigmoid softmax log_softmax softplus tanh elu leaky_relu")
# Calling an instance of one of these, written `Layer()`, returns an array.
LAYERS = frozenset(
    f"{name}()"
    for name in words("Dense Conv Embed LayerNorm", "flax.linen.")
    | words("Linear Conv Embed LayerNorm", "flax.nnx.")
    | words("Linear MLP Conv2d Embedding LayerNorm", "equinox.nn.")
    | words("Linear Conv2D Embed LayerNorm nets.MLP", "haiku.")
)
LOSSES = words(
    """
    softmax_cross_entropy softmax_cross_entropy_with_integer_labels sigmoid_binary_cross_entropy
    l2_loss squared_error huber_loss global_norm
    """,
    "optax.",
)

# They return an array of the library that their first argument is of.
EINOPS = words("rearrange reduce repeat einsum", "einops.")
# Their classes are layers, and their other functions work on arrays.
LAYER_MODULES = words("flax.linen flax.nnx equinox.nn haiku haiku.nets")

# Functions of ARRAY_MODULES that do not return an array.
NOT_ARRAYS = (
    words(
        """
        array_repr array_str broadcast_shapes can_cast dtype einsum_path finfo frompyfunc
        get_printoptions iinfo iscomplexobj isdtype isrealobj isscalar issubdtype iterable load ndim
        object_ printoptions promote_types result_type save savez set_printoptions shape size ufunc
        vectorize
        """,
        "jax.numpy.",
    )
    | words(
        """
        axis_size broadcast_shapes composite conv_dimension_numbers conv_general_permutations
        conv_general_shape_tuple conv_shape_tuple conv_transpose_shape_tuple custom_linear_solve
        custom_root create_token after_all psend dtype padtype_to_pads platform_dependent
        reduce_window_shape_tuple
        """,
        "jax.lax.",
    )
    | words("jax.random.key_impl jax.random.key_dtype jax.scipy.special.bernoulli")
    | {"optax.losses.make_fenchel_young_loss"}
)
SEVERAL_ARRAYS = words("""
    array_split broadcast_arrays diag_indices divmod dsplit eig eigh frexp histogram histogram2d
    histogramdd hsplit ix_ lstsq meshgrid minmax modf nonzero qr slogdet split top_k tril_indices
    triu_indices triu_indices_from tril_indices_from diag_indices_from mask_indices
    unravel_index unstack vsplit cho_factor lu lu_factor sort_key_val
    approx_max_k approx_min_k rng_bit_generator qdwh expm_frechet schur tridiagonal polydiv
    polar rsf2csf lpmn csd istft stft welch sici fresnel eigh_tridiagonal qr_multiply
""")
ONE_OR_SEVERAL_ARRAYS = words(
    "svd unique gradient average polyfit reduce indices pbroadcast hessenberg reduce_window precv"
)
# This parameter, by position and name, changes how many arrays they return.
RESULT_SWITCHES = {
    "eigh": (3, "eigvals_only"),
    "expm_frechet": (None, "compute_expm"),
    "logsumexp": (4, "return_sign"),
    "linspace": (4, "retstep"),
    "intersect1d": (3, "return_indices"),
    "dot_product_attention": (None, "return_residual"),
}
# They return their first argument's structure, and leave Python numbers alone.
PYTREE_PRESERVING = words(
    "psum pmean pmax pmin stop_gradient with_sharding_constraint optimization_barrier", "jax.lax."
) | {
    "jax.block_until_ready",
    "optax.apply_updates",
    "equinox.apply_updates",
    "equinox.filter_shard",
}
COLLECTIVES = words(
    "all_gather all_to_all ppermute pshuffle pswapaxes psum_scatter pvary pcast",
    "jax.lax.",
)
# Where `dtype` may be given by position.
DTYPE_POSITIONS = {
    **dict.fromkeys(words("array asarray astype zeros ones empty identity hstack vstack"), 1),
    **dict.fromkeys(words("zeros_like ones_like empty_like"), 1),
    **dict.fromkeys(words("full full_like normal uniform sum prod cumsum mean std var"), 2),
    **dict.fromkeys(words("arange eye"), 3),
    "randint": 4,
    "linspace": 5,
}
# Where `shape` is, for a function that makes an array of that shape.
SHAPE_POSITIONS = {
    **dict.fromkeys(words("zeros ones empty full"), 0),
    **dict.fromkeys(words("normal uniform gumbel randint reshape broadcast_to"), 1),
}

METADATA = words("sharding aval device devices is_deleted committed __class__ __name__")
STATIC_ATTRIBUTES = words("shape ndim dtype size itemsize nbytes weak_type")
ARRAY_ATTRIBUTES = words("T mT real imag")
ARRAY_METHODS = words("""
    all any argmax argmin argsort astype clip conj copy cumprod cumsum diagonal dot flatten max mean
    min prod ptp ravel repeat reshape round sort squeeze std sum swapaxes take trace transpose var
""")
# Lists, dicts and the like have these too, so they are no sign of an array.
SHARED_METHODS = words("copy sort")
CONCRETIZING_METHODS = words("item tolist tobytes")
UPDATE_METHODS = words("set add subtract multiply mul divide power min max apply")
REF_MAKERS = words("jax.new_ref jax.ref.new_ref jax.empty_ref jax.experimental.mutable_array")

SCIPY_MODULES = ("scipy.special.", "scipy.stats.", "scipy.linalg.", "scipy.interpolate.")
# NumPy functions that only look at a tracer's shape or type.
NUMPY_STATIC = words("shape ndim size isscalar result_type iscomplexobj isrealobj iterable")
# NumPy functions that call the tracer's own method, so the result stays traced.
NUMPY_DELEGATING = words("""
    sum mean max min amax amin prod std var any all argmax argmin argsort cumsum cumprod reshape
    transpose squeeze round around repeat swapaxes moveaxis flip split array_split real imag
""")
# NumPy functions that raise on a tracer. Each has a namesake in jax.numpy.
NUMPY_CONCRETIZING = words("""
    abs absolute add allclose append arange arccos arcsin arctan arctan2 argwhere array
    asarray atleast_1d atleast_2d average broadcast_to cbrt ceil clip column_stack concatenate
    convolve copy corrcoef cos cosh count_nonzero cov cross deg2rad diag diff divide dot einsum
    equal exp expand_dims expm1 eye float32 float64 floor full full_like greater histogram hstack
    hypot inner int32 int64 interp isclose isfinite isinf isnan kron less linspace log log10 log1p
    log2 logaddexp logical_and logical_not logical_or matmul maximum median meshgrid minimum mod
    multiply nan_to_num nanmax nanmean nansum negative ones ones_like outer pad percentile power
    quantile rad2deg ravel roll sign sin sinh sort sqrt square stack subtract take tan tanh
    tensordot tile trace tril triu unique vdot vstack where zeros zeros_like
    fft.fft fft.ifft fft.rfft linalg.cholesky linalg.det linalg.eigh linalg.inv linalg.norm
    linalg.pinv linalg.solve linalg.svd
""")
NUMPY_ARRAY_MAKERS = words("""
    array asarray zeros ones empty full eye identity arange linspace logspace geomspace zeros_like
    ones_like empty_like full_like concatenate stack vstack hstack tile diag outer loadtxt
""")
NUMPY_RANGES = words("arange linspace logspace geomspace")
PYTHON_CONCRETIZING = words("float int bool complex range", "builtins.") | {"operator.index"}
PYTHON_COMPARING = words("max min sorted any all", "builtins.")
MATH_ACCEPTING = words("math.prod")
MATH_ROUNDING = words("math.floor math.ceil math.trunc math.factorial math.comb math.gcd")
# The jax.numpy function for each of these, called with this many arguments.
TWINS = {
    **{
        (f"math.{f}", 1): f
        for f in words("sqrt exp log log2 log10 log1p sin cos tan tanh fabs isnan")
    },
    **{(f"math.{f}", 1): f"arc{f[1:]}" for f in words("asin acos atan")},
    ("math.atan2", 2): "arctan2",
    ("math.pow", 2): "power",
    ("builtins.min", 2): "minimum",
    ("builtins.max", 2): "maximum",
}
FROM_SIZES = words("zeros ones empty full eye identity arange")

# Parameters that must be known while tracing, by position and name.
_SHAPE_FIRST = ((0, "shape"),)
_AXIS = ((1, "axis"),)
SIZE_PARAMETERS: dict[str, tuple[tuple[int, str], ...]] = {
    **dict.fromkeys(words("zeros ones empty full", "jax.numpy."), _SHAPE_FIRST),
    **dict.fromkeys(words("normal uniform randint gumbel", "jax.random."), ((1, "shape"),)),
    **dict.fromkeys(words("sum mean max min argmax argmin cumsum", "jax.numpy."), _AXIS),
    **dict.fromkeys(words("concatenate stack expand_dims squeeze", "jax.numpy."), _AXIS),
    "jax.numpy.arange": ((0, "start"), (1, "stop"), (2, "step")),
    "jax.numpy.eye": ((0, "N"), (1, "M")),
    "jax.numpy.identity": ((0, "n"),),
    "jax.numpy.linspace": ((2, "num"),),
    "jax.numpy.reshape": ((1, "shape"),),
    "jax.numpy.broadcast_to": ((1, "shape"),),
    "jax.numpy.tile": ((1, "reps"),),
    "jax.numpy.repeat": ((1, "repeats"),),
    "jax.numpy.pad": ((1, "pad_width"),),
    "jax.numpy.split": ((1, "indices_or_sections"),),
    "jax.nn.one_hot": ((1, "num_classes"),),
    "jax.random.split": ((1, "num"),),
    "jax.random.bernoulli": ((2, "shape"),),
    "jax.random.choice": ((2, "shape"),),
    "jax.lax.full": _SHAPE_FIRST,
    "jax.lax.iota": ((1, "size"),),
    "jax.lax.top_k": ((1, "k"),),
    "jax.lax.dynamic_slice": ((2, "slice_sizes"),),
    "jax.lax.dynamic_slice_in_dim": ((2, "slice_size"),),
    "jax.lax.scan": ((3, "length"),),
}
# The size of their result depends on the data, unless this keyword fixes it.
DATA_DEPENDENT_SIZE = dict.fromkeys(
    words("nonzero flatnonzero argwhere unique where setdiff1d union1d", "jax.numpy."), "size"
) | {"jax.numpy.bincount": "length"}
SIZE_OVERRIDES = words("size total_repeat_length")

# The result has the broadcast shape of the arguments.
ELEMENTWISE = words("""
    abs add arccos arcsin arctan arctan2 astype ceil clip cos cosh divide elu exp expm1 floor gelu
    leaky_relu log log1p log_softmax logaddexp logical_and logical_not logical_or maximum minimum
    mod multiply nan_to_num negative power relu round select sigmoid sign silu sin sinh softmax
    softplus sqrt square stop_gradient subtract swish tan tanh where fold_in
""")
# The result has the shape of the first argument.
SAME_SHAPE = words("roll flip sort zeros_like ones_like full_like copy")
REDUCTIONS = words("sum mean max min prod std var any all norm vdot trace")
PRODUCTS = words("dot matmul")
