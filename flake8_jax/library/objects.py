"""How library classes, and the classes built on them, hash and flatten."""

import enum
from typing import NamedTuple

from flake8_jax.library.names import last_part, words


class Hashing(enum.Enum):
    UNKNOWN = enum.auto()
    VALUE = enum.auto()
    IDENTITY = enum.auto()
    UNHASHABLE = enum.auto()


class ClassTraits(NamedTuple):
    """What a base class or a class decorator adds. None leaves the hash as it was."""

    hashing: Hashing | None = None
    fields: bool = False  # annotations become constructor parameters
    frozen: bool = False
    pytree: bool = False
    traced_fields: bool = False  # every unmarked field is a leaf
    stateful: bool = False  # the library tracks stores to self while tracing
    flattens_itself: bool = False  # its own function says which attributes are leaves
    static: bool = False  # it has no leaves


TRAIN_STATE = "flax.training.train_state.TrainState"
TRAIN_STATE_MADE = f"{TRAIN_STATE}.create()"
STATIC_FIELDS = words("apply_fn tx")  # of a train state
TRACED_FIELDS = words("step params opt_state")
NNX_OPTIMIZERS = words("flax.nnx.Optimizer flax.nnx.ModelAndOptimizer")
NAMED_TUPLE = "collections.namedtuple()()"
# Pytrees of a library's class, whose fields are kept by name.
RECORDS = frozenset({TRAIN_STATE_MADE, NAMED_TUPLE, *[f"{name}()" for name in NNX_OPTIMIZERS]})
# Each describes a tree without its leaves, and stands here with that tree as its argument.
STATIC_HALF, GRAPH, TREE_DEFINITION = STRUCTURES = (
    "equinox.partition()",
    "flax.nnx.split()",
    "jax.tree.structure()",
)
LINEN_MODULE = "flax.linen.Module"
_RECORD = ClassTraits(Hashing.VALUE, fields=True, frozen=True, pytree=True, traced_fields=True)
_NNX = ClassTraits(Hashing.IDENTITY, pytree=True, stateful=True)

BASES = {
    **dict.fromkeys(words("builtins.object abc.ABC typing.Generic typing.Protocol"), ClassTraits()),
    **dict.fromkeys(words("enum.Enum enum.IntEnum"), ClassTraits(Hashing.VALUE, frozen=True)),
    "typing.NamedTuple": _RECORD,
    "flax.struct.PyTreeNode": _RECORD,
    TRAIN_STATE: _RECORD,
    "equinox.Module": _RECORD._replace(traced_fields=False),
    LINEN_MODULE: ClassTraits(Hashing.VALUE, fields=True, frozen=True, stateful=True),
    "flax.nnx.Module": _NNX,
    "haiku.Module": ClassTraits(Hashing.IDENTITY, stateful=True),
}
# These take `eq`, `frozen` and `unsafe_hash`.
DATACLASSES = {
    "dataclasses.dataclass": ClassTraits(fields=True),
    "attr.define": ClassTraits(fields=True),
    "attr.frozen": ClassTraits(fields=True, frozen=True),
    "chex.dataclass": ClassTraits(fields=True, pytree=True, traced_fields=True),
    "flax.struct.dataclass": _RECORD,
}
PYTREE_REGISTRARS = {
    **dict.fromkeys(
        words(
            """
            register_pytree_node_class register_pytree_with_keys_class register_pytree_node
            register_pytree_with_keys
            """,
            "jax.tree_util.",
        ),
        ClassTraits(pytree=True, flattens_itself=True),
    ),
    "jax.tree_util.register_dataclass": ClassTraits(pytree=True, traced_fields=True),
    "jax.tree_util.register_static": ClassTraits(pytree=True, flattens_itself=True, static=True),
}
REGISTRAR_NAMES = frozenset(map(last_part, PYTREE_REGISTRARS))
STATIC_FIELD_MAKER = "jax.tree.static"
FIELD_MAKERS = words("dataclasses.field flax.struct.field equinox.field attr.field") | {
    STATIC_FIELD_MAKER
}
# The `__call__` of their subclasses is written to be traced.
MODULES = words("flax.linen.Module flax.nnx.Module equinox.Module haiku.Module")
# Each holds its first argument, and is used as that is.
HOLDERS = words("List Dict data static", "flax.nnx.")
# Each calls its layers in turn. Those of nnx come as separate arguments.
SEQUENTIALS = words(
    "flax.linen.Sequential flax.nnx.Sequential equinox.nn.Sequential haiku.Sequential"
)
CONTAINER_MUTATORS = words("append extend insert add update setdefault pop remove clear appendleft")

# So many outside classes have these that the name says nothing about the object.
COMMON_METHODS = CONTAINER_MUTATORS | words("""
    apply init get set copy replace sample log_prob mean mode sum log save load write format
    reshape astype transform inverse forward call items values keys
""")
OPTIMIZERS = words(
    """
    adabelief adadelta adafactor adagrad adam adamax adamw amsgrad chain clip clip_by_global_norm
    lamb lars lion nadam radam rmsprop sgd yogi scale scale_by_adam scale_by_schedule
    scale_by_learning_rate
    """,
    "optax.",
)
# Their state may hold no array.
STATELESS_OPTIMIZERS = words(
    "chain clip clip_by_global_norm scale scale_by_learning_rate sgd", "optax."
)
EXAMPLE_OPTIMIZERS = words(
    "sgd momentum nesterov adagrad rmsprop rmsprop_momentum adam adamax sm3",
    "jax.example_libraries.optimizers.",
)
SCHEDULES = words(
    """
    constant_schedule cosine_decay_schedule exponential_decay linear_schedule join_schedules
    piecewise_constant_schedule polynomial_schedule warmup_cosine_decay_schedule
    """,
    "optax.",
)
CUSTOM_OPTIMIZER = "optax.GradientTransformation"

# How the result of calling each of these hashes.
RESULT_HASHING = {
    **dict.fromkeys(OPTIMIZERS | SCHEDULES, Hashing.IDENTITY),
    "builtins.object": Hashing.IDENTITY,
    **dict.fromkeys(words("haiku.transform haiku.transform_with_state"), Hashing.IDENTITY),
    "diffrax.steady_state_event": Hashing.IDENTITY,
    **dict.fromkeys(
        words("normal uniform lecun_normal he_normal glorot_uniform", "jax.nn.initializers."),
        Hashing.IDENTITY,
    ),
    **dict.fromkeys(
        words("""
            types.SimpleNamespace argparse.Namespace argparse.ArgumentParser().parse_args
            builtins.bytearray collections.deque collections.OrderedDict collections.defaultdict
            collections.Counter
        """),
        Hashing.UNHASHABLE,
    ),
}
