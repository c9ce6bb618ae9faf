"""The fix loop, driven by toy rules so that clashes can be arranged."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flake8_jax.finding import Edit, Finding, Fix, Range, Severity
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.source.document import Script
from flake8_jax.source.encoding import UnwritableError, encode
from flake8_jax.source.splice import Lines, with_lf


def edit(code, start, end, text):
    lines = Lines(code)
    return Edit(Range(lines.position(start), lines.position(end)), text)


def rule(pattern, edits_for):
    def check(script):
        for match in re.finditer(pattern, script.code):
            edits = tuple(edit(script.code, *parts) for parts in edits_for(match))
            yield Finding("JAX504", Severity.ERROR, edits[0].range, "", fix=Fix("", edits))

    return check


def fix(text, *rules):
    return settle(Script(text), lambda s: [f for check in rules for f in check(s)], unsafe=False)


def replacing(pattern, text):
    return rule(pattern, lambda match: [(*match.span(), match.expand(text))])


def test_overlapping_fixes_settle_over_passes():
    settled = fix("f(g(1))\n", replacing(r"f\((.*)\)", r"h(\1)"), replacing("g", "k"))
    assert (settled.document.text, settled.applied, settled.remaining) == ("h(k(1))\n", 2, [])


def test_the_same_added_line_is_added_once():
    importing = rule("old", lambda match: [(0, 0, "import new\n"), (*match.span(), "new")])
    settled = fix("a = old\nb = old  # or new\n", importing)
    assert settled.document.text == "import new\na = new\nb = new  # or new\n"


def test_the_same_closing_bracket_is_added_for_each_fix():
    def wrapping(pattern, name):
        return rule(
            pattern, lambda m: [(m.start(), m.start(), f"{name}("), (m.end(), m.end(), ")")]
        )

    rules = wrapping(r"(?<!f\()a \+ .*", "f"), wrapping(r"(?<!g\()b", "g")
    assert fix("x = a + b\n", *rules).document.text == "x = f(a + g(b))\n"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("def f(): return 1\ndef g(): return 1\n", ["a", "b"]),
        ("def f(): return a\ndef g():\n    print(1)\n    print(1)\n", ["a", "a", "b"]),
    ],
    ids=["module", "function"],
)
def test_two_fixes_never_coin_the_same_name(text, names):
    def coin(match):
        scope = match.string.rpartition("def")[2] if "print" in text else match.string
        return [
            (*match.span(), next(name for name in "ab" if not re.search(rf"\b{name}\b", scope)))
        ]

    assert re.findall(r"\b[ab]\b", fix(text, rule("1", coin)).document.text) == names


def test_a_fix_that_breaks_the_code_is_refused_and_the_others_apply():
    settled = fix("a\nb\nb\n", replacing("a", "return"), replacing("b", "c"))
    assert settled.document.text == "a\nc\nc\n"
    assert len(settled.refused) == len(settled.remaining) == 1


def test_fixes_that_undo_each_other_are_an_error():
    with pytest.raises(UnwritableError, match="did not settle"):
        fix("a\n", replacing("a", "b"), replacing("b", "a"))


@pytest.mark.parametrize(
    ("original", "text", "cause"),
    [
        (b"# coding: latin-1\n", "# coding: latin-1\n∇ = 1\n", "cannot be written"),
        (b"# coding: latin-1\n# \xe9\n", "\n\n# coding: latin-1\n# é\n", "declaration"),
        (b"# coding: cp932\n# \x87\x90\n", "# coding: cp932\n# ≒\n", "other bytes"),
    ],
)
def test_text_is_not_encoded_at_a_loss(original, text, cause):
    with pytest.raises(UnwritableError, match=cause):
        encode(text, original)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "😀", "\f", "\u2028", "b\r", "\r\n", "c\n"])), st.data())
def test_splicing_raw_text_agrees_with_splicing_the_code(pieces, data):
    raw = "".join(pieces)
    code = with_lf(raw)
    start = data.draw(st.integers(0, len(code)))
    end = data.draw(st.integers(start, len(code)))
    spliced = Lines(raw).splice([edit(code, start, end, "<\n>")])
    assert with_lf(spliced) == code[:start] + "<\n>" + code[end:]
    assert raw.startswith(spliced.partition("<")[0])
    assert raw.endswith(spliced.partition(">")[2])
