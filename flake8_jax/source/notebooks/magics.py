"""One IPython cell as plain Python, in fragments that remember where they came from."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from flake8_jax.library.ipython import AUTOMAGICS, INSTALL, INSTALLED, RUNNING_MAGICS, TIMING_MAGICS
from flake8_jax.source.notebooks.excerpt import Excerpt
from flake8_jax.source.notebooks.scanning import LogicalLine, comments, logical_lines
from flake8_jax.source.notebooks.variables import forgetting, variables
from flake8_jax.source.parsing import syntax_error


class Origin(Enum):
    GENERATED = auto()
    CODE = auto()
    # Part of a magic's line, where a newline would end the magic.
    INLINE = auto()
    # The noqa comment that starts a cell magic's body, or its place. `%%time` raises on one.
    BELOW = auto()


class Fragment(NamedTuple):
    """`text` is `excerpt.text[start:end]` or, if generated, stands for it."""

    text: str
    excerpt: Excerpt
    start: int
    end: int
    origin: Origin
    # `%timeit` runs its code inside a function, so what that code binds is local.
    in_timeit: bool = False
    # It stands for `%run`, which can bind any variable.
    is_run: bool = False


_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*(?P<magic>%%.*)\n")
_NAME = re.compile(r"%*(\w*)")
_COMMAND = re.compile(r"\s*(?P<magic>(?P<name>\w+)[ \t]+[^\s=,](?:\\\n|.)*)\s*")
_OPTIONS = {
    name: re.compile(rf"(?:(?:\s|\\\n)+(?:{options}|--)(?!\S))*(?:\s|\\\n)*")
    for name, options in RUNNING_MAGICS.items()
}
_INSTALL = re.compile(rf"^[^#\n]*?{INSTALL}((?:\\\n|[^#\n])*)", re.MULTILINE)
_PINNED = re.compile(r"(?:jax|flax)\S*? ?[<>=~]")
_PROMPT = re.compile(r"[ \t]*(?:>>>|In \[\d+\]:)(?: |$)", re.MULTILINE)
_ANY_PROMPT = re.compile(r"[ \t]*(?:>>>|In \[\d+\]:|\.{3,}:|\.\.\.)(?: |$)|")
_NOQA_LINE = re.compile(r"[ \t]*# noqa.*", re.IGNORECASE)
# On `%%timeit setup`, a noqa for no timing code is meant for the setup.
_OTHER_CODES = re.compile(r"noqa:(?!.*JAX3)", re.IGNORECASE)


class _Magic:
    """A magic's name, the statement after its options, and the comment after that."""

    def __init__(self, excerpt: Excerpt, start: int, end: int) -> None:
        self._place = excerpt, start, end
        text = excerpt.text
        name = _NAME.match(text, start)
        assert name
        self.name = name[1]
        self.text = text[start:end]
        options = _OPTIONS[self.name].match(text, name.end(), end) if self.runs else None
        first = (options or name).end()
        comment = next((each.start() for each in comments(text, first, end)), end)
        last = first + len(text[first:comment].rstrip("; \t"))
        self.statement = copied(excerpt, first, last, Origin.INLINE)
        self.comment = copied(excerpt, last, end, Origin.INLINE)

    @property
    def runs(self) -> bool:
        return self.name in RUNNING_MAGICS

    @property
    def runs_a_statement(self) -> bool:
        return self.runs and bool(self.statement.text) and not syntax_error(self.statement.text)

    def generated(self, text: str) -> Fragment:
        return Fragment(text, *self._place, Origin.GENERATED)

    def timed(self, setup: list[Fragment], body: list[Fragment], gap: str) -> list[Fragment]:
        """The body between the two calls that the analysis takes for clocks."""
        fragments = [*setup, self.generated(f'__timer_start__("{self.name}"){gap}'), *body]
        if self.name != "timeit":
            return [*fragments, self.generated("__timer_stop__()")]
        stop = _joined("__timer_stop__()", forgetting(variables(text_of(fragments)).assigned))
        return [*(each._replace(in_timeit=True) for each in fragments), self.generated(stop)]


def translate(cell: Excerpt, is_timed: bool = False) -> list[Fragment]:
    """The fragments are whole lines between them."""
    cell = _unwrapped(cell)
    if header := _CELL_MAGIC.match(cell.text):
        return _cell_magic(_Magic(cell, *header.span("magic")), cell.after(header.end()), is_timed)
    if is_timed and (noqa := _NOQA_LINE.match(cell.text)):
        cell = cell.after(noqa.end() + 1)  # it is the timing magic's
    if not syntax_error(cell.text):
        return [copied(cell, 0, len(cell.text), Origin.CODE)]
    command = _COMMAND.fullmatch(cell.text)
    if command and command["name"] in AUTOMAGICS:
        magic = _Magic(cell, *command.span("magic"))
        return [*_line_magic(magic, "", ""), magic.generated("\n")]
    return list(_statements(cell))


def may_be_a_command(cell: Excerpt) -> bool:
    """Whether it could be an alias or an extension's magic, written without a `%`."""
    return bool(_COMMAND.fullmatch(cell.text))


def _unwrapped(cell: Excerpt) -> Excerpt:
    """IPython forgives a cell that is indented as a whole, or pasted with its prompts."""
    if _PROMPT.search(cell.text):
        prompts = (_PROMPT.match(cell.text, line.start) for line in logical_lines(cell.text))
        if prompt := next(filter(None, prompts), None):
            cell = cell.without(f"{prompt[0].rstrip()} ", _prompt_width)
    return cell.dedented()


def _prompt_width(line: str) -> int:
    prompt = _ANY_PROMPT.match(line)
    return prompt.end() if prompt else 0


def _cell_magic(magic: _Magic, body: Excerpt, is_timed: bool) -> list[Fragment]:
    newline = magic.generated("\n")
    if not magic.runs:
        forgotten = forgetting(variables(body.text).assigned)
        installed = _installing(body.text) if magic.name in ("bash", "sh", "shell") else ""
        return [magic.generated(_joined(forgotten, installed)), newline]
    for_setup, for_stop = magic.generated(""), magic.comment
    if magic.name not in TIMING_MAGICS or _OTHER_CODES.search(magic.comment.text):
        for_setup, for_stop = for_stop, for_setup
    setup = [magic.statement, for_setup, newline] if magic.runs_a_statement else []
    if magic.name not in TIMING_MAGICS:
        return [*setup, *translate(body, is_timed)]
    if variables(magic.statement.text).imported:
        setup.insert(0, magic.generated("if True: "))  # so that no later code counts on the import
    # A finding lands on the stop, so the magic's noqa comment must follow it there.
    timed = magic.timed(setup, translate(body, is_timed=True), "\n")
    return [*timed, _noqa_place(for_stop, body), newline]


def _noqa_place(comment: Fragment, body: Excerpt) -> Fragment:
    """The comment of a cell magic, or else the first line below all of the cell's magics."""
    body = _unwrapped(body)
    while header := _CELL_MAGIC.match(body.text):
        body = _unwrapped(body.after(header.end()))
    if below := _NOQA_LINE.match(body.text):
        return copied(body, *below.span(), Origin.BELOW)
    if comment.text.strip():
        return comment
    if may_be_a_command(body) and syntax_error(body.text):
        return comment._replace(origin=Origin.GENERATED)
    return copied(body, 0, 0, Origin.BELOW)


def _statements(cell: Excerpt) -> Iterator[Fragment]:
    done = 0
    for line in logical_lines(cell.text):
        if line.escape is not None:
            before = cell.text[line.start : line.escape]
            indent = before[: len(before) - len(before.lstrip(" \t"))]
            yield copied(cell, done, line.start + len(indent), Origin.CODE)
            magic = _Magic(cell, line.escape, line.end)
            yield from _line_magic(magic, indent, _binding(cell, line))
            done = line.end
    yield copied(cell, done, len(cell.text), Origin.CODE)


def _binding(cell: Excerpt, line: LogicalLine) -> str:
    """`t = ...` for `t = %timeit -o f(x)`. A line that asks for help runs nothing."""
    target = cell.text[line.start : line.escape].strip()
    is_help = cell.text[line.escape : line.end].startswith("?")
    return f"{target} ..." if target and not is_help else ""


def _line_magic(magic: _Magic, indent: str, binding: str) -> list[Fragment]:
    statement = magic.statement
    if magic.name == "run":
        return [magic.generated(binding or "pass")._replace(is_run=True)]
    if not magic.runs_a_statement:
        forgotten = forgetting(variables(statement.text.strip()).assigned)
        return [magic.generated(_joined(binding, forgotten, _installing(magic.text)) or "pass")]
    # A loop or `with` cannot follow a semicolon.
    gap = f"\n{indent}" if syntax_error(f"pass; {statement.text}") else "; "
    if magic.name in TIMING_MAGICS:
        fragments = magic.timed([], [statement, magic.generated(gap)], gap)
        return [*fragments, magic.generated(binding and f"; {binding}"), magic.comment]
    # To run an expression under a profiler is to use it.
    use = "" if syntax_error(f"({statement.text})") else "__result__ = "
    after = magic.generated(binding and gap + binding)
    return [magic.generated(use), statement, after, magic.comment]


def _installing(commands: str) -> str:
    """A statement that keeps what shell commands install, if they pin JAX or Flax."""
    packages = " ".join(_INSTALL.findall(commands)).replace("\\\n", " ").replace("'", '"')
    return f"{INSTALLED} = {packages!r}" if _PINNED.search(packages) else ""


def _joined(*statements: str) -> str:
    return "; ".join(filter(None, statements))


def copied(excerpt: Excerpt, start: int, end: int, origin: Origin) -> Fragment:
    return Fragment(excerpt.text[start:end], excerpt, start, end, origin)


def text_of(fragments: list[Fragment]) -> str:
    return "".join(fragment.text for fragment in fragments)
