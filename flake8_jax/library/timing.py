"""Clocks, and what does or does not wait for the device."""

import re

from flake8_jax.library.names import words

# Code that times anything has one of these in a name.
HINTS = re.compile(
    r"(?i)timer|timeit|benchmark|stopwatch|perf_counter|monotonic|datetime|tictoc"
    r"|(?<![a-z])tim(e|ed|ing)(?![a-z])"
)
CLOCKS = words(
    """
    time time_ns perf_counter perf_counter_ns monotonic monotonic_ns process_time process_time_ns
    """,
    "time.",
) | words("timeit.default_timer datetime.datetime.now datetime.datetime.utcnow")
TIMEIT_CALLS = words("timeit.timeit timeit.repeat")
TIMER = "timeit.Timer"
TIMER_METHODS = words("timeit repeat autorange", f"{TIMER}().")
# The notebook reader puts these two around the code of %time and %timeit.
MAGIC_START = "builtins.__timer_start__"
MAGIC_STOP = "builtins.__timer_stop__"
# pytest-benchmark's fixture, which times the function that it is given.
FIXTURE_NAME = "benchmark"
FIXTURE = "pytest_benchmark.benchmark"
PEDANTIC = f"{FIXTURE}.pedantic"
# Each calls a function again and again, and times that.
RUNNERS = TIMEIT_CALLS | TIMER_METHODS | {FIXTURE, PEDANTIC}
# It times each pass of a `while state:` loop in the function that it is given.
LOOP_TIMER = "google_benchmark.register"
# Context managers that time their block.
STOPWATCHES = words("""
    codetiming.Timer() contexttimer.Timer() linetimer.CodeTimer() pytictoc.TicToc()
    quantecon.Timer()
""")
# Decorators that time each call of their function.
DECORATORS = words("codetiming.Timer() contexttimer.timer() linetimer.linetimer()")
# Each call that reads a stopwatch, and the one that starts it.
STARTED_BY = {
    MAGIC_STOP: MAGIC_START,
    "codetiming.Timer().stop": "codetiming.Timer().start",
    **dict.fromkeys(words("toc tocvalue", "pytictoc.TicToc()."), "pytictoc.TicToc().tic"),
    "quantecon.toc": "quantecon.tic",
}
TIMING_CALLS = RUNNERS.union(STARTED_BY)

# The call of what `jit(f).lower(x).compile()` returns.
COMPILED_AHEAD = "jax.stages.Lowered().compile()"
# The labels of transforms that wait for their result, so as to catch its errors.
WAITING_TRANSFORMS = words("filter_jit")

# The starts of the names of what puts a host callback in a program. A CPU runs such a program to
# its end before the call returns.
HOST_CALLBACKS = tuple(
    words("debug.callback pure_callback experimental.io_callback", "jax.")
    | words("error_if branched_error_if filter_pure_callback", "equinox.")
    | words("diffrax.diffeqsolve jax_tqdm.")
)

WAIT = "jax.block_until_ready"
# Anything else outside JAX that is given an array may wait for it.
JAX_WAITS = words("""
    jax.block_until_ready jax.device_get jax.debug.print
    jax.experimental.multihost_utils.process_allgather
    jax.experimental.multihost_utils.sync_global_devices
""")
COPIES = words("builtins.float builtins.int numpy.array numpy.asarray")
WAITING_METHODS = words("block_until_ready item tolist tobytes")
NEVER_WAIT = words(
    """
    len isinstance type id range zip enumerate list tuple dict iter next reversed getattr hasattr
    super callable abs sum
    """,
    "builtins.",
) | words("jax.effects_barrier functools.partial")
# Too little work to spoil a measurement.
LIGHT_WORK = words("key PRNGKey split fold_in clone key_data", "jax.random.") | words(
    "array asarray float32 int32 zeros ones empty full arange zeros_like ones_like", "jax.numpy."
)
