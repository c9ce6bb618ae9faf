"""What a module's `# noqa` comments silence, by flake8's rules."""

import re
from functools import cached_property

from flake8.defaults import NOQA_FILE, NOQA_INLINE_REGEXP

from flake8_jax.source import comments
from flake8_jax.source.splice import Lines


class Noqa:
    def __init__(self, text: str) -> None:
        self._text = text
        self._has_comments = bool(NOQA_INLINE_REGEXP.search(text))
        self._skips_file = "noqa" in text.lower() and any(map(NOQA_FILE.match, text.split("\n")))

    def silences(self, line: int, code: str) -> bool:
        if self._skips_file or not self._has_comments:
            return self._skips_file
        row = self._rows.get(line) or comments.JoinedLines(line, line, None)
        comment = row.noqa(self._lines)
        codes = tuple(re.findall(r"[^,\s]+", comment["codes"] or "")) if comment else ()
        return comment is not None and (not codes or code.startswith(codes))

    @cached_property
    def _rows(self) -> dict[int, comments.JoinedLines]:
        return comments.rows(self._text)

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self._text)
