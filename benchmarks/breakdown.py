"""Where the plugin's time goes, each step as a share of flake8's own time in the same process.

    python benchmarks/breakdown.py

flake8 and the plugin take turns on each file, so a machine whose speed drifts slows both alike.
"""

import compileall
import contextlib
import io
import signal
import time
import warnings
from collections import defaultdict
from pathlib import Path
from types import FrameType

import corpus
from flake8.main.cli import main as flake8
from speed import JAX_PACKAGES

import flake8_jax

PACKAGE = Path(flake8_jax.__file__).parent
FLAKE8 = "flake8 itself"
INTERVAL = 0.0005
# The innermost call in one of these files decides.
STEPS = {
    "source/parsing.py": "Python's parser, on imported modules",
    "source/outlining.py": "Outlines, imports and choosing units",
    "source/project.py": "Outlines, imports and choosing units",
    "analysis/relevance.py": "Outlines, imports and choosing units",
    "source/translation/": "Building libcst nodes",
    "analysis/evaluation/": "Evaluation",
    "rules/": "Rules",
    "": "Loading libcst, freeing trees and the rest",
}


def step_of(frame: FrameType | None) -> str:
    step = FLAKE8
    while frame:
        _, ours, name = frame.f_code.co_filename.partition(f"{PACKAGE}/")
        if ours:
            step = next(label for start, label in STEPS.items() if name.startswith(start))
            if frame.f_code.co_name in ("<module>", "release", "slim"):
                return STEPS[""]
            if step != STEPS[""]:
                return step
        frame = frame.f_back
    return step


def sample(arguments: list[str]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    since = time.perf_counter()

    def note(_: int, frame: FrameType | None) -> None:
        nonlocal since
        elapsed = time.perf_counter() - since
        seconds[step_of(frame)] += elapsed
        since = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, INTERVAL)

    signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, INTERVAL)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        flake8(arguments)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    return seconds


def main() -> None:
    compileall.compile_dir(PACKAGE, quiet=1)
    warnings.simplefilter("ignore")
    paths = [str(corpus.fetch() / name) for name in JAX_PACKAGES]
    seconds = sample(["--isolated", "-j1", *paths])
    own = seconds.pop(FLAKE8)
    for step, spent in sorted(seconds.items(), key=lambda row: -row[1]):
        print(f"{spent / own:.2f}  {step}")
    print(f"{sum(seconds.values()) / own:.2f}  in all, beside {own:.1f} s of {FLAKE8}")


if __name__ == "__main__":
    main()
