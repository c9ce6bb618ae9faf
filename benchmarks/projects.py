"""Public projects at pinned commits: their files, and the linter's findings. They are never run."""

import argparse
import io
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import corpus

PINS = Path(__file__).with_name("projects.txt")
# Code, and the files that may pin JAX or Python.
KEPT = re.compile(r"\.(py|ipynb|md|toml|cfg|lock|ya?ml|python-version)$|require.*\.(txt|in)$")


class Project(NamedTuple):
    repo: str  # OWNER/NAME on GitHub
    commit: str


class Place(NamedTuple):
    path: str
    line: str  # "12", or "cell3:12" in a notebook

    @property
    def cell(self) -> int:
        """The number of the notebook's cell, or 0 in a Python file."""
        return int(self.line.rpartition(":")[0].removeprefix("cell") or 0)

    @property
    def row(self) -> int:
        return int(self.line.rpartition(":")[2])

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Finding(NamedTuple):
    place: Place
    related: list[Place]
    code: str
    message: str
    fix: dict[str, Any] | None  # as in the JSON output


def pinned() -> list[Project]:
    return [Project(*line.split()) for line in PINS.read_text().splitlines()]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clones",
        type=Path,
        default=corpus.CACHE / "clones",
        metavar="DIR",
        help="holds a git directory at OWNER+NAME/repo for each project; missing ones are fetched",
    )
    parser.add_argument(
        "--projects",
        type=lambda text: text.lower().split(","),
        default=[""],
        metavar="NAMES",
        help="only the projects whose OWNER/NAME contains one of these, comma-separated",
    )


def is_chosen(name: str, options: argparse.Namespace) -> bool:
    return any(part in name.lower() for part in options.projects)


def check_out(project: Project, clones: Path) -> Path:
    """A folder with the project's code and pins. It is kept for later runs, so do not change it."""
    name = project.repo.replace("/", "+")
    target = corpus.CACHE / "projects" / f"{name}-{project.commit[:10]}"
    if not target.exists():
        clone = clones / name / "repo"
        _fetch_if_missing(project, clone)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, "tree")
            _write_files(clone, project.commit, draft)
            (draft / "pyproject.toml").touch()  # marks the project's root, as .git would
            draft.rename(target)
    return target


def check(folder: Path, *arguments: str) -> list[Finding]:
    """The findings of `flake8-jax check`, with the project's settings and noqa comments ignored."""
    # Without -P, a module of the project could be imported in place of one that the linter needs.
    command = [sys.executable, "-P", "-m", "flake8_jax", "check", "--isolated", "--disable-noqa"]
    options = ["--no-cache", "--exit-zero", "--output-format=json", *arguments]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"checking {folder} failed: {done.stderr[-1000:]}")
    return [_finding(each) for each in json.loads(done.stdout)]


def _finding(entry: dict[str, Any]) -> Finding:
    related = [_place(each) for each in entry["related"]]
    return Finding(_place(entry), related, entry["code"], entry["message"], entry["fix"])


def _place(entry: dict[str, Any]) -> Place:
    cell = f"cell{entry['cell']}:" if entry["cell"] else ""
    return Place(Path(entry["filename"]).as_posix(), f"{cell}{entry['location']['row']}")


def _git(clone: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    command = ["git", f"--git-dir={clone}", *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def _fetch_if_missing(project: Project, clone: Path) -> None:
    if not clone.exists():
        clone.mkdir(parents=True)
        _git(clone, "init", "--quiet", "--bare")
    if _git(clone, "cat-file", "--batch-check", stdin=project.commit.encode()).endswith(
        b"missing\n"
    ):
        url = f"https://github.com/{project.repo}"
        _git(clone, "fetch", "--quiet", "--depth=1", url, project.commit)


def _write_files(clone: Path, commit: str, folder: Path) -> None:
    """Reads blob by blob: unlike a checkout, that works in a clone that lacks its large files."""
    listing = _git(clone, "ls-tree", "-rz", commit).decode(errors="surrogateescape")
    entries = (entry.split(maxsplit=3) for entry in listing.split("\0") if entry)
    blobs = {name: blob for _, kind, blob, name in entries if kind == "blob" and KEPT.search(name)}
    request = "\n".join(blobs.values()).encode()
    stream = io.BytesIO(_git(clone, "cat-file", "--batch", stdin=request))
    for name in blobs:
        size = stream.readline().split()[-1]
        if size != b"missing":
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(stream.read(int(size) + 1).removesuffix(b"\n"))
