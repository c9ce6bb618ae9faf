"""All that a check learns from the disk, as questions that a later run can ask again."""

import fnmatch
import hashlib
import io
import os
import stat
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from flake8_jax import limits
from flake8_jax.project.locating import Locator

# A kind, which names a branch of `Disk._find_out`, and its two arguments.
Question = tuple[str, str, str]
Answers = dict[Question, str]

_HEAD_BYTES = 100_000  # of a file that is too large: enough to hold its imports
_MAX_PINS_BYTES = 50_000_000


class File(NamedTuple):
    text: str  # with a fault, only good enough to look for imports in
    fault: str = ""  # why it cannot be analysed, as a clause
    stamp: tuple[int, ...] = ()  # empty unless it is a regular file


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class Disk:
    """Remembers each answer until `refresh`."""

    def __init__(self) -> None:
        self.locator = Locator()
        self.characters_read = 0
        self._files: dict[str, File] = {}
        self._answers: Answers = {}
        self._recorded: Answers = {}

    def file(self, path: str) -> File:
        """Unrecorded: ask for its "text" too if a finding may rest on it."""
        if path not in self._files:
            self._files[path] = _read(path)
            self.characters_read += len(self._files[path].text) if path.endswith(".py") else 0
        return self._files[path]

    def ask(self, kind: str, path: str, name: str = "") -> str:
        question = (kind, path, name)
        answer = self._recorded[question] = self._answer(question)
        return answer

    @contextmanager
    def recording(self) -> Iterator[Answers]:
        """What is asked meanwhile. It counts for a recording around this one too."""
        outer, self._recorded = self._recorded, {}
        try:
            yield self._recorded
        finally:
            outer.update(self._recorded)
            self._recorded = outer

    def confirms(self, answers: Answers) -> bool:
        """Whether every answer still holds. If so, they count as asked."""
        holds = all(self._answer(question) == answer for question, answer in answers.items())
        if holds:
            self._recorded.update(answers)
        return holds

    def refresh(self) -> list[str]:
        """Forget what may have changed. Returns the files that have."""
        self.locator = Locator()
        self._answers.clear()
        changed = [path for path, file in self._files.items() if file.stamp != _stamp(path)]
        for path in changed:
            del self._files[path]
        return changed

    def _answer(self, question: Question) -> str:
        if question not in self._answers:
            self._answers[question] = self._find_out(*question)
        return self._answers[question]

    def _find_out(self, kind: str, path: str, name: str) -> str:
        if kind == "text":
            return self.file(path).fault or digest(self.file(path).text)
        if kind == "module":
            return self.locator.module(path, name)
        if kind == "submodule":
            return self.locator.submodule(path, name)
        entries = self.locator.entries(path)
        matches = {each for pattern in name.split("/") for each in fnmatch.filter(entries, pattern)}
        return "/".join(sorted(matches))


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    is_regular = stat.S_ISREG(status.st_mode)  # reading a pipe would never end
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_regular else ()


def _read(path: str) -> File:
    stamp = _stamp(path)
    if not stamp:
        return File("", "it is not a file")
    is_module = path.endswith(".py")
    is_too_large = stamp[0] > (limits.MAX_IMPORTED_BYTES if is_module else _MAX_PINS_BYTES)
    try:
        with open(path, "rb") as file:
            data = file.read(_HEAD_BYTES if is_too_large else -1)
    except OSError as error:
        return File("", f"it cannot be read: {error.strerror}", stamp)
    if is_too_large:
        return File(data.decode(errors="replace"), limits.TOO_MANY_BYTES, stamp)
    if not is_module:
        return File(data.decode("utf-8-sig", "replace"), "", stamp)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return File(io.TextIOWrapper(io.BytesIO(data), encoding).read(), "", stamp)
    except (SyntaxError, ValueError, LookupError):
        return File(data.decode(errors="replace"), "Python cannot decode it", stamp)
