"""Functions that trace other functions."""

import enum
from typing import NamedTuple

from flake8_jax.library.names import words


class Traces(enum.Enum):
    """Which arguments become tracers."""

    NON_STATIC = enum.auto()
    ARRAYS = enum.auto()  # every other leaf is static
    MAPPED = enum.auto()
    DIFFERENTIATED = enum.auto()
    SHARDED = enum.auto()  # all whose spec is not None
    REFS = enum.auto()  # a kernel gets references in their place
    UNKNOWN = enum.auto()


class Transform(NamedTuple):
    label: str
    traces: Traces
    stages: bool = False  # every jnp result inside is a tracer, even one made of constants
    compiles: bool = False  # and hashes its static arguments
    numbers: str = "static_argnums"
    names: str | None = None
    second_parameter: str | None = None
    checks_spec: bool = False
    caches_by_function: bool = True  # wrapping the same function again finds the compiled code
    keeps_methods: bool = False  # a bound method is a pytree to it, not a new function
    lifts_modules: bool = False  # takes care of a module's `self` and state
    is_reverse: bool = False  # reverse-mode differentiation
    is_loop: bool = False  # it is built on lax.scan
    leading: int = 0  # arguments that `in_axes` does not count: the module, then the carry
    is_parallel: bool = False  # it runs its function once on each device, as pmap does
    name: str = ""  # of the library function, for a row of TRANSFORMS

    @property
    def maps(self) -> bool:
        """Whether it runs its function once for each member of a batch, or on each device."""
        return self.is_parallel or self.traces is Traces.MAPPED or self.label == "filter_vmap"


_JIT = Transform("jit", Traces.NON_STATIC, True, True, names="static_argnames")
_GRAD = Transform("grad", Traces.DIFFERENTIATED, second_parameter="argnums", is_reverse=True)
_FORWARD = _GRAD._replace(is_reverse=False)
_VMAP = Transform("vmap", Traces.MAPPED, second_parameter="in_axes")
_CHECKPOINT = Transform("checkpoint", Traces.NON_STATIC, stages=True)
_PMAP = _JIT._replace(
    label="pmap",
    numbers="static_broadcasted_argnums",
    names=None,
    second_parameter="axis_name",
    is_parallel=True,
    checks_spec=True,
)
_SHARD_MAP = Transform("shard_map", Traces.SHARDED, is_parallel=True)
_SCANNED = Transform("scan", Traces.MAPPED, stages=True, lifts_modules=True, is_loop=True)
_FILTER_JIT = Transform("filter_jit", Traces.ARRAYS, True, True, keeps_methods=True)

# What a name given to --jax-jit-wrappers resolves to.
JIT_WRAPPER = "<jit wrapper>"

_ROWS = {
    JIT_WRAPPER: _JIT,
    "jax.jit": _JIT._replace(checks_spec=True),
    "jax.pmap": _PMAP,
    "jax.checkpoint": _CHECKPOINT,
    "jax.make_jaxpr": _CHECKPOINT._replace(label="make_jaxpr", second_parameter="static_argnums"),
    "jax.vmap": _VMAP,
    "jax.grad": _GRAD,
    "jax.value_and_grad": _GRAD._replace(label="value_and_grad"),
    "jax.jacfwd": _FORWARD._replace(label="jacfwd"),
    "jax.jacrev": _GRAD._replace(label="jacrev"),
    "jax.hessian": _GRAD._replace(label="hessian"),
    "jax.custom_batching.sequential_vmap": Transform("sequential_vmap", Traces.ARRAYS, stages=True),
    "jax.custom_batching.custom_vmap": Transform("custom_vmap", Traces.ARRAYS, stages=True),
    "jax.experimental.sparse.sparsify": Transform("sparsify", Traces.ARRAYS, stages=True),
    "jax.numpy.vectorize": _VMAP._replace(label="vectorize", second_parameter=None),
    "jax.shard_map": _SHARD_MAP,
    "jax.experimental.checkify.checkify": Transform("checkify", Traces.ARRAYS, stages=True),
    "jax.experimental.pallas.pallas_call": Transform("pallas_call", Traces.REFS, stages=True),
    "flax.linen.jit": _JIT._replace(label="nn.jit", lifts_modules=True),
    "flax.linen.remat": _CHECKPOINT._replace(label="nn.remat", lifts_modules=True),
    "flax.linen.vmap": Transform("nn.vmap", Traces.MAPPED, lifts_modules=True, leading=1),
    "flax.linen.scan": _SCANNED._replace(label="nn.scan", leading=2),
    "flax.nnx.scan": _SCANNED._replace(label="nnx.scan"),
    "flax.nnx.pmap": _PMAP._replace(
        label="nnx.pmap",
        caches_by_function=False,
        lifts_modules=True,
        second_parameter=None,
        checks_spec=False,
    ),
    "flax.nnx.shard_map": _SHARD_MAP._replace(lifts_modules=True),
    "flax.nnx.jit": _JIT._replace(
        label="nnx.jit", checks_spec=True, caches_by_function=False, lifts_modules=True
    ),
    "flax.nnx.remat": _CHECKPOINT._replace(label="nnx.remat", lifts_modules=True),
    "flax.nnx.vmap": _VMAP._replace(second_parameter=None),
    "flax.nnx.grad": _GRAD,
    "flax.nnx.value_and_grad": _GRAD._replace(label="value_and_grad"),
    "equinox.filter_jit": _FILTER_JIT,
    "equinox.filter_pmap": _FILTER_JIT._replace(label="filter_pmap", is_parallel=True),
    "equinox.filter_vmap": Transform("filter_vmap", Traces.UNKNOWN, keeps_methods=True),
    "equinox.filter_grad": _GRAD._replace(keeps_methods=True),
    "equinox.filter_value_and_grad": _GRAD._replace(label="value_and_grad", keeps_methods=True),
    "equinox.filter_jacrev": _GRAD._replace(label="jacrev", keeps_methods=True),
    "equinox.filter_jacfwd": _FORWARD._replace(label="jacfwd", keeps_methods=True),
    "equinox.filter_hessian": _GRAD._replace(label="hessian", keeps_methods=True),
    "equinox.filter_checkpoint": Transform("checkpoint", Traces.ARRAYS, True, keeps_methods=True),
    "haiku.vmap": _VMAP,
    "haiku.grad": _GRAD,
    "haiku.value_and_grad": _GRAD._replace(label="value_and_grad"),
    "haiku.remat": _CHECKPOINT,
}
TRANSFORMS = {name: row._replace(name=name) for name, row in _ROWS.items()}
PARTITION_SPECS = words("jax.sharding.PartitionSpec() jax.P()")
CARRY_PARAMETERS = words("init init_val")
INIT_METHODS = words("init init_with_output")  # they run a module, but return its variables
MAPPING_AXES = words("flax.nnx.Carry equinox.if_array()")
DONATED_NUMBERS = "donate_argnums"
DONATED_NAMES = "donate_argnames"
# filter_jit's `donate`: how many leading arguments each choice spares.
FILTERED_DONATION = {"all": 0, "warn": 0, "all-except-first": 1, "warn-except-first": 1}
JIT_OPTIONS = (DONATED_NUMBERS, DONATED_NAMES)
FUNCTION_KEYWORDS = ("fun", "f", "fn", "target")


class ControlFlow(NamedTuple):
    label: str
    parameters: tuple[str, ...]
    functions: tuple[str, ...]
    always_recompiles: bool = False

    @property
    def is_scan(self) -> bool:
        """Whether its body returns a pair: the carry, and an output that is stacked."""
        return "init" in self.parameters


_SCAN = ControlFlow("scan", ("f", "init", "xs"), ("f",))
_FORI = ControlFlow("fori_loop", ("lower", "upper", "body_fun", "init_val"), ("body_fun",))
_WHILE = ControlFlow("while_loop", ("cond_fun", "body_fun", "init_val"), ("cond_fun", "body_fun"))
_COND = ControlFlow("cond", ("pred", "true_fun", "false_fun"), ("true_fun", "false_fun"))
_SWITCH = ControlFlow("switch", ("index", "branches"), ("branches",))

CONTROL_FLOW = {
    **{f"jax.lax.{row.label}": row for row in (_SCAN, _FORI, _WHILE, _COND, _SWITCH)},
    **{f"haiku.{row.label}": row for row in (_SCAN, _FORI, _WHILE, _COND, _SWITCH)},
    "haiku.map": ControlFlow("map", ("f", "xs"), ("f",), always_recompiles=True),
    "equinox.internal.while_loop": _WHILE,
    "equinox.internal.scan": _SCAN,
    "numpyro.contrib.control_flow.cond": _COND,
    "jax.lax.map": ControlFlow("map", ("f", "xs"), ("f",), always_recompiles=True),
    **{f"flax.nnx.{row.label}": row for row in (_FORI, _WHILE, _COND, _SWITCH)},
    **{f"flax.linen.{row.label}": row for row in (_COND, _SWITCH)},
    "numpyro.contrib.control_flow.scan": _SCAN,
}

# Called as `name(function, *arguments)`.
TRACING_CALLS = {
    "jax.eval_shape": _CHECKPOINT._replace(label="eval_shape"),
    "jax.experimental.ode.odeint": _JIT._replace(label="odeint"),
    "jax.lax.associative_scan": _VMAP._replace(label="associative_scan"),
    "equinox.filter_eval_shape": _CHECKPOINT._replace(label="eval_shape"),
    "flax.nnx.eval_shape": _CHECKPOINT._replace(label="eval_shape"),
    "haiku.eval_shape": _CHECKPOINT._replace(label="eval_shape"),
    "equinox.filter_jvp": _FORWARD._replace(label="jvp"),
    "equinox.filter_vjp": _GRAD._replace(label="vjp"),
    "jax.vjp": _GRAD._replace(label="vjp"),
    "jax.linearize": _FORWARD._replace(label="linearize"),
    "jax.jvp": _FORWARD._replace(label="jvp"),
}
ABSTRACT_CALLS = words("jax.eval_shape equinox.filter_eval_shape flax.nnx.eval_shape")

KEEP_FIRST = "<first argument>"
# They return the function they are given, as far as the rules can tell.
TRANSPARENT = {KEEP_FIRST} | words("""
    abc.abstractmethod typing.final typing.override typing.no_type_check beartype.beartype
    flax.jax_utils.pad_shard_unpad jax.named_call flax.linen.compact flax.linen.nowrap
    chex.assert_max_traces haiku.transparent jaxtyping.jaxtyped
""")
CUSTOM_DERIVATIVES = words("jax.custom_jvp jax.custom_vjp")
TRANSPARENT_FACTORIES = words("jax.named_scope jax.default_matmul_precision")
MEMOISERS = words("functools.cache functools.lru_cache")
PYTREE_PARTIAL = "jax.tree_util.Partial"
PARTIALS = words("functools.partial equinox.Partial") | {PYTREE_PARTIAL}
LOWERED = "jax.stages.Lowered()"
NUMPYRO_MODEL = _JIT._replace(label="numpyro's inference")
# What jax-traced names is traced like this.
ENTRY_POINT = _JIT
# The `__call__` of a module that nothing in sight traces. Its users need not compile it.
MODULE_CALL = Transform("a caller's jit", Traces.ARRAYS, stages=True)
# The parameters that take a model or a guide, in order.
NUMPYRO_INFERENCE = {
    **dict.fromkeys(words("NUTS HMC BarkerMH SA hmc.NUTS hmc.HMC", "numpyro.infer."), ("model",)),
    **dict.fromkeys(words("SVI svi.SVI", "numpyro.infer."), ("model", "guide")),
}
HAIKU_TRANSFORMS = words("haiku.transform haiku.transform_with_state")
LINEN_ENTRIES = {"apply": 1, "init": 1, "init_with_output": 1}  # arguments before the module's

# Inside these blocks JAX computes at once instead of tracing.
EAGER_BLOCKS = words("jax.ensure_compile_time_eval jax.disable_jit jax.core.eval_context")
