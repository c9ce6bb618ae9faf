"""Needless parentheses, line breaks and comments may stop a fix, but never spoil one."""

import ast
import io
import os
import random
import tokenize
from collections import Counter

import pytest
from fixing import findings, fixed
from markers import FIXTURES

from flake8_jax.source.document import Script

PROGRAMS = sorted((FIXTURES / "fixes").glob("*/*.before.py"))
SEEDS = range(int(os.environ.get("FUZZ_EXAMPLES", "60")) // 20)
ON_ONE_LINE = [("(", ")"), ("( ", " )"), ("((", "))")]
ACROSS_LINES = [("(\n", ")"), ("(  # é (\n", ")"), ("(", "# )\n)")]
each_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda p: f"{p.parent.name}-{p.stem}")
each_seed = pytest.mark.parametrize("seed", SEEDS)


def may_be_parenthesized(tree):
    nodes = list(ast.walk(tree))
    fixed_layout = [n for n in nodes if isinstance(n, ast.JoinedStr)]
    barred = {part for node in fixed_layout for part in ast.walk(node)}
    barred |= {n.slice for n in nodes if isinstance(getattr(n, "slice", None), ast.Tuple)}
    barred |= {n.target for n in nodes if isinstance(n, ast.AnnAssign | ast.NamedExpr)}
    kinds = (ast.Starred, ast.Slice, ast.GeneratorExp)
    return [
        n for n in nodes if isinstance(n, ast.expr) and n not in barred and type(n) not in kinds
    ]


def scrambled(text, seed, brackets):
    chance, insertions = random.Random(seed), []
    for node in may_be_parenthesized(ast.parse(text)):
        if chance.random() < 0.15 or not insertions:
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            opening, closing = chance.choice(brackets)
            insertions += [(start, opening), (end, closing)]
    lines = text.encode().split(b"\n")
    for (line, column), added in sorted(insertions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + added.encode() + lines[line - 1][column:]
    changed = b"\n".join(lines).decode()
    assert changed != text and ast.dump(ast.parse(changed)) == ast.dump(ast.parse(text))
    return changed


def comments(text):
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return Counter(token.string for token in tokens if token.type == tokenize.COMMENT)


def outcomes(text):
    """For each finding in turn, its code and the program that its fix alone gives."""
    return [
        (each.code, each.fix and ast.dump(ast.parse(Script(text).edited(each.fix.edits).text)))
        for each in findings(text)
    ]


@each_seed
@each_program
def test_parentheses_change_no_fix(path, seed):
    plain = path.read_text("utf-8")
    pairs = zip(outcomes(scrambled(plain, seed, ON_ONE_LINE)), outcomes(plain), strict=True)
    for (code, program), expected in pairs:
        assert code == expected[0]
        assert program in (None, expected[1])


@each_seed
@each_program
def test_comments_inside_expressions_survive(path, seed):
    plain = path.read_text("utf-8")
    text = scrambled(plain, seed, ON_ONE_LINE + ACROSS_LINES)
    assert [each.code for each in findings(text)] == [each.code for each in findings(plain)]
    assert not comments(text) - comments(fixed(text, unsafe=True))
