"""CPU time as a ratio to flake8 without the plugin: for each project, pooled, and at worst.

It measures the projects of projects.txt, XLRON, and the packages of untuned.txt, and then a package
without JAX, which is not pooled. A cold run starts with an empty cache, and a warm run follows it.
"One file" checks the most imported module after a change to it, with the cache warm.
"""

import argparse
import ast
import importlib.metadata
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import corpus
import projects
import running

# Large, with deep calls, and too slow to check at every change with the projects of projects.txt.
XLRON = projects.Project("micdoh/XLRON", "158ef03f22d1afe3b546a2e0a1c56d716e168b99")
PLAIN_PACKAGE = "rich==13.9.4"
LEAST_LINES = 2000  # in a smaller project, a ratio compares little but the cost of starting


class Timing(NamedTuple):
    seconds: float
    bare_seconds: float  # of flake8 alone on the whole project, in the same run

    @property
    def ratio(self) -> float:
        return self.seconds / self.bare_seconds


class Result(NamedTuple):
    name: str
    lines: int
    timings: dict[str, Timing]  # by the kind of run


def bare_python() -> Path:
    """A Python with the same flake8, and no plugin."""
    version = importlib.metadata.version("flake8")
    home = corpus.CACHE / f"bare-{version}-py{sys.version_info.minor}"
    if not (home / "bin/flake8").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"flake8=={version}"], check=True)
    return home / "bin/python"


def imported_names(path: Path) -> Iterator[str]:
    """Dotted names that a file may import as modules, with relative ones made into full paths."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.parts[1 : -node.level] if node.level else ()
            module = ".".join([*package, node.module] if node.module else package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def most_imported(files: list[Path]) -> Path:
    """The module that the most files import by name. A package's `__init__.py` is passed over."""
    importers = Counter(name for path in files for name in set(imported_names(path)))

    def count(path: Path) -> int:
        parts = path.with_suffix("").parts[1:]
        names = [".".join(parts[start:]) for start in range(len(parts))]
        # `import random` means the standard library's, not a package's own `random.py`.
        if path.with_name("__init__.py").exists():
            names.pop()
        return sum(importers[name] for name in names)

    return max(files, key=count)


def measure(name: str, original: Path) -> Result:
    """Measures a copy with no notebooks, which flake8 would skip and the command would not."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, caches = Path(scratch, "project"), Path(scratch, "caches")
        shutil.copytree(original, folder, ignore=shutil.ignore_patterns("*.ipynb"))
        files = sorted(folder.rglob("*.py"))
        flake8: running.Command = ["-m", "flake8", "--isolated", "-j1", folder]
        bare: running.Command = [bare_python(), *flake8]
        commands: list[running.Command] = [
            bare,
            [*running.CHECK, folder],
            [sys.executable, *flake8],
        ]
        cold, warm = (running.together(commands, caches) for _ in range(2))
        assert [each.output for each in cold] == [each.output for each in warm], name
        timings = {}
        for state, (alone, check, plugin) in (("cold", cold), ("warm", warm)):
            timings[f"plugin {state}"] = Timing(plugin.seconds, alone.seconds)
            timings[f"check {state}"] = Timing(check.seconds, alone.seconds)

        changed = most_imported(files)
        changed.write_bytes(changed.read_bytes() + b"\nchanged = True\n")
        alone, check = running.together([bare, [*running.CHECK, changed]], caches)
        timings["one file"] = Timing(check.seconds, alone.seconds)

        lines = sum(path.read_bytes().count(b"\n") for path in files)
    ratios = ", ".join(f"{kind} {timing.ratio:.2f}" for kind, timing in timings.items())
    print(
        f"{name}: {lines} lines, flake8 alone {alone.seconds:.1f} s; "
        f"{ratios} ({changed.relative_to(folder)})",
        flush=True,
    )
    return Result(name, lines, timings)


def print_summary(results: list[Result]) -> None:
    by_kind: defaultdict[str, list[tuple[Result, Timing]]] = defaultdict(list)
    for result in results:
        for kind, timing in result.timings.items():
            by_kind[kind].append((result, timing))
    print(f"\n{len(results)} projects, {sum(result.lines for result in results)} lines")
    for kind, pairs in by_kind.items():
        seconds = sum(timing.seconds for _, timing in pairs)
        bare_seconds = sum(timing.bare_seconds for _, timing in pairs)
        summary = f"{kind}: pooled {seconds / bare_seconds:.2f}"
        large = [(timing.ratio, each.name) for each, timing in pairs if each.lines >= LEAST_LINES]
        if large:
            ratio, name = max(large)
            summary += f", worst of {LEAST_LINES} lines or more {ratio:.2f} ({name})"
        print(summary)


def chosen_folders(options: argparse.Namespace) -> Iterator[tuple[str, Path]]:
    if options.folders:
        yield from ((str(folder), folder) for folder in options.folders)
        return
    for project in [*projects.pinned(), XLRON]:
        if projects.is_chosen(project.repo, options):
            yield project.repo, projects.check_out(project, options.clones)
    for pin in corpus.PINS.with_name("untuned.txt").read_text().split():
        if projects.is_chosen(pin, options):
            yield pin, corpus.unpack(pin, corpus.CACHE / "untuned")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="measure these instead")
    projects.add_options(parser)
    options = parser.parse_args()
    running.compile_package()
    folders = ((name, path) for name, path in chosen_folders(options) if any(path.rglob("*.py")))
    print_summary([measure(name, folder) for name, folder in folders])
    if not options.folders and projects.is_chosen(PLAIN_PACKAGE, options):
        measure(
            f"{PLAIN_PACKAGE}, without JAX", corpus.unpack(PLAIN_PACKAGE, corpus.CACHE / "plain")
        )


if __name__ == "__main__":
    main()
