"""JAX003: a `# noqa` for a JAX code that silences nothing.

A code is in use if any mode would report it on its line, whatever is selected. A file's findings
never depend on its importers, so a code also stays where an importer could bring it about.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from flake8_jax import engine
from flake8_jax.catalog import ROWS
from flake8_jax.finding import Edit, Finding, Fix, Position, Range
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import comments, parsing
from flake8_jax.source.comments import Row
from flake8_jax.source.splice import Lines

CODE = "JAX003"

_NAMES_OUR_CODE = re.compile(r"# (?i:noqa):.*\bJAX[0-9]")
_OURS = re.compile(r"JAX[0-9]+")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.While, *_COMPREHENSIONS)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def check(
    text: str, path: Path | None, settings: Settings, project: Project, found: Sequence[Finding]
) -> list[Finding]:
    """`found` is what the run itself finds in `text`, before noqa and selection."""
    if not _NAMES_OUR_CODE.search(text):
        return []
    widest = replace(settings, strict=True, disable_noqa=True, most_fixes=None)
    possible = [*found, *engine.check(text, path, widest, project=project)]
    if any(finding.code in ("JAX001", "JAX002") for finding in possible):
        return []  # the code that was not checked may need any of them
    rows = comments.rows(text)
    reported = defaultdict(set)
    for finding in possible:
        reported[rows.get(finding.range.start.line)].add(finding.code)

    lines, importers = Lines(text), _Importers(text, path)
    findings = []
    for row in dict.fromkeys(rows.values()):
        noqa = row.noqa(lines)
        if not noqa or not row.is_in_comment(lines.position(noqa.start())):
            continue
        listed = comments.listed_codes(noqa)
        unused = [
            code
            for code in listed
            if _OURS.fullmatch(code[0])
            and not any(each.startswith(code[0]) for each in (*reported[row], CODE))
            and not importers.may_need(code[0], row)
        ]
        if unused and not any(CODE.startswith(code[0]) for code in listed):
            findings.append(_finding(lines, row, noqa, listed, unused))
    return findings


def _finding(
    lines: Lines,
    row: Row,
    noqa: re.Match[str],
    listed: list[re.Match[str]],
    unused: list[re.Match[str]],
) -> Finding:
    names = ", ".join(dict.fromkeys(code[0] for code in unused))
    if kept := [code[0] for code in listed if code not in unused]:
        separator = lines.text[listed[0].end() : listed[1].start()]
        edit = Edit(_range(lines, listed[0].start(), listed[-1].end()), separator.join(kept))
    else:
        edit = _removal(lines, row, noqa.start(), listed[-1].end())
    exists = any(code.startswith(each[0]) for each in unused for code in ROWS)
    cause = "is not reported on this line" if exists else "is no rule's code"
    return Finding(
        CODE,
        ROWS[CODE].level,
        _range(lines, noqa.start(), listed[-1].end()),
        f"{names} {cause}, so the noqa for it silences nothing and could hide a later mistake. "
        "Remove it",
        fix=Fix(f"Remove the noqa for {names}", (edit,)),
    )


def _removal(lines: Lines, row: Row, start: int, end: int) -> Edit:
    """Whatever else the comment says stays."""
    line_start = lines.offset(Position(row.last, 0))
    line_end = line_start + len(lines.line(row.last))
    if rest := lines.text[end:line_end].lstrip(" \t,;:-").rstrip():
        return Edit(_range(lines, start, line_end), rest if rest[0] == "#" else f"# {rest}")
    before = lines.text[line_start:start].rstrip()
    if not before and row.first == row.last:
        line_end += 1
    return Edit(_range(lines, line_start + len(before), min(line_end, len(lines.text))), "")


def _range(lines: Lines, start: int, end: int) -> Range:
    return Range(lines.position(start), lines.position(end))


class _Importers:
    """What another module could bring about here, by how it calls a function and with what."""

    def __init__(self, text: str, path: Path | None) -> None:
        self._text = text
        self._can_be_imported = path is not None and path.suffix == ".py"

    def may_need(self, prefix: str, row: Row) -> bool:
        lines = range(row.first, row.last + 1) if self._can_be_imported else ()
        nodes = [node for line in lines for node in self._nodes.get(line, ())]
        if not any(isinstance(node, _SCOPES) for node in nodes):
            return False
        from flake8_jax.rules.registry import RULES  # needs libcst

        return any(
            _could_hold(rule.code, nodes, row) for rule in RULES if rule.code.startswith(prefix)
        )

    @cached_property
    def _nodes(self) -> dict[int, list[ast.AST]]:
        """The nodes on or around each line."""
        found: dict[int, list[ast.AST]] = defaultdict(list)
        with suppress(*parsing.REFUSALS):
            for node in ast.walk(parsing.parse(self._text)):
                if isinstance(node, ast.stmt | ast.expr):
                    first = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
                    for line in range(first, (node.end_lineno or first) + 1):
                        found[line].append(node)
        return found


def _could_hold(code: str, nodes: list[ast.AST], row: Row) -> bool:
    """False only where the line lacks the very thing that the rule is about."""
    if code == "JAX501":
        return any(_asks_for_truth(node, row) for node in nodes)
    if code == "JAX202":
        return any(isinstance(node, _LOOPS) for node in nodes)
    if code in ("JAX201", "JAX502", "JAX505"):
        return any(isinstance(node, ast.Call | ast.Subscript | ast.AugAssign) for node in nodes)
    return True


def _asks_for_truth(node: ast.AST, row: Row) -> bool:
    match node:
        case ast.If() | ast.While() | ast.Assert():
            return row.first <= (node.test.end_lineno or row.first)
        case ast.Call(func=ast.Name(id=name)):
            return hasattr(builtins, name)
        case ast.UnaryOp(op=ast.Not()):
            return True
    return isinstance(node, (ast.Match, ast.IfExp, ast.BoolOp, ast.Compare, *_COMPREHENSIONS))
