"""Plain data kept on disk, for the next run and for the other processes of this one.

An entry is a file, named by a digest of its key, Python's version and our own source. It holds a
checksum, then JSON. Any trouble is a miss.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flake8_jax.project.disk import digest

# Entries are spread over 256 folders, so a writer keeps the whole in bounds by looking at one.
_FOLDER_BYTES = 512 * 1024
_BLOCK_BYTES = 4096  # the least that a file takes up
_OURS = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]+)?")
# How long to wait for another process, which may have been suspended, before doing its work.
_PATIENCE_SECONDS = 30
_PAUSE_SECONDS = 0.005


class BusyError(Exception):
    """Another process is making the entry."""


class Cache:
    def __init__(self, home: str = "", *, stores: bool = True) -> None:
        self.stores = stores
        self._folder = os.path.join(home or _home(), "findings")
        self._code = _digest_of_code()

    def load(self, key: str) -> Any:
        """None if there is no sound entry."""
        name = self._name(key)
        try:
            with open(os.path.join(self._folder, name[:2], name), "rb") as file:
                checksum, _, body = file.read(_FOLDER_BYTES).decode().partition("\n")
            return json.loads(body) if checksum == digest(name + body) else None
        except (OSError, ValueError):
            return None

    def store(self, key: str, data: object) -> None:
        if not self.stores:
            return
        name = self._name(key)
        body = json.dumps(data, default=_plain, separators=(",", ":"))
        folder = os.path.join(self._folder, name[:2])
        # Renamed when whole, so that a parallel run reads one entry or the other.
        draft = os.path.join(folder, f"{name}.{os.urandom(4).hex()}")
        with contextlib.suppress(OSError, ValueError):
            if len(body) < _FOLDER_BYTES // 2:
                self._make_room(folder, len(body))
                with open(draft, "xb", opener=_open_privately) as file:
                    file.write(f"{digest(name + body)}\n{body}".encode())
                os.replace(draft, os.path.join(folder, name))

    @contextlib.contextmanager
    def claim(self, key: str, *, waits: bool) -> Iterator[None]:
        """Keep other processes from making an entry meanwhile, where files can be locked.

        Unless it `waits`, raises BusyError if one is making it.
        """
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, ValueError, ImportError):
                self._make_folder()
                path = os.path.join(self._folder, "claims")
                file = stack.enter_context(open(path, "ab", opener=_open_privately))
                _lock(file.fileno(), int(self._name(key)[:7], 16), waits)
            yield

    def _name(self, key: str) -> str:
        return digest(f"{self._code} {sys.version} {key}")

    def _make_folder(self) -> None:
        if not (ignore := Path(self._folder, ".gitignore")).exists():
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            ignore.write_text("*\n")

    def _make_room(self, folder: str, needed: int) -> None:
        if not os.path.isdir(folder):
            self._make_folder()
            os.makedirs(folder, mode=0o700, exist_ok=True)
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


def _lock(descriptor: int, byte: int, waits: bool) -> None:
    """One byte of one file stands for each entry. The lock ends with the process."""
    import fcntl  # Windows has none, and some work is done twice there

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            return
        except (BlockingIOError, PermissionError):
            if not waits:
                raise BusyError from None
        time.sleep(_PAUSE_SECONDS)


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


def _plain(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    return str(value) if isinstance(value, Path) else list(vars(value).values())
