"""What each transform takes and returns. tests/library/test_contracts.py checks it against JAX.

    jax.value_and_grad(f, argnums=1, has_aux=True)(a, b)

Its **spec** `argnums` picks `b`, whose leaves must be floats. The **output** of `f` must be a
scalar, paired with anything because of `has_aux`. The **layout** of the result is then
`((value, aux), grads)`. What a row leaves out is not checked.
"""

import enum
from typing import NamedTuple

from flake8_jax.library.names import words


class Leaves(enum.Enum):
    """What the leaves of an argument must be."""

    ANYTHING = enum.auto()
    ARRAYS = enum.auto()  # or numbers
    FLOATS = enum.auto()
    MAPPED = enum.auto()  # arrays that have the axis which is mapped


class Form(enum.Enum):
    """How a spec speaks of the positional arguments."""

    POSITIONS = enum.auto()  # it lists some of them
    ENTRIES = enum.auto()  # a tuple has an entry for each, and anything else stands for all


class Keywords(enum.Enum):
    """What becomes of an argument that is passed by keyword, once a spec is given."""

    UNCOUNTED = enum.auto()  # it has no position, so a spec that speaks of it raises
    IGNORED = enum.auto()  # the same, but nothing raises
    REFUSED = enum.auto()
    MAPPED = enum.auto()  # uncounted, and mapped over its first axis
    BOUND = enum.auto()  # it takes its parameter's position, and so does a default


class Spec(NamedTuple):
    option: str
    form: Form
    keywords: Keywords = Keywords.UNCOUNTED
    default: int | None = None
    leaves: Leaves = Leaves.ANYTHING  # of the arguments that it picks, or whose entry is not None
    counts_static: bool = True  # a static argument has an entry too
    is_for_compiler: bool = False  # it says how to compile, and not what to compute


class ResultPart(enum.Enum):
    """A part of a transform's result, by the name that a message gives it."""

    VALUE = "value"  # the function's output
    AUX = "aux"
    GRADS = "grads"  # one for each position, if `argnums` is a tuple
    TANGENT = "tangent"
    PULLBACK = "pullback"  # a function that returns a tuple, with a gradient for each argument
    PUSHFORWARD = "pushforward"


ResultLayout = ResultPart | tuple["ResultLayout", ...]


class Contract(NamedTuple):
    specs: tuple[Spec, ...] = ()
    leaves: Leaves = Leaves.ANYTHING  # of every argument that is not static
    needs_scalar: bool = False  # as the function's output
    layout: ResultLayout | None = None  # None if it returns what the function does
    layout_with_aux: ResultLayout | None = None
    filtering_twin: str = ""  # it does the same, but leaves alone what is no array


_ARGNUMS = Spec("argnums", Form.POSITIONS, default=0, leaves=Leaves.FLOATS)
_IN_AXES = Spec("in_axes", Form.ENTRIES, Keywords.MAPPED, default=0, leaves=Leaves.MAPPED)
_IN_SHARDINGS = Spec(
    "in_shardings", Form.ENTRIES, Keywords.REFUSED, counts_static=False, is_for_compiler=True
)
_STATIC = Spec("static_argnums", Form.POSITIONS, is_for_compiler=True)
_BROADCAST = _STATIC._replace(option="static_broadcasted_argnums")
_DONATED = Spec("donate_argnums", Form.POSITIONS, Keywords.IGNORED, is_for_compiler=True)

_JACOBIAN = Contract(
    (_ARGNUMS,), layout=ResultPart.GRADS, layout_with_aux=(ResultPart.GRADS, ResultPart.AUX)
)
_GRAD = _JACOBIAN._replace(needs_scalar=True)
_VALUE_AND_GRAD = _GRAD._replace(
    layout=(ResultPart.VALUE, ResultPart.GRADS),
    layout_with_aux=((ResultPart.VALUE, ResultPart.AUX), ResultPart.GRADS),
)


def _value_and(part: ResultPart) -> Contract:
    return Contract(
        layout=(ResultPart.VALUE, part), layout_with_aux=(ResultPart.VALUE, part, ResultPart.AUX)
    )


CONTRACTS = {
    "jax.jit": Contract((_IN_SHARDINGS,), Leaves.ARRAYS, filtering_twin="equinox.filter_jit"),
    "jax.pmap": Contract((_BROADCAST, _IN_AXES, _DONATED), Leaves.ARRAYS),
    "jax.checkpoint": Contract((_STATIC,), Leaves.ARRAYS),
    "jax.shard_map": Contract((Spec("in_specs", Form.ENTRIES, Keywords.REFUSED),)),
    "jax.vmap": Contract((_IN_AXES,), filtering_twin="equinox.filter_vmap"),
    "jax.grad": _GRAD._replace(filtering_twin="equinox.filter_grad"),
    "jax.value_and_grad": _VALUE_AND_GRAD._replace(filtering_twin="equinox.filter_value_and_grad"),
    **dict.fromkeys(words("jacfwd jacrev hessian", "jax."), _JACOBIAN),
    "haiku.vmap": Contract((_IN_AXES._replace(keywords=Keywords.REFUSED),)),
    "haiku.grad": _GRAD,
    "haiku.value_and_grad": _VALUE_AND_GRAD,
    "flax.nnx.jit": Contract(leaves=Leaves.ARRAYS),
    "flax.nnx.vmap": Contract((_IN_AXES._replace(keywords=Keywords.BOUND),)),
    "flax.nnx.grad": _GRAD._replace(specs=()),
    "flax.nnx.value_and_grad": _VALUE_AND_GRAD._replace(specs=()),
    "equinox.filter_grad": _GRAD._replace(specs=()),
    "equinox.filter_value_and_grad": _VALUE_AND_GRAD._replace(specs=()),
    **dict.fromkeys(words("jacfwd jacrev", "equinox.filter_"), _JACOBIAN._replace(specs=())),
    # These take the function and its arguments together.
    **dict.fromkeys(words("jax.vjp equinox.filter_vjp"), _value_and(ResultPart.PULLBACK)),
    "jax.linearize": _value_and(ResultPart.PUSHFORWARD),
    "jax.jvp": _value_and(ResultPart.TANGENT),
}

# Reverse mode cannot pass through these: always, or if one of the listed bounds is traced.
IRREVERSIBLE_LOOPS = {
    **dict.fromkeys(words("jax.lax.while_loop flax.nnx.while_loop"), ()),
    **dict.fromkeys(words("jax.lax.fori_loop flax.nnx.fori_loop"), ("lower", "upper")),
}
NOT_DIFFERENTIATED = "nondiff_argnums"
# Whether any tracer raises in such a position, and not only one that is staged under grad.
REFUSES_EVERY_TRACER = {"jax.custom_vjp": True, "jax.custom_jvp": False}
# Of the names in jax.numpy that look like functions, these are none.
CONSTANTS = words("pi e inf nan newaxis euler_gamma", "jax.numpy.")
# Pytrees that have a function among their leaves.
HOLDING_A_FUNCTION = words(
    "MLP Lambda MaxPool1d MaxPool2d MaxPool3d AvgPool1d AvgPool2d AvgPool3d", "equinox.nn."
)
