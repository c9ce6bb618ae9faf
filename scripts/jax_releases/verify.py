"""Compares removals.tsv with imported releases, since reading their source can go wrong.

    cd scripts && python -m jax_releases.verify FOLDER PYTHON...

FOLDER is the one that the table was written from. Each PYTHON has one release of JAX installed.
It prints each disagreement, and exits with 1 if there is one.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flake8_jax.library.removals import Fit, Removal, option_row, table, version_of
from jax_releases import options
from jax_releases.release import Release
from jax_releases.removals import has_keyword_rows, is_listed_by_hand

ROWS = [row for name in table().names for row in table().rows(name)]
_EXPLAINED = {
    "jax.experimental.host_callback.call",  # listed rightly: what is left only raises
    # Taken by a wrapper, whose signature is not the one that `inspect` shows.
    "jax.checkpoint(concrete=)",
    "jax.jit(fun=)",
    "jax.remat(concrete=)",
    # Lost, but in a way that the source does not show, so never reported.
    "jax.experimental.mosaic.gpu.core.libdevice_path",
    "jax.lax.prod(xs=)",
    "jax.lax.random_gamma_grad(a=)",
    "jax.lax.random_gamma_grad(x=)",
    "jax.scipy.linalg.polar(maxiter=)",
    "jax.scipy.special.betaln(x=)",
    "jax.scipy.special.betaln(y=)",
}


def probe(python: str, names: set[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        answers = Path(folder, "answers.json")
        command = [python, "-I", str(Path(__file__).with_name("probe.py")), str(answers)]
        subprocess.run(command, input=json.dumps(sorted(names)), text=True, check=True)
        found: dict[str, Any] = json.loads(answers.read_text("utf-8"))
        return found


def disagreements(python: str, so_far: list[Release]) -> Iterator[str]:
    """About all that the last of these releases, or an older one, has offered."""
    release = version_of(so_far[-1].version)
    offered = set[str]().union(*[each.offered for each in so_far])
    names = offered | {row.name for row in ROWS if "(" not in row.name and row.holds_in(release)}
    successors = {row.successor.lstrip("-") for row in ROWS if row.fit is Fit.SAME}
    real = probe(python, names | successors)
    gone = {row.name for row in ROWS if row.holds_in(release) and row.fit is not Fit.IMPORT}

    def is_gone(name: str) -> bool:
        return bool(name) and (name in gone or is_gone(name.rpartition(".")[0]))

    for name in sorted(names):
        if name in real["identity"] and is_gone(name):
            yield f"{name} works, but is listed"
        elif name in real["missing"] and not is_gone(name):
            yield f"{name} is missing, but is not listed"
    for name in sorted(filter(has_keyword_rows, offered)):
        signatures = [each.signature(name) for each in so_far if name in each.offered]
        keywords = {keyword for each in signatures if each for keyword in each.keywords}
        for keyword in sorted(keywords - set(real["keywords"].get(name) or keywords)):
            if f"{name}({keyword}=)" not in gone and not keyword.startswith("_"):
                yield f"{name}({keyword}=) is not taken, but is not listed"
    for name in sorted(gone):
        function, _, keyword = name.removesuffix("=)").partition("(")
        if (real["keywords"].get(function) or {}).get(keyword):
            yield f"{name} is taken, but is listed"
    for option in sorted(set[str]().union(*map(options.defined, so_far))):
        if option in real["options"] and option_row(option) in gone:
            yield f"the option {option} exists, but is listed"
    for row in ROWS:
        if row.fit is Fit.SAME and version_of(row.needs or "0") <= release:
            yield from _of_successor(row, real, was_offered=row.name in offered)


def _of_successor(row: Removal, real: dict[str, Any], *, was_offered: bool) -> Iterator[str]:
    old, new = (real["identity"].get(name) for name in (row.name, row.successor))
    if not was_offered or not row.successor.startswith("jax."):
        return
    if row.successor in real["missing"]:
        yield f"{row.successor} is missing, but succeeds {row.name}"
    elif old and new and old != new and not is_listed_by_hand(row.name):
        yield f"{row.successor} is not the same object as {row.name}"
    elif new and not row.module and row.successor not in real["reached"]:
        yield f"{row.successor} needs an import, but {row.name} names none"


def main(folder: Path, pythons: list[str]) -> int:
    releases = [Release(version, folder / version) for version in table().releases]
    count = 0
    for python in pythons:
        command = [python, "-c", "from importlib.metadata import version; print(version('jax'))"]
        version = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        so_far = releases[: table().releases.index(version) + 1]
        for line in disagreements(python, so_far):
            if line.partition(" ")[0] not in _EXPLAINED:
                print(f"{version}: {line}")
                count += 1
        print(f"{version}: checked", flush=True)
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
