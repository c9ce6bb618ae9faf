"""Colour, progress, and making untrusted text safe to print."""

import os
import re
import sys
import time
import unicodedata
from typing import Self, TextIO

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
# Control and format characters, surrogates, and line and paragraph separators.
_INVISIBLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_ERASE_LINE = "\r\x1b[K"
# GitHub and Azure take `##[` and `##vso[` for a command, wherever in a line of the log they are.
LOG_COMMAND = re.compile(r"#(?=#(?:vso)?\[)")


def printable(text: str) -> str:
    """Spell out every character that could start a line or steer a terminal or a CI log."""
    text = LOG_COMMAND.sub(r"\\x23", text)
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _INVISIBLE else char for char in text
    )


def width(text: str) -> int:
    """How many columns printable text fills."""
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) == "Mn" for char in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('x') else 's'}"


def complain(message: str) -> None:
    print(f"flake8-jax: {printable(message)}", file=sys.stderr)


def _is_capable(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Paint:
    """Styles text for one stream, or leaves it plain."""

    def __init__(self, stream: TextIO, choice: str = "auto") -> None:
        if choice != "auto":
            self.enabled = choice == "always"
        elif os.environ.get("NO_COLOR"):
            self.enabled = False
        else:
            self.enabled = bool(os.environ.get("FORCE_COLOR")) or _is_capable(stream)

    def __call__(self, text: str, *styles: str) -> str:
        if not (self.enabled and text and styles):
            return text
        return f"\x1b[{';'.join(str(_STYLES[style]) for style in styles)}m{text}\x1b[0m"


class Progress:
    """A counter on the terminal that appears only once a run feels long."""

    DELAY = 1.0
    INTERVAL = 0.1

    def __init__(self, total: int, *, quiet: bool) -> None:
        self._total = total
        self._done = 0
        self._enabled = not quiet and _is_capable(sys.stderr)
        self._due = time.monotonic() + self.DELAY
        self._shown = False

    def advance(self) -> None:
        self._done += 1
        if self._enabled and time.monotonic() >= self._due:
            self._due = time.monotonic() + self.INTERVAL
            self._shown = True
            counter = f"Checked {self._done:,} of {plural(self._total, 'file')}"
            print(_ERASE_LINE + counter, end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
