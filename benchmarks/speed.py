"""CPU time as a ratio to flake8 without the plugin, with an empty cache and with a full one.

    python benchmarks/speed.py [FOLDER...]

Without a folder, it measures five JAX packages of the corpus, the five of untuned.txt, and then a
package without JAX.
"""

import importlib.metadata
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import corpus
import running

ROUNDS = 3
JAX_PACKAGES = ("evosax", "gymnax", "jaxagents", "sbx-rl", "optax")
PLAIN_PACKAGE = "rich==13.9.4"


def bare_python() -> Path:
    """A Python with the same flake8, and no plugin."""
    version = importlib.metadata.version("flake8")
    home = corpus.CACHE / f"bare-{version}-py{sys.version_info.minor}"
    if not (home / "bin/flake8").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"flake8=={version}"], check=True)
    return home / "bin/python"


def report(title: str, paths: list[Path]) -> None:
    flake8: running.Command = ["-m", "flake8", "--isolated", "-j1", *paths]
    commands: list[running.Command] = [
        [bare_python(), *flake8],
        [sys.executable, *flake8],
        [*running.CHECK, *paths],
    ]
    ratios: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as caches:
            cold, warm = (running.together(commands, Path(caches)) for _ in range(2))
        assert [each.output for each in cold] == [each.output for each in warm]
        for state, (bare, plugin, check) in (("cold", cold), ("warm", warm)):
            ratios.setdefault(f"plugin {state}", []).append(plugin.seconds / bare.seconds)
            ratios.setdefault(f"check {state}", []).append(check.seconds / bare.seconds)
    medians = (f"{name} {statistics.median(each):.2f}" for name, each in ratios.items())
    print(f"{title}: flake8 alone {bare.seconds:.1f} s; {', '.join(medians)}")


def main() -> None:
    running.compile_package()
    if sys.argv[1:]:
        report("these folders", [Path(each).resolve() for each in sys.argv[1:]])
    else:
        report("JAX packages", [corpus.fetch() / name for name in JAX_PACKAGES])
        report("untuned packages", [corpus.fetch(corpus.PINS.with_name("untuned.txt"))])
        report("without JAX", [corpus.unpack(PLAIN_PACKAGE, corpus.CACHE / "plain")])


if __name__ == "__main__":
    main()
