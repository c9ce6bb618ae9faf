"""An edit of code, carried back to lines that have something in front of that code."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flake8_jax.finding import NoFixError
from flake8_jax.source.notebooks.excerpt import Excerpt
from flake8_jax.source.splice import Lines

TEXT = st.text("ab \n", max_size=8)


def excerpt_of(home, margin):
    """All but the first and the last line."""
    lines = Lines(home)
    whole = Excerpt.of(lines, 2, len(lines) - 1)
    return whole.without(margin, lambda text: len(margin) * text.startswith(margin))


@settings(derandomize=True, deadline=None, max_examples=500)
@given(TEXT, TEXT, TEXT, TEXT)
def test_the_edited_home_holds_the_edited_code(before, old, after, new):
    code = f"{before}{old}{after}\n"
    home = "".join(["first\n", *(f"> {line}\n" for line in code.splitlines()), "last"])
    edit = excerpt_of(home, "> ").edit(len(before), len(before + old), new)
    edited = Lines(home).splice([edit])
    assert excerpt_of(edited, "> ").text == f"{before}{new}{after}\n"
    assert all(line.startswith("> ") for line in edited.split("\n")[1:-1] if line)


def test_code_on_a_blank_line_gets_the_margin():
    home = "def f():\n    a\n\n    b\nend"
    edit = excerpt_of(home, "    ").edit(2, 2, "c")
    assert Lines(home).splice([edit]) == "def f():\n    a\n    c\n    b\nend"


def test_a_string_that_starts_left_of_the_margin_is_not_moved():
    excerpt = excerpt_of('def f():\n    s = """\ntext"""\nend', "    ")
    with pytest.raises(NoFixError, match="string"):
        excerpt.edit(0, len(excerpt.text), "")
