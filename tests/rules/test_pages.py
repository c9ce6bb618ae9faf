"""The rule pages match the catalog, the linter and real JAX."""

import re
from pathlib import Path

import pytest
from markers import RULE_CODES
from real_jax import codes, run

from flake8_jax.catalog import NAMES, ROWS

PAGES = Path(__file__).parents[2] / "docs" / "rules"
each_rule = pytest.mark.parametrize("code", RULE_CODES)


def page(code):
    return (PAGES / f"{NAMES[code]}.md").read_text("utf-8")


def example(code, heading):
    section = page(code).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    (block,) = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    return block


def test_there_is_one_page_for_each_code():
    assert {path.stem for path in PAGES.glob("*.md")} == set(NAMES.values())


@pytest.mark.parametrize("code", NAMES)
def test_page_has_the_usual_shape(code):
    title, summary, *_ = page(code).split("\n\n")
    examples = ["Bad", "Good"] if code in RULE_CODES else []
    headings = re.findall(r"^## (.*)", page(code), re.MULTILINE)
    assert title == f"# {NAMES[code]} ({code})"
    assert summary.endswith(".")
    assert headings == ["Why it matters", *examples, "Fix", "Limits"]
    assert set(re.findall(r"JAX\d{3}", page(code))) <= set(NAMES)
    assert max(map(len, page(code).splitlines())) <= 80, "pages are printed in a terminal"


@each_rule
def test_bad_example_reports_its_code(code):
    assert codes(example(code, "Bad"), strict=ROWS[code].is_strict) == [code]


@each_rule
def test_good_example_reports_nothing(code):
    assert codes(example(code, "Good"), strict=True) == []


@each_rule
def test_good_example_runs(code):
    run(example(code, "Good"))


@each_rule
def test_bad_example_runs_or_raises_as_described(code):
    if said := re.search(r"# raises (\w+)", example(code, "Bad")):
        with pytest.raises(Exception) as caught:
            run(example(code, "Bad"))
        assert said[1] in [kind.__name__ for kind in type(caught.value).__mro__[:-3]]
    else:
        run(example(code, "Bad"))
