"""JAX's options, and the moments after which setting one has no effect."""

from functools import cache
from pathlib import Path

from flake8_jax.library.names import JAX_LIBRARIES, words

X64 = "jax_enable_x64"
DEVICE_COUNT = "jax_num_cpu_devices"
XLA_FLAGS = "XLA_FLAGS"

JOIN_CLUSTER = "jax.distributed.initialize"  # it raises once the backend has started

IMPORT_JAX = JAX_LIBRARIES
CONFIG_UPDATES = words("jax.config.update jax.config.config.update")
# Functions that set an option, or the variable that XLA reads.
SETTERS = {
    "numpyro.enable_x64": X64,
    "numpyro.util.enable_x64": X64,
    "numpyro.set_platform": "jax_platforms",
    "numpyro.set_host_device_count": XLA_FLAGS,
    "numpyro.util.set_host_device_count": XLA_FLAGS,
}
SYNONYMS = {"jax_platforms": "jax_platform_name", "jax_platform_name": "jax_platforms"}
READ_BY_BACKEND = {*SYNONYMS, DEVICE_COUNT}  # so `config.update` must precede the first array
# As any array does.
START_BACKEND = words(
    "devices local_devices device_count local_device_count default_backend process_index "
    "process_count",
    "jax.",
)
# They round nothing, so what they make from numbers that float32 holds is as good as in float64.
EXACT_MAKERS = words("array asarray diag eye full identity ones stack zeros", "jax.numpy.")
# How the names begin of functions that start a process, which reads the environment afresh.
START_PROCESSES = tuple(
    words("""
        subprocess. multiprocessing. concurrent.futures.ProcessPoolExecutor os.system os.popen
        os.fork os.exec joblib. ray. submitit. pathos. loky. grain. dask. torch.multiprocessing.
        torch.utils.data.DataLoader
    """)
)
TRUTHS = {
    **dict.fromkeys(words("y yes t true on 1"), True),
    **dict.fromkeys(words("n no f false off 0"), False),
}


@cache
def read_on_import() -> dict[str, str]:
    """The type of each option that `import jax` takes from a variable of its name in capitals."""
    _, _, *lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    return dict(line.split("\t") for line in lines)
