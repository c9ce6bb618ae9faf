"""Views across the tables."""

from flake8_jax.library import arrays, randomness, timing, transforms
from flake8_jax.library.names import last_part, words

NUMBERS = frozenset(
    f"{module}.{name}"
    for module in ("math", "numpy", "jax.numpy")
    for name in words("pi e inf nan")
)
_SHARED_WITH_NUMPY = arrays.NUMPY_CONCRETIZING | arrays.NUMPY_DELEGATING | arrays.NUMPY_ARRAY_MAKERS

# Functions whose presence can lead to a finding.
TRIGGERS = frozenset().union(
    transforms.TRANSFORMS,
    transforms.CONTROL_FLOW,
    transforms.TRACING_CALLS,
    timing.CLOCKS,
    timing.TIMEIT_CALLS,
    randomness.KEYED_LAYERS,
    {timing.TIMER, timing.MAGIC_STOP, "jax.experimental.pjit.pjit", "jax.remat", "jax.jacobian"},
)
TRIGGER_WORDS = frozenset(map(last_part, TRIGGERS)) | {"random", "initializers", "sample"}

# What a star import from a library is known to provide.
EXPORTED = frozenset().union(
    TRIGGERS,
    NUMBERS,
    randomness.SAMPLERS,
    randomness.KEY_MAKERS,
    timing.JAX_WAITS,
    transforms.PARTIALS,
    words("numpy lax random nn tree tree_util debug", "jax."),
    {f"{module}.{name}" for module in ("numpy", "jax.numpy") for name in _SHARED_WITH_NUMPY},
)
