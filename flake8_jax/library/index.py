"""Views across the tables."""

from flake8_jax.library import arrays, randomness, timing, transforms
from flake8_jax.library.names import ALIASES, last_part, words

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
    {timing.TIMER, timing.MAGIC_STOP},
    [alias for alias, name in ALIASES.items() if name in transforms.TRANSFORMS],
)
# An imported function that mentions one of these is worth following. In a test, keys are not.
MATTERS_TO_TESTS = (
    timing.WAITING_METHODS
    | {"device_get"}
    | (frozenset(map(last_part, TRIGGERS)) - words("grad map repeat"))
)
MATTERS_ELSEWHERE = MATTERS_TO_TESTS.union(
    words("random initializers sample key rng"), map(last_part, randomness.KEYED_LAYERS)
)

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
