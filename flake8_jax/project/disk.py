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
        self.stand_ins: dict[str, str] = {}  # unsaved texts, by the path of their file
        self._files: dict[str, File] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}  # of each file, when it was read
        self._answers: Answers = {}
        self._recordings: list[Answers] = []  # those under way, the innermost last

    def file(self, path: str) -> File:
        """Unrecorded: then ask for its "text" too, if a finding may rest on it."""
        if path not in self._files:
            file = self._files[path] = self.read(path)
            self.characters_read += len(file.text) if path.endswith(".py") else 0
            if self._stamps.get(path) != file.stamp:
                self._answers.pop(("text", path, ""), None)
            self._stamps[path] = file.stamp
        return self._files[path]

    def read(self, path: str) -> File:
        """Neither recorded nor kept."""
        if path not in self.stand_ins:
            return self._files.get(path) or _read(path)
        is_too_large = len(self.stand_ins[path]) > limits.MAX_IMPORTED_BYTES
        return File(self.stand_ins[path], limits.TOO_MANY_BYTES * is_too_large, self.stamp(path))

    def stamp(self, path: str) -> tuple[int, ...]:
        """It changes when the text does. Empty unless there is a regular file."""
        return (hash(self.stand_ins[path]),) if path in self.stand_ins else _stamp(path)

    def stand_in(self, path: str, text: str | None) -> None:
        """Take a text for a file's content. With None, read the file again."""
        if text is None:
            del self.stand_ins[path]
        else:
            self.stand_ins[path] = text
        self._forget(path)

    def release(self) -> None:
        """Let go of the texts. Their digests stay, so no file is read just to confirm an answer."""
        self._files.clear()
        self._forget_folders()
        self.characters_read = 0

    def ask(self, kind: str, path: str, name: str = "") -> str:
        question = (kind, path, name)
        answer = self._answer(question)
        for recording in self._recordings:
            recording[question] = answer
        return answer

    @contextmanager
    def recording(self) -> Iterator[Answers]:
        """What is asked meanwhile. It counts for a recording around this one too."""
        self._recordings.append({})
        try:
            yield self._recordings[-1]
        finally:
            self._recordings.pop()

    def confirms(self, answers: Answers) -> bool:
        """Whether every answer still holds. If so, they count as asked."""
        holds = all(self._answer(question) == answer for question, answer in answers.items())
        for recording in self._recordings if holds else ():
            recording.update(answers)
        return holds

    def refresh(self) -> list[str]:
        """Forget what may have changed. Returns the files that have."""
        self._forget_folders()
        changed = [path for path, stamp in self._stamps.items() if stamp != self.stamp(path)]
        for path in changed:
            self._forget(path)
        return changed

    def _forget_folders(self) -> None:
        self.locator = Locator()
        self._answers = {asked: said for asked, said in self._answers.items() if asked[0] == "text"}

    def _forget(self, path: str) -> None:
        self._files.pop(path, None)
        self._stamps.pop(path, None)
        self._answers.pop(("text", path, ""), None)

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
