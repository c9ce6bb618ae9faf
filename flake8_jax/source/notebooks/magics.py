"""One IPython cell as plain Python, in fragments that remember where they came from."""

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from flake8_jax.source.parsing import parse, syntax_error


class Origin(Enum):
    GENERATED = auto()
    CODE = auto()
    # Part of a magic's line, where a newline would end the magic.
    INLINE = auto()
    # The empty end of a cell magic's line. `%%time` raises on a comment, so one goes below.
    BELOW = auto()


class Fragment(NamedTuple):
    """`text` is the cell's `source[start:end]` or, if generated, stands for it."""

    text: str
    start: int
    end: int
    origin: Origin


_STOP = "__timer_stop__()"
_TIMERS = ("time", "timeit")
# Cell magics that run their body as Python, in the notebook's own namespace.
_PYTHON_CELLS = (*_TIMERS, "capture", "prun", "debug")
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*(?P<magic>%%(?P<name>\w+).*)\n")
_LINE_MAGIC = re.compile(
    r"""(?P<indent>[ \t]*+)
    (?: (?: (?P<target>[^=\#\n]++) =[ \t]* )??
        (?P<magic> (?: %(?P<name>\w*) | !(?!=) ) (?:\\\n|.)* )
      | \?.* | [\w.*\[\]]+\?\??[ \t]*
    )$""",
    re.VERBOSE | re.MULTILINE,
)
# In a cell of one line, IPython runs a magic without its `%`.
_AUTOMAGIC = re.compile(
    r"\s*(?P<magic>(?P<name>timeit|time|cat|cd|conda|cp|env|load_ext|ls|mamba|matplotlib|mkdir"
    r"|mv|pip|rm|run|uv)[ \t].*)\s*"
)
_OPTIONS = {
    "timeit": re.compile(r"(?:\s+(?:-[tcqo]*[nrpv]\s*\S+|-[tcqo]+(?!\S)|--(?!\S)))*[ \t]*"),
    "time": re.compile(r"(?:\s+--no-raise-error)?[ \t]*"),
}
_TOKEN = re.compile(
    r"""(?P<comment>\#.*) | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<newline>\n) | \\\n
    | '''(?:\\[\s\S]|[^\\])*?''' | \"\"\"(?:\\[\s\S]|[^\\])*?\"\"\"
    | '(?:\\[\s\S]|[^\\'\n])*' | "(?:\\[\s\S]|[^\\"\n])*"
    """,
    re.VERBOSE,
)
_NOQA_LINE = re.compile(r"[ \t]*# noqa.*", re.IGNORECASE)
_INDENTED = re.compile(r"\s*^[ \t]+[^\s#]", re.MULTILINE)


def translate(source: str) -> list[Fragment]:
    """`source` has LF newlines and ends with one."""
    automagic = _AUTOMAGIC.fullmatch(source)
    if automagic and syntax_error(source.strip()):
        return [*_line_magic(source, automagic), _generated("\n", automagic)]
    return list(_cell(source, 0))


def _cell(source: str, start: int) -> Iterator[Fragment]:
    magic = _CELL_MAGIC.match(source, start)
    if not magic:
        # IPython forgives a cell that is indented as a whole.
        if _INDENTED.match(source, start):
            yield Fragment("if True:\n", start, start, Origin.GENERATED)
        yield from _statements(source, start)
    elif magic["name"] in _TIMERS:
        yield from _timed_cell(source, magic)
    elif magic["name"] in _PYTHON_CELLS:
        yield from _cell(source, magic.end())


def _timed_cell(source: str, magic: re.Match[str]) -> Iterator[Fragment]:
    setup, comment = _arguments(source, magic)
    has_setup = setup.text and not syntax_error(setup.text)
    fragments = [setup, _generated("\n", magic)] if has_setup else []
    fragments += [_generated(f"{_start(magic)}\n", magic), *_cell(source, magic.end())]
    yield from fragments
    # A finding lands on the stop, so the magic's noqa comment must follow it there.
    if below := _NOQA_LINE.match(source, magic.end()):
        comment = _copied(source, *below.span(), Origin.INLINE)
    elif not comment.text.strip():
        comment = _copied(source, comment.end, comment.end, Origin.BELOW)
    stop = _stop(magic, "".join(fragment.text for fragment in fragments))
    yield from (_generated(stop, magic), comment, _generated("\n", magic))


def _statements(source: str, start: int) -> Iterator[Fragment]:
    at = start
    while at < len(source):
        magic = _LINE_MAGIC.match(source, at)
        # In `print("x = %d" % x)`, what stands before the `=` is no target.
        if magic and not (magic["target"] and syntax_error(f"{magic['target']}= ...")):
            yield _copied(source, start, magic.end("indent"), Origin.CODE)
            yield from _line_magic(source, magic)
            start = at = magic.end()
        at = _next_statement(source, at)
    yield _copied(source, start, len(source), Origin.CODE)


def _next_statement(source: str, start: int) -> int:
    """Only there can a magic begin: inside brackets or a string, `%` is Python's."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "newline" and depth <= 0:
            return token.end()
    return len(source)


def _line_magic(source: str, magic: re.Match[str]) -> Iterator[Fragment]:
    target = magic.groupdict().get("target")
    binding = f"{target}= ..." if target else None
    if magic["name"] in _TIMERS:
        timed, comment = _arguments(source, magic)
        if timed.text and not syntax_error(timed.text):
            # A loop or `with` cannot follow a semicolon.
            compound = syntax_error(f"pass; {timed.text}")
            between = f"\n{magic.groupdict().get('indent', '')}" if compound else "; "
            yield from (_generated(_start(magic) + between, magic), timed)
            stop = _stop(magic, timed.text)
            yield _generated(between + stop + (f"; {binding}" if binding else ""), magic)
            yield comment
            return
    yield Fragment(binding or "pass", magic.start(), magic.end(), Origin.GENERATED)


def _arguments(source: str, magic: re.Match[str]) -> tuple[Fragment, Fragment]:
    """The statement that follows a timing magic's options, and the rest of its line."""
    start, line_end = magic.end("name"), magic.end("magic")
    if options := _OPTIONS[magic["name"]].match(source, start, line_end):
        start = options.end()
    tokens = _TOKEN.finditer(source, start, line_end)
    comment = next((token.start() for token in tokens if token.lastgroup == "comment"), line_end)
    end = start + len(source[start:comment].rstrip("; \t"))
    return _copied(source, start, end, Origin.INLINE), _copied(source, end, line_end, Origin.INLINE)


def _start(magic: re.Match[str]) -> str:
    return f'__timer_start__("{magic["name"]}")'


def _stop(magic: re.Match[str], timed: str) -> str:
    """What `%timeit` assigns stays inside it, so afterwards those names are made unknown."""
    if magic["name"] != "timeit" or syntax_error(timed):
        return _STOP
    names = [node for node in ast.walk(parse(timed)) if isinstance(node, ast.Name)]
    assigned = sorted({name.id for name in names if isinstance(name.ctx, ast.Store)})
    return f"{_STOP}; {' = '.join(assigned)} = ..." if assigned else _STOP


def _copied(source: str, start: int, end: int, origin: Origin) -> Fragment:
    return Fragment(source[start:end], start, end, origin)


def _generated(text: str, magic: re.Match[str]) -> Fragment:
    return Fragment(text, *magic.span("magic"), Origin.GENERATED)
