"""The fix loop, driven by toy rules so that clashes can be arranged."""

import re

import pytest

from flake8_jax.finding import Edit, Finding, Fix, Range, Severity
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.source.document import Script
from flake8_jax.source.encoding import UnwritableError
from flake8_jax.source.splice import Lines


def rule(pattern, edits_for, coined=lambda match: ()):
    def check(script):
        lines = Lines(script.code)
        for match in re.finditer(pattern, script.code):
            edits = tuple(
                Edit(Range(lines.position(start), lines.position(end)), text)
                for start, end, text in edits_for(match)
            )
            fix = Fix("", edits, coined=coined(match))
            yield Finding("JAX504", Severity.ERROR, edits[0].range, "", fix=fix)

    return check


def fix(text, *rules):
    """The outcome, and how many checks it took."""
    checked = []

    def check(script):
        checked.append(script)
        return [finding for each in rules for finding in each(script)]

    return settle(Script(text), check, unsafe=False), len(checked)


def fixed(text, *rules):
    return fix(text, *rules)[0].document.text


def replacing(pattern, text):
    return rule(pattern, lambda match: [(*match.span(), match.expand(text))])


def test_overlapping_fixes_settle_over_passes():
    settled, _ = fix("f(g(1))\n", replacing(r"f\((.*)\)", r"h(\1)"), replacing("g", "k"))
    assert (settled.document.text, settled.applied, settled.remaining) == ("h(k(1))\n", 2, [])


def test_the_same_added_line_is_added_once():
    importing = rule("old", lambda match: [(0, 0, "import new\n"), (*match.span(), "new")])
    expected = "import new\na = new\nb = new  # or new\n"
    assert fixed("a = old\nb = old  # or new\n", importing) == expected


def test_the_same_closing_bracket_is_added_for_each_fix():
    def wrapping(pattern, name):
        return rule(
            pattern, lambda m: [(m.start(), m.start(), f"{name}("), (m.end(), m.end(), ")")]
        )

    rules = wrapping(r"(?<!f\()a \+ .*", "f"), wrapping(r"(?<!g\()b", "g")
    assert fixed("x = a + b\n", *rules) == "x = f(a + g(b))\n"


@pytest.mark.parametrize(
    ("scopes", "names"),
    [
        ((0, 0, 0), ["a", "a_3", "a_4"]),
        ((1, 2, 2), ["a", "a", "a_3"]),
        ((1, 0, 2), ["a", "a_3", "a"]),
    ],
    ids=["globals", "locals", "both"],
)
def test_a_name_that_two_fixes_coin_is_numbered_in_the_same_pass(scopes, names):
    coining = rule(
        r"(?<=\()\d", lambda m: [(*m.span(), "a.a")], lambda m: (("a", scopes[int(m[0])]),)
    )
    settled, checks = fix("f(0)\nf(1)\nf(2)  # a_2\n", coining)
    assert re.findall(r"(\w+)\.a\)", settled.document.text) == names
    assert checks == 2


def test_statements_for_one_place_are_stacked_in_one_pass():
    hoisting = rule(
        r"(?<=\()\d+", lambda m: [(0, 0, f"n{m[0]} = {m[0]}\n"), (*m.span(), f"n{m[0]}")]
    )
    settled, checks = fix("".join(f"f({n})\n" for n in range(50)), hoisting)
    assert settled.document.text.startswith("".join(f"n{n} = {n}\n" for n in range(50)))
    assert checks == 2


def test_nothing_is_stacked_between_a_decorator_and_its_function():
    hoisting = rule("old", lambda m: [(0, 0, "def g(): pass\n"), (*m.span(), "g")])
    text = fixed(
        "def f(): old\n",
        rule(r"(?<!@d\n)def f", lambda m: [(m.start(), m.start(), "@d\n")]),
        hoisting,
    )
    assert text == "def g(): pass\n@d\ndef f(): g\n"


def test_a_fix_that_breaks_the_code_is_refused_and_the_others_apply():
    settled, checks = fix("a\n" + "b\n" * 200, replacing("a", "return"), replacing("b", "c"))
    assert settled.document.text == "a\n" + "c\n" * 200
    assert len(settled.refused) == len(settled.remaining) == 1
    assert checks == 2


def test_fixes_that_undo_each_other_are_an_error():
    with pytest.raises(UnwritableError, match="did not settle"):
        fix("a\n", replacing("a", "b"), replacing("b", "a"))


def test_a_key_that_a_helper_draws_from_and_hands_back_is_fixed_once(cli, write):
    write(
        "world.py",
        "import jax\n"
        "def start(key):\n    return {'key': key, 'height': jax.random.uniform(key)}\n"
        "def wind(world):\n    return jax.random.normal(world['key'])\n"
        "seed = jax.random.key(3)\nworld = start(seed)\nprint(world['height'], wind(world))\n",
    )
    assert cli("check").status == 1
    assert cli("check", "--fix", "--unsafe-fixes").status == 0
