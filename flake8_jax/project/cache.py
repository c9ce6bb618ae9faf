"""Findings kept on disk from one run to the next.

An entry is a file, named by a digest of the text, its path, the settings, Python's version and our
own source. It holds a checksum, then JSON: the findings, and what the check asked of the disk.
It counts only while the disk gives the same answers. Any trouble is a miss.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from flake8_jax.finding import Edit, Finding, Fix, Position, Range, Related, Severity
from flake8_jax.project.disk import Answers, digest

# Entries are spread over 256 folders, so a writer keeps the whole in bounds by looking at one.
_FOLDER_BYTES = 512 * 1024
_BLOCK_BYTES = 4096  # the least that a file takes up
_OURS = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]+)?")


class Cache:
    def __init__(self) -> None:
        self._folder = os.path.join(_home(), "findings")
        self._code = _digest_of_code()

    def key(self, text: str, *conditions: object) -> str:
        return digest(f"{self._code} {sys.version} {conditions!r}\n{text}")

    def load(self, key: str) -> tuple[list[Finding], Answers] | None:
        try:
            with open(os.path.join(self._folder, key[:2], key), "rb") as file:
                checksum, _, body = file.read(_FOLDER_BYTES).decode().partition("\n")
            if checksum != digest(key + body):
                return None
            findings, answers = json.loads(body)
            asked = {(kind, path, name): answer for kind, path, name, answer in answers}
            return [_finding(*each) for each in findings], asked
        except (OSError, ValueError, TypeError):
            return None

    def store(self, key: str, findings: list[Finding], answers: Answers) -> None:
        rows = [(*question, answer) for question, answer in answers.items()]
        body = json.dumps([findings, rows], default=_plain, separators=(",", ":"))
        folder = os.path.join(self._folder, key[:2])
        # Renamed when whole, so that a parallel run reads one entry or the other.
        draft = os.path.join(folder, f"{key}.{os.urandom(4).hex()}")
        with contextlib.suppress(OSError, ValueError):
            if len(body) < _FOLDER_BYTES // 2:
                self._make_room(folder, len(body))
                with open(draft, "xb", opener=_open_privately) as file:
                    file.write(f"{digest(key + body)}\n{body}".encode())
                os.replace(draft, os.path.join(folder, key))

    def _make_room(self, folder: str, needed: int) -> None:
        if not os.path.isdir(folder):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if not (ignore := Path(self._folder, ".gitignore")).exists():
                ignore.write_text("*\n")
        entries = []
        for entry in list(os.scandir(folder)):
            with contextlib.suppress(FileNotFoundError):  # a parallel run got there first
                if _OURS.fullmatch(entry.name):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        total = needed + _BLOCK_BYTES
        for _, size, path in sorted(entries, reverse=True):
            total += max(size, _BLOCK_BYTES)
            if total > _FOLDER_BYTES:
                Path(path).unlink(missing_ok=True)


def _open_privately(path: str, flags: int) -> int:
    """Messages and fixes quote the user's code, and the folder may be open to others."""
    return os.open(path, flags, 0o600)


def _home() -> str:
    if chosen := os.environ.get("FLAKE8_JAX_CACHE_DIR"):
        return os.path.abspath(os.path.expanduser(chosen))
    import platformdirs

    return platformdirs.user_cache_dir("flake8-jax", appauthor=False)


def _digest_of_code() -> str:
    """Not the version: every install from git has the same one."""
    total = hashlib.blake2b(digest_size=16)
    for folder, inner, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        inner[:] = sorted(each for each in inner if each != "__pycache__")
        for name in sorted(each for each in names if each.endswith((".py", ".tsv"))):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                total.update(name.encode() + b"\0" + file.read())
    return total.hexdigest()


def _plain(value: Finding | Fix | Path) -> object:
    return str(value) if isinstance(value, Path) else list(vars(value).values())


def _finding(
    code: str, level: str, where: Any, message: str, related: Any, fix: Any, *rest: Any
) -> Finding:
    places = tuple(Related(path and Path(path), _range(at), said) for path, at, said in related)
    return Finding(code, Severity(level), _range(where), message, places, fix and _fix(*fix), *rest)


def _fix(title: str, edits: Any, *rest: Any) -> Fix:
    return Fix(title, tuple(Edit(_range(at), text) for at, text in edits), *_frozen(rest))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _range(where: Any) -> Range:
    return Range(Position(*where[0]), Position(*where[1]))
