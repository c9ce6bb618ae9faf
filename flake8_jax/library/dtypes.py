"""The dtypes of JAX's results."""

from flake8_jax.library.names import words

KINDS = {
    **dict.fromkeys(words("bool bool_"), "bool"),
    **dict.fromkeys(words("int int_ int8 int16 int32 int64 uint8 uint16 uint32 uint64"), "int"),
    **dict.fromkeys(words("float float_ float16 bfloat16 float32 float64"), "float"),
    **dict.fromkeys(words("complex complex64 complex128"), "float"),
}
PYTHON_KINDS: dict[type | None, str] = {bool: "bool", int: "int", float: "float", complex: "float"}

# These go by a function's last name, which methods share.
BOOLEAN_RESULTS = words("""
    equal not_equal less less_equal greater greater_equal isnan isinf isfinite isclose isin
    logical_and logical_or logical_not logical_xor bernoulli all any allclose array_equal
""")
INTEGER_RESULTS = words("randint argmax argmin argsort categorical searchsorted count_nonzero")
# Floats, strongly typed, unless `dtype=` says otherwise.
FLOAT_RESULTS = words("zeros ones empty eye identity linspace normal uniform mean std var")
# Floats as weak as the first argument.
FLOAT_OF_FIRST = words("sin cos tan tanh exp expm1 log log1p sqrt arctan sinh cosh")
TYPE_OF_FIRST = words("""
    negative reshape ravel flatten squeeze transpose swapaxes copy roll flip expand_dims
    zeros_like ones_like
""")
# The first argument's kind, strongly typed.
KIND_OF_FIRST = words("max min")
# The same, but they count booleans and may widen integers.
ACCUMULATING = words("sum prod cumsum")
# The promoted type of the arguments from this position on.
PROMOTING = {**dict.fromkeys(words("add subtract multiply maximum minimum clip"), 0), "where": 1}
# Their derivative is zero, so without jit their result is concrete.
PIECEWISE_CONSTANT = words("floor ceil round sign zeros_like ones_like")
