"""Scripts whose cells begin with `# %%`, and in which Jupytext saves magics as comments."""

import re
from collections.abc import Iterator
from itertools import pairwise

from flake8_jax.library.ipython import INSTALL, RUNNING_MAGICS
from flake8_jax.source.document import Script
from flake8_jax.source.notebooks.cell import Cell
from flake8_jax.source.notebooks.excerpt import Excerpt, ExcerptLine
from flake8_jax.source.notebooks.notebook import PythonNotebook
from flake8_jax.source.notebooks.scanning import logical_lines
from flake8_jax.source.parsing import syntax_error

# A marker inside a block, as Spyder allows, starts no cell that could run alone.
_MARKER = re.compile(r"#[ \t]*%%+(?P<options>[ \t].*)?\n(?!(?:[ \t]*(?:#.*)?\n)*+[ \t]+\S)")
# The cells that Jupytext comments out whole.
_NOT_PYTHON = re.compile(r"\[(?:markdown|md|raw)\]|\b(?:language|active)=")
_COMMENTED_MAGIC = re.compile(r"[ \t]*(?P<mark># ?)(?:\w+[ \t]*=[ \t]*)?(?:%%?|!)[a-zA-Z]")
# What makes a notebook differ from the same text read as a script.
_MATTERS = re.compile(
    rf"%(?:{'|'.join(RUNNING_MAGICS)})\b|raises-exception|skip-execution|{INSTALL}.*(?:jax|flax)"
)
_COMMENT_MARK = re.compile(r"[ \t]*(?P<mark># ?)")


def open_percent(text: str) -> "Percent | Script":
    """It is a plain script unless its magics or tags make a difference."""
    script = Script(text)
    parses = not syntax_error(script.code)
    if parses and not _MATTERS.search(text):
        return script
    notebook = Percent(text)
    # A comment can look like a magic, and is then no reason to give up a cell.
    is_misread = parses and any(cell.error for cell in notebook.cells)
    return script if is_misread or len(notebook.cells) == 1 else notebook


class Percent(PythonNotebook):
    def _read_cells(self) -> Iterator[Cell]:
        lines = self.file_lines
        whole = Excerpt.of(lines, 1, len(lines))
        options = {0: ""}
        for line in logical_lines(whole.text):
            if marker := _MARKER.match(whole.text, line.start):
                options[whole.position(line.start).line] = marker["options"] or ""
        for line_before, line_after in pairwise([*options, len(lines) + 1]):
            excerpt = Excerpt.of(lines, line_before + 1, line_after - 1)
            is_python = not _NOT_PYTHON.search(options[line_before])
            yield Cell(_uncommented(excerpt) if is_python else excerpt, tags=options[line_before])


def _uncommented(cell: Excerpt) -> Excerpt:
    rows = list(cell.rows)
    is_continued = False
    for line in logical_lines(cell.text):
        index = cell.lines.position(line.start).line - 1
        text = rows[index].text
        magic = (_COMMENT_MARK if is_continued else _COMMENTED_MAGIC).match(text)
        if magic:
            start, end = magic.span("mark")
            rows[index] = ExcerptLine(text[:start] + text[end:], end - start)
        is_continued = bool(magic) and text.endswith("\\")
    return Excerpt(rows, cell.first)
