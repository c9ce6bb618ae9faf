"""What a module's `# noqa` comments silence, by flake8's rules."""

import contextlib
import io
import re
import tokenize
import warnings
from functools import cached_property

from flake8.defaults import NOQA_FILE, NOQA_INLINE_REGEXP


class Noqa:
    def __init__(self, text: str) -> None:
        self._lines = io.StringIO(text).readlines() if NOQA_INLINE_REGEXP.search(text) else []
        self._skips_file = bool(NOQA_FILE.search(text)) and any(
            map(NOQA_FILE.match, text.split("\n"))
        )

    def silences(self, line: int, code: str) -> bool:
        first, last = self._joined.get(line, (line, line))
        comment = NOQA_INLINE_REGEXP.search("".join(self._lines[first - 1 : last]))
        if self._skips_file or comment is None:
            return self._skips_file
        codes = tuple(re.findall(r"[^,\s]+", comment["codes"] or ""))
        return not codes or code.startswith(codes)

    @cached_property
    def _joined(self) -> dict[int, tuple[int, int]]:
        """The first and last of the lines that a backslash or a string joins, for each of them."""
        joined: dict[int, tuple[int, int]] = {}
        first = 1
        with (
            contextlib.suppress(tokenize.TokenError, SyntaxError),
            warnings.catch_warnings(action="ignore"),
        ):
            for token in tokenize.generate_tokens(iter(self._lines).__next__):
                if token.type in (tokenize.NL, tokenize.NEWLINE):
                    last = token.start[0]
                    if last > first:
                        joined.update(dict.fromkeys(range(first, last + 1), (first, last)))
                    first = last + 1
        return joined
