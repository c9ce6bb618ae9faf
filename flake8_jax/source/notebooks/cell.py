"""One cell as Python, with the way back from that code to what its author wrote."""

import keyword
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence, Set
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple, Self

from flake8_jax.finding import Edit, NoFixError, Position, Range
from flake8_jax.source.notebooks import magics
from flake8_jax.source.notebooks.excerpt import Excerpt
from flake8_jax.source.notebooks.magics import Fragment, Origin
from flake8_jax.source.notebooks.scanning import takes_a_comment
from flake8_jax.source.notebooks.variables import Variables, forgetting, variables
from flake8_jax.source.parsing import syntax_error
from flake8_jax.source.splice import Lines, with_lf

_FINAL_CALL = re.compile(r"^[\w.]+\(.*\)(?=\n?\Z)", re.MULTILINE)
_NO_CODE = re.compile(r"(?:\s|#.*)*+")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Splice(NamedTuple):
    """An edit of a cell's `code`, by offsets."""

    start: int
    end: int
    text: str


class Cell:
    """`number` is None where positions are the file's own. `tags` is any text that lists them."""

    def __init__(self, excerpt: Excerpt, number: int | None = None, tags: str = "") -> None:
        self.excerpt = excerpt
        self.number = number
        self.is_meant_to_raise = "raises-exception" in tags
        self.may_not_run = "skip-execution" in tags
        self._take(magics.translate(excerpt))
        self.error = syntax_error(self.code)
        if self.error:
            self._take(self._commented_out(self.error.lineno or 1))

    @classmethod
    def of_source(cls, source: str, number: int, tags: str = "") -> Self:
        lines = Lines(with_lf(source))
        return cls(Excerpt.of(lines, 1, len(lines)), number, tags)

    def _take(self, fragments: list[Fragment]) -> None:
        self._fragments = fragments
        self.code = magics.text_of(fragments)
        self._starts = [0, *accumulate(len(fragment.text) for fragment in fragments)][:-1]

    @cached_property
    def variables(self) -> Variables:
        return variables(self.code)

    @property
    def uses_run(self) -> bool:
        return any(fragment.is_run for fragment in self._fragments)

    def forget_at_run(self, names: Set[str]) -> None:
        """Make each `%run` forget these variables, and those that the cell has assigned by then."""
        fragments = list(self._fragments)
        for index, fragment in enumerate(fragments):
            if fragment.is_run:
                own = variables(self.code[: self._starts[index]]).assigned
                if forgotten := forgetting(own | names):
                    fragments[index] = fragment._replace(text=f"{fragment.text}; {forgotten}")
        self._take(fragments)

    def _commented_out(self, bad_line: int) -> list[Fragment]:
        """Only the line in error, as a comment: somewhere to report, and to find a noqa."""
        offset = min(Lines(self.code).offset(Position(bad_line, 0)), len(self.code) - 1)
        fragment, at = self._trace(bisect_right(self._starts, offset) - 1, offset)
        excerpt = fragment.excerpt
        start, end = excerpt.text.rfind("\n", 0, at) + 1, excerpt.text.index("\n", at)
        # IPython may understand more than we do, and a comment must not change what it runs.
        is_command = magics.may_be_a_command(excerpt) and not keyword.iskeyword(
            excerpt.text.split()[0]
        )
        is_python = fragment.origin is Origin.CODE and end < fragment.end and not is_command
        is_open = is_python and takes_a_comment(excerpt.text, end)
        text = _NOT_TEXT.sub("?", excerpt.text[start:end])
        return [
            Fragment("# ", excerpt, start, end, Origin.GENERATED),
            Fragment(text, excerpt, start, end, Origin.INLINE if is_open else Origin.GENERATED),
            Fragment("\n", excerpt, start, end, Origin.GENERATED),
        ]

    def _trace(self, index: int, offset: int) -> tuple[Fragment, int]:
        """A fragment, and where an offset of `code` lies in its excerpt."""
        fragment = self._fragments[index]
        if fragment.origin is Origin.GENERATED:
            return fragment, fragment.start
        return fragment, min(fragment.start + offset - self._starts[index], fragment.end)

    def range(self, start: int, end: int) -> Range:
        """Where the author wrote `code[start:end]`."""
        end = min(end, len(self.code) - 1)
        first = bisect_right(self._starts, start) - 1
        opening, start = self._trace(first, start)
        closing, end = self._trace(max(bisect_left(self._starts, end) - 1, first), end)
        if closing.origin is Origin.GENERATED:
            end = closing.end
        position = opening.excerpt.position(start)
        return Range(position, max(position, closing.excerpt.position(end)))

    def edits(self, splices: Sequence[Splice]) -> list[Edit]:
        """The same edits, of what the author wrote. Raises `NoFixError`."""
        edits = [self._edit(*splice) for splice in splices]
        self._check_timeit(splices)
        return edits

    def _edit(self, start: int, end: int, text: str) -> Edit:
        if end > len(self.code):
            raise NoFixError("the code to change does not lie in one cell")
        first = max(bisect_left(self._starts, start) - 1, 0)
        for index in range(first, bisect_right(self._starts, start)):
            fragment, at = self._trace(index, start)
            if end > self._starts[index] + len(fragment.text):
                continue
            excerpt, origin, stop = fragment.excerpt, fragment.origin, at + end - start
            if origin is Origin.CODE:
                shown = self._not_displayed(text, excerpt, at) if start == end else text
                return excerpt.edit(at, stop, shown)
            if origin is Origin.GENERATED or "\n" in text:
                continue
            if origin is Origin.BELOW and end - start == len(fragment.text):
                # The comment has a line to itself, which comes and goes with it.
                return excerpt.edit(at, stop + bool(fragment.text), text and f"{text.lstrip()}\n")
            return excerpt.edit(at, stop, text)
        raise NoFixError("it would have to rewrite a magic, or add a line to one")

    @staticmethod
    def _not_displayed(text: str, excerpt: Excerpt, at: int) -> str:
        """A cell shows the value of its last line, unless that ends in a semicolon."""
        is_last = "\n" in text and _NO_CODE.fullmatch(excerpt.text, at)
        return _FINAL_CALL.sub(r"\g<0>;", text) if is_last else text

    def _check_timeit(self, splices: Sequence[Splice]) -> None:
        """To assign a variable of the notebook there would leave it unbound where it is read."""
        for start, end in self._timeit_scopes:
            inside = [each for each in splices if start <= each.start and each.end <= end]
            if not inside:
                continue
            old, new = variables(self.code[start:end]), variables(self.spliced(inside, start, end))
            if names := old.free & (new.bound - old.bound):
                raise NoFixError(f"assigning `{min(names)}` under %timeit would make it local")

    @cached_property
    def _timeit_scopes(self) -> list[tuple[int, int]]:
        runs = groupby(enumerate(self._fragments), lambda item: item[1].in_timeit)
        scopes = (list(run) for in_timeit, run in runs if in_timeit)
        return [(self._starts[run[0][0]], self._starts[run[-1][0] + 1]) for run in scopes]

    def spliced(self, splices: Sequence[Splice], start: int = 0, end: int | None = None) -> str:
        """`code[start:end]` after the edits."""
        parts = []
        for splice in sorted(splices, key=lambda splice: splice[:2]):
            parts += [self.code[start : splice.start], splice.text]
            start = splice.end
        return "".join([*parts, self.code[start:end]])
