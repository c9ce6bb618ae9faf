"""The releases of Flax in which NNX broke code that had worked."""

from typing import NamedTuple

from flake8_jax.library.names import words
from flake8_jax.library.removals import Version

# `Optimizer` needs `wrt`, and no longer holds the model, so `update` must be given it.
NEW_OPTIMIZER = (0, 11, 0)
# A module is a pytree, so a plain list, tuple or dict in an attribute may hold no layer.
PYTREE_MODULES = (0, 12, 0)

MODULE = "flax.nnx.Module"
OPTIMIZER = "flax.nnx.Optimizer"
OLD_OPTIMIZER = "flax.nnx.ModelAndOptimizer"
UPDATE = f"{OPTIMIZER}().update"
WRAPPERS = {"list": "nnx.List", "tuple": "nnx.data", "dict": "nnx.data"}
# What these classes make is data to a module.
DATA = {
    f"flax.nnx.{name}()"
    for name in words("""
        BatchNorm BatchStat Bidirectional Conv ConvTranspose Dropout Einsum Embed GRUCell GroupNorm
        InstanceNorm LSTMCell LayerNorm Linear LinearGeneral LoRA LoRALinear MultiHeadAttention
        OptimizedLSTMCell PReLU Param RMSNorm RNN Sequential SimpleCell Variable
    """)
}


class Release(NamedTuple):
    release: Version
    jax: Version  # the oldest that it installs with
    python: Version


# The first release of each series. The last stands for every later one too.
RELEASES = (
    *(Release((0, series, 0), (), ()) for series in range(11)),
    Release(NEW_OPTIMIZER, (0, 6, 0), (3, 11)),
    Release(PYTREE_MODULES, (0, 7, 1), (3, 11)),
)
