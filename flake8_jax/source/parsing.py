"""Calls libcst's parser, cheaply, and on the valid Python that it rejects."""

import re
from functools import lru_cache

import libcst as cst

_PARENTHESIZED_TARGET = re.compile(r"(?m)^([ \t]*)(\(+ *)([\w.]+)( *\)+)(?= *:)")
_LONE_BACKSLASH = re.compile(r"(?m)^([ \t\f]*)\\$")

# Half of a tree's nodes are one of a few spaces, line ends, dots and commas. They are immutable and
# we never ask where one is, so they can be shared. The parser looks these names up as it builds.
_LAYOUT = {
    name: getattr(cst, name)
    for name in ("SimpleWhitespace", "Newline", "TrailingWhitespace", "Dot", "Comma")
}
_SHARED_LAYOUT = {name: lru_cache(maxsize=256)(kind) for name, kind in _LAYOUT.items()}


def parse(text: str) -> tuple[cst.Module, str] | None:
    """The tree, and the text that it was made from, in which every column is where it was."""
    if module := _attempt(text):
        return module, text
    text = _PARENTHESIZED_TARGET.sub(lambda m: m[1] + m[3] + " " * len(m[2] + m[4]), text)
    text = _LONE_BACKSLASH.sub(r"\1#", text)
    return (module, text) if (module := _attempt(text)) else None


def _attempt(text: str) -> cst.Module | None:
    vars(cst).update(_SHARED_LAYOUT)
    try:
        return cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError):
        return None
    finally:
        vars(cst).update(_LAYOUT)
