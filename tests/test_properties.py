"""Seeded properties. Set FUZZ_EXAMPLES for a longer run."""

import ast
import copy
import os
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markers import FIXTURES, without_markers

from flake8_jax.engine import check
from flake8_jax.settings import Settings

PROGRAMS = {
    path.name: without_markers(path.read_text("utf-8"))
    for path in sorted((FIXTURES / "rules").glob("*.py"))
    if "# %%" not in path.read_text("utf-8")  # reformatting would merge its cells
}
seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def codes_by_definition(text):
    """How many findings of each code each top-level statement has, which layout cannot change."""
    ends = [node.end_lineno for node in ast.parse(text).body]
    return Counter(
        (next(i for i, end in enumerate(ends) if end >= each.range.start.line), each.code)
        for each in check(text, None, Settings())
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_reformatting_changes_no_finding(name):
    plain = ast.unparse(ast.parse(PROGRAMS[name]))
    with_tabs = re.sub(r"(?m)^(    )+", lambda match: "\t" * (len(match[0]) // 4), plain)
    # A line break after every opening parenthesis of a call, outside strings.
    broken = "\n".join(
        line if "'" in line or '"' in line else re.sub(r"(\w)\((?!\))", r"\1(  # note\n", line)
        for line in plain.split("\n")
    )
    expected = codes_by_definition(PROGRAMS[name])
    for text in (plain, with_tabs, broken):
        assert codes_by_definition(text) == expected


class AliasRenamer(ast.NodeTransformer):
    def __init__(self, names):
        self.names = names

    def visit_alias(self, node):
        bound = node.asname or node.name
        return ast.alias(node.name, self.names[bound]) if bound in self.names else node

    def visit_Name(self, node):
        return ast.Name(self.names.get(node.id, node.id), node.ctx)


def renamable_imports(tree):
    """Names that only imports bind, and that no string, such as timeit's, may mention."""
    nodes = list(ast.walk(tree))
    imported = {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    taken = {
        n.name.split(".")[0]
        for n in nodes
        if isinstance(n, ast.alias) and "." in n.name and not n.asname
    }
    taken |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    taken |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    taken |= {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    strings = " ".join(str(n.value) for n in nodes if isinstance(n, ast.Constant))
    taken |= {*re.findall(r"\w+", strings), "TYPE_CHECKING"}  # type checkers go by that name too
    return sorted(name for name in imported - taken if name.isidentifier())


@pytest.mark.parametrize("name", PROGRAMS)
def test_renaming_every_import_changes_no_finding(name):
    tree = ast.parse(PROGRAMS[name])
    names = {old: f"alias{i}" for i, old in enumerate(renamable_imports(tree))}
    assert names
    renamed = ast.unparse(AliasRenamer(names).visit(tree))
    assert codes_by_definition(renamed) == codes_by_definition(PROGRAMS[name])


def mutate(tree, donor, random):
    """Put a random expression or statement of the donor in place of one in the tree."""
    kind = random.choice([ast.expr, ast.expr, ast.stmt])
    spare = copy.deepcopy(random.choice([n for n in ast.walk(donor) if isinstance(n, kind)]))
    slots = []
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            if isinstance(value, list):
                slots += [(value, i) for i, each in enumerate(value) if isinstance(each, kind)]
            elif isinstance(value, kind):
                slots.append((vars(parent), field))
    holder, key = random.choice(slots)
    before, holder[key] = holder[key], spare
    try:
        compile(ast.unparse(tree), "mutant", "exec")
    except (SyntaxError, ValueError, AttributeError, TypeError):
        holder[key] = before


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@seeded
@given(
    st.sampled_from(sorted(PROGRAMS)),
    st.sampled_from(sorted(PROGRAMS)),
    st.randoms(use_true_random=True),
)
def test_mutants_never_fail_the_linter(name, donor, random):
    tree, donors = ast.parse(PROGRAMS[name]), [ast.parse(PROGRAMS[each]) for each in (name, donor)]
    for _ in range(15):
        mutate(tree, random.choice(donors), random)
    text = ast.unparse(tree)
    findings = check(text, None, Settings(strict=True), fixes=True)
    assert [each.message for each in findings if each.code in ("JAX001", "JAX002")] == []
