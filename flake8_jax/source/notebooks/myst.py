"""MyST Markdown notebooks. As in Jupytext and MyST-NB, a cell is a top-level `{code-cell}`."""

import re
from collections.abc import Iterator

import yaml
from markdown_it import MarkdownIt

from flake8_jax.source.encoding import UnreadableError, encode
from flake8_jax.source.notebooks.cell import Cell
from flake8_jax.source.notebooks.excerpt import Excerpt
from flake8_jax.source.notebooks.metadata import is_python, is_python_notebook
from flake8_jax.source.notebooks.notebook import TextNotebook
from flake8_jax.source.splice import with_lf

_DIRECTIVE = "{code-cell}"
_FRONT_MATTER = re.compile(r"(?:---+[ \t]*\n(?P<yaml>(?:.*\n)*?)---+[ \t]*(?:\n|\Z))?")
# A cell's options: a block of YAML, or lines of `:key: value`.
_OPTIONS = re.compile(r" *---.*\n(?:.*\n)*? *---.*\n|(?:\s*:.*\n)*")
_PARSER = MarkdownIt("commonmark").disable("inline")


class Myst(TextNotebook):
    def _read_cells(self) -> list[Cell]:
        text = with_lf(self.text)
        front = _FRONT_MATTER.match(text)
        assert front
        body = "\n" * front[0].count("\n") + text[front.end() :]
        cells = list(self._code_cells(body))
        return cells if cells and is_python_notebook(_metadata(front["yaml"] or "")) else []

    def _code_cells(self, body: str) -> Iterator[Cell]:
        for token in _PARSER.parse(f"{body}\n"):
            if token.type != "fence" or token.level or not token.map:
                continue
            before, directive, language = token.info.partition(_DIRECTIVE)
            if directive and not before.strip() and is_python(language.strip()):
                fence = token.map[0] + 1
                last = min(fence + token.content.count("\n"), len(self.file_lines))
                content = Excerpt.of(self.file_lines, fence + 1, last)
                options = _OPTIONS.match(content.text)
                assert options
                yield Cell(content.after(options.end()), tags=options[0])

    def encode(self, original: bytes) -> bytes:
        return encode(self.text, original, "utf-8")


def _metadata(front_matter: str) -> object:
    try:
        # This loader builds only strings, lists and dicts.
        return yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", on line {mark.line + 2}" if mark else ""
        raise UnreadableError(f"its front matter is not valid YAML{place}") from None
