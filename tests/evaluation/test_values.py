"""What the evaluator infers. In a fixture, `reveal(x)  # value: ...` states what x is."""

import re

import pytest
from markers import FIXTURES

from flake8_jax.model.classes import Class
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Const,
    Container,
    Either,
    External,
    Function,
    Instance,
    Library,
    Method,
    Scalar,
    Transformed,
    Tree,
    integer,
)
from flake8_jax.project.project import Project
from flake8_jax.queries.facts import Facts
from flake8_jax.settings import Settings
from flake8_jax.source import outlining, syntax


def shown(value):
    def words(*parts):
        return " ".join(filter(None, parts))

    traced = getattr(value, "level", None) and value.level.name.lower()
    active = getattr(value, "active", False) and "active"
    match value:
        case Const():
            return repr(value.value)
        case Scalar():
            return words(
                getattr(value.kind, "__name__", "scalar"), value.usual and f"~{value.usual}"
            )
        case Array():
            kind = "numpy" if value.library is Library.NUMPY else "array"
            shape = value.shape.is_whole and str(list(map(integer, value.shape.sizes)))
            dtype = value.dtype.name or value.dtype.kind
            return words(traced, active, value.dtype.weak and "weak", dtype, kind, shape)
        case Tree():
            return words(traced, active, "tree")
        case Container(items=None):
            length = value.length is not UNKNOWN and f"x {shown(value.length)}"
            return words(f"{value.kind} of {shown(value.element)}", length)
        case Container():
            return f"{value.kind}({', '.join(map(shown, value.items))})"
        case Instance():
            return words(traced, active, f"a {value.cls.name}")
        case Either():
            return " | ".join(sorted(map(shown, value.options)))
        case Transformed():
            return f"{value.transform.label}({shown(value.function)})"
        case Method():
            return f"bound {shown(value.function)}"
        case Function() | Class() | External():
            return value.name
    return "unknown" if value is UNKNOWN else type(value).__name__


def revealed(text):
    """By line, from the first run that reaches it: real callers come before imagined ones."""
    module = outlining.outline(text, None)
    facts = Facts(module, set(module.all_units()), Settings(traced=("*.entry_point",)), Project())
    found = {}
    for frame in sorted(facts.frames, key=lambda frame: not frame.callers):
        for node, call in frame.calls.items():
            if syntax.dotted(getattr(node, "func", None)) == "reveal":
                found.setdefault(call.site.range.start.line, shown(call.arguments.value(0)))
    assert facts.failures == []
    return found


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("values/*.py")), ids=lambda path: path.stem)
def test_values_are_those_stated(path):
    text = path.read_text("utf-8")
    lines = enumerate(text.split("\n"), start=1)
    stated = {n: found[1] for n, line in lines if (found := re.search(r"# value: (.*)", line))}
    actual = revealed(text)
    wrong = {
        n: (stated.get(n), actual.get(n)) for n in stated | actual if stated.get(n) != actual.get(n)
    }
    assert stated and not wrong
