"""The .ipynb file: reading its code cells, and rewriting only their changed lines."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

from flake8_jax import limits
from flake8_jax.finding import Edit
from flake8_jax.source.document import Location
from flake8_jax.source.encoding import UnreadableError, encode
from flake8_jax.source.notebooks.metadata import get, is_python, is_python_notebook
from flake8_jax.source.notebooks.notebook import CellList
from flake8_jax.source.splice import Lines

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_ESCAPED_LINE = re.compile(r"(?:[^\\]+|\\[^n])*+(?:\\n)?")


class _Span(NamedTuple):
    start: int
    end: int


class Ipynb(CellList):
    def __init__(self, text: str) -> None:
        self.text = text
        super().__init__(*_python_cells(text))

    @cached_property
    def _layout(self) -> "_Layout":
        return _Layout(self.text)

    def file_line(self, location: Location) -> int:
        return (
            self._layout.line_of(location.cell, location.range.start.line) if location.cell else 1
        )

    def _with(self, edits: Mapping[int | None, list[Edit]]) -> Self:
        return type(self)(self._layout.with_sources(self._changed_sources(edits)))

    def encode(self, original: bytes) -> bytes:
        return encode(self.text, original, "utf-8")


def _python_cells(text: str) -> tuple[dict[int, str], dict[int, str]]:
    """The source and the tags of each Python cell, by its number among all cells, from 1."""
    # Editors create a new notebook as an empty file.
    if not text.strip():
        return {}, {}
    notebook = _load(text)
    if not is_python_notebook(notebook.get("metadata")):
        return {}, {}
    cells, tags = {}, {}
    for number, cell in enumerate(notebook["cells"], 1):
        if get(cell, "cell_type") not in ("code", "markdown", "raw"):
            raise UnreadableError(f"the `cell_type` of cell {number} is not code, markdown or raw")
        language = get(cell, "metadata", "vscode", "languageId")
        if cell["cell_type"] == "code" and is_python(language):
            tags[number] = str(get(cell, "metadata", "tags"))
            try:
                cells[number] = "".join(cell.get("source"))
            except TypeError:
                raise UnreadableError(f"the `source` of cell {number} is not text") from None
    if fault := limits.size_fault("\n".join(cells.values())):
        raise UnreadableError(fault)
    return cells, tags


def _load(text: str) -> dict[str, Any]:
    try:
        notebook = json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith("version https://git-lfs"):
            raise UnreadableError("it is a Git LFS pointer. Run `git lfs pull`") from None
        if re.search(r"^<{7} ", text, re.MULTILINE):
            raise UnreadableError("it holds an unresolved merge conflict") from None
        raise UnreadableError(f"it is not valid JSON ({error})") from None
    except (RecursionError, ValueError) as error:
        raise UnreadableError(f"its JSON cannot be read ({error})") from None
    if get(notebook, "worksheets") is not None:
        raise UnreadableError("it is in notebook format 3. Open and save it in Jupyter")
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise UnreadableError("it has no list of `cells`, so it is not a notebook")
    return notebook


class _Layout:
    """Where each cell's source lies in the text of a notebook that `_python_cells` accepted."""

    def __init__(self, text: str) -> None:
        self._text = text
        cells = self._members(text.index("{"))["cells"]
        self._cells = list(self._values(cells.start))

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self._text)

    def line_of(self, cell: int, line: int) -> int:
        """The line of the file that holds a line of a cell."""
        source = self._source(cell)
        items = self._items(source) or [source]
        return self._lines.position(items[min(line, len(items)) - 1].start).line

    def with_sources(self, sources: Mapping[int, str]) -> str:
        parts = []
        done = 0
        for cell in sorted(sources):
            span = self._source(cell)
            parts += [self._text[done : span.start], self._spell(sources[cell], span)]
            done = span.end
        return "".join([*parts, self._text[done:]])

    def _spell(self, source: str, old: _Span) -> str:
        """`source` as JSON, laid out like the value it replaces."""
        text = self._text
        items = self._items(old)
        if not items:
            old_lines = _ESCAPED_LINE.findall(text, old.start + 1, old.end - 1)
            return f'"{"".join(self._escape(source, old_lines))}"'
        opening, closing = text[old.start : items[0].start], text[items[-1].end : old.end]
        comma = text[items[0].end : items[1].start] if len(items) > 1 else f",{opening[1:]}"
        lines = self._escape(source, [text[start + 1 : end - 1] for start, end in items])
        # Some writers follow a final newline with an empty string.
        if text[slice(*items[-1])] == '""':
            lines.append("")
        return opening + comma.join(f'"{line}"' for line in lines) + closing

    def _escape(self, source: str, old_lines: list[str]) -> list[str]:
        """Writers differ in what they escape, so an unchanged line keeps its old spelling."""
        spellings = {json.loads(f'"{line}"'): line for line in old_lines}
        return [
            spellings.get(line) or json.dumps(line, ensure_ascii=self._text.isascii())[1:-1]
            for line in _LINE.findall(source)
        ]

    def _source(self, cell: int) -> _Span:
        return self._members(self._cells[cell - 1].start)["source"]

    def _items(self, source: _Span) -> list[_Span]:
        return list(self._values(source.start)) if self._text[source.start] == "[" else []

    def _members(self, start: int) -> dict[str, _Span]:
        values = self._values(start)
        return {json.loads(self._text[slice(*key)]): next(values) for key in values}

    def _values(self, start: int) -> Iterator[_Span]:
        """The items of the array at `start`, or the keys and values of the object, in turn."""
        end = start + 1
        while (gap := _PUNCTUATION.match(self._text, end)) and self._text[gap.end()] not in "]}":
            _, end = _DECODER.raw_decode(self._text, gap.end())
            yield _Span(gap.end(), end)
