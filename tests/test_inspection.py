"""From reports to findings: trails, imported modules, merging, and the reach of the analysis."""

import random
import textwrap

import pytest
from markers import FIXTURES, without_markers

from flake8_jax.catalog import ROWS
from flake8_jax.engine import check
from flake8_jax.rules import registry
from flake8_jax.settings import Settings

HELPERS = """\
def outer(x):
    return inner(x) + 1

def inner(x):
    if x > 0:{first}
        x = x + 1
    return x if x < 9 else 0
"""
MAIN = "import jax\nfrom helpers import outer\n\nstep = jax.jit(outer)\nstep(1.0)\n"


def lint(folder, files, name="main.py", **settings):
    (folder / "pyproject.toml").touch()
    for each, text in files.items():
        (folder / each).write_text(textwrap.dedent(text))
    return check((folder / name).read_text(), folder / name, Settings(**settings), fixes=True)


def trail(finding):
    return [(r.path and r.path.name, r.range.start.line, r.message) for r in finding.related]


def test_a_trail_leads_from_the_transform_through_each_call(tmp_path):
    text = "import jax\n" + HELPERS.format(first="") + "jax.jit(outer)(1.0)\n"
    first, _ = lint(tmp_path, {"main.py": text})
    assert trail(first) == [
        (None, 9, "jit traces it from here"),
        (None, 3, "`inner` is called here"),
    ]


def test_each_mistake_in_an_imported_module_is_a_finding_at_the_call(tmp_path):
    found = lint(tmp_path, {"main.py": MAIN, "helpers.py": HELPERS.format(first="")})
    assert [(f.code, f.range.start.line, trail(f)[0]) for f in found] == [
        ("JAX501", 5, ("helpers.py", 5, "the mistake is here")),
        ("JAX501", 5, ("helpers.py", 7, "the mistake is here")),
    ]
    assert {f.no_fix for f in found} == {"the code to change is in another file"}


@pytest.mark.parametrize(("disable_noqa", "lines"), [(False, [7]), (True, [5, 7])])
def test_a_noqa_on_the_imported_line_silences_it(tmp_path, disable_noqa, lines):
    files = {"main.py": MAIN, "helpers.py": HELPERS.format(first="  # noqa: JAX501")}
    assert [trail(f)[0][1] for f in lint(tmp_path, files, disable_noqa=disable_noqa)] == lines


def test_an_importer_leaves_to_a_module_what_its_own_check_reports(tmp_path):
    helpers = "import jax\n" + HELPERS.format(first="") + "fast = jax.jit(outer)\n"
    files = {"main.py": MAIN, "helpers.py": helpers}
    assert lint(tmp_path, files) == []
    assert [f.code for f in lint(tmp_path, files, "helpers.py")] == ["JAX501", "JAX501"]


def test_a_mistake_is_left_to_a_module_in_between_that_finds_it(tmp_path):
    files = {
        "helpers.py": HELPERS.format(first=""),
        "middle.py": "import jax, helpers\n@jax.jit\ndef step(x):\n    return helpers.outer(-x)\n",
        "main.py": "import middle\nmiddle.step(1.0)\n",
    }
    assert lint(tmp_path, files) == []
    assert len(lint(tmp_path, files, "middle.py")) == 2


@pytest.mark.parametrize(("home", "codes"), [("main.py", ["JAX501"]), ("trainer.py", [])])
def test_an_unknown_object_in_another_module_may_be_of_this_file(tmp_path, home, codes):
    files = {
        "rollout.py": "def run(x):\n    return registry().advance(x)\n",
        "trainer.py": "",
        "main.py": "import jax, rollout, trainer\njax.jit(rollout.run)(1.0)\n",
    }
    files[home] += "class Trainer:\n    def advance(self, x):\n        return x if x > 0 else 0\n"
    assert [f.code for f in lint(tmp_path, files)] == codes


def test_a_tracer_is_followed_through_many_modules(tmp_path):
    files = {
        f"m{i}.py": f"import m{i + 1}\ndef f(x):\n    return m{i + 1}.f(x)\n" for i in range(8)
    }
    files["m8.py"] = "def f(x):\n    return x if x > 0 else 0\n"
    files["main.py"] = "import jax, m0\njax.jit(m0.f)(1.0)\n"
    assert [trail(f)[0][0] for f in lint(tmp_path, files)] == ["m8.py"]


REUSE = """\
import jax
def draws(key):
    a = jax.random.normal(key)
    b = jax.random.uniform(key){comment}
    c = jax.random.gumbel(key)
    return a + b + c
"""


def test_one_cause_is_one_finding_by_default():
    (finding,) = check(REUSE.format(comment=""), None, Settings())
    assert (finding.range.start.line, [line for _, line, _ in trail(finding)]) == (4, [3, 5])


@pytest.mark.parametrize(("comment", "strict"), [("", True), ("  # noqa", False)])
def test_strict_mode_and_a_noqa_keep_places_apart(comment, strict):
    found = check(REUSE.format(comment=comment), None, Settings(strict=strict))
    assert [finding.range.start.line for finding in found] == [4, 5]


def test_jax_traced_names_entry_points(tmp_path):
    text = """\
        import jax
        class Walker:
            def step(self, state, action, size: int, debug=False):
                if debug or size > 3:
                    return state
                return state if action > 0 else -state
    """
    assert lint(tmp_path, {"main.py": text}) == []
    assert lint(tmp_path, {"main.py": text}, traced=("tep", "other.Walker.step")) == []
    for pattern in ("*.step", "step", "Walker.*", "main.Walker.step"):
        found = lint(tmp_path, {"main.py": text}, traced=(pattern,))
        assert [(f.code, f.range.start.line) for f in found] == [("JAX501", 6)]


def test_an_inherited_entry_point_reaches_the_overrides(tmp_path):
    files = {
        "base.py": "class Base:\n    def step(self, x):\n        return self.move(x)\n",
        "main.py": """\
            import jax, base
            class Walker(base.Base):
                def move(self, x):
                    return x if x > 0 else -x
        """,
    }
    assert [f.code for f in lint(tmp_path, files, traced=("*.step",))] == ["JAX501"]


def chain_of_calls(depth):
    calls = "".join(f"def f{i}(x):\n    return f{i + 1}(x)\n" for i in range(depth))
    return f"{calls}def f{depth}(x):\n    return 1 if x > 0 else 0\njax.jit(f0)(1.0)\n"


LARGE = {
    "calls": chain_of_calls(40),
    "entries": "@jax.jit\ndef f(x):\n    d = {"
    + ", ".join(f"'k{i}': {'x' if i == 59 else i}" for i in range(60))
    + "}\n    return 1 if d['k59'] > 0 else 0\n",
    "nesting": "@jax.jit\ndef f(x):\n    d = [[[[[[[x]]]]]]]\n"
    "    return 1 if d[0][0][0][0][0][0][0] > 0 else 0\n",
    "instances": "class C:\n    def __init__(self, v):\n        self.v = v\n@jax.jit\ndef f(x):\n"
    + "".join(f"    C({i})\n" for i in range(12))
    + "    return 1 if C(x).v > 0 else 0\n",
    "callers": "def g(x, name):\n    return 1 if x > 0 else 0\n@jax.jit\ndef f(x):\n"
    + "".join(f"    g(1, 'n{i}')\n" for i in range(300))
    + "    g(x, 'last')\n",
}


@pytest.mark.parametrize("name", LARGE)
def test_ordinary_sizes_lose_no_finding(name):
    assert [f.code for f in check("import jax\n" + LARGE[name], None, Settings())] == ["JAX501"]


def test_a_key_is_followed_through_many_aliases():
    aliases = "".join(f"    k{i + 1} = k{i}\n" for i in range(30))
    text = f"import jax\ndef f(k0):\n    a = jax.random.normal(k0)\n{aliases}"
    text += "    return a + jax.random.uniform(k30)\n"
    assert [f.code for f in check(text, None, Settings())] == ["JAX401"]


def test_a_chain_of_calls_that_is_given_up_says_so():
    (finding,) = check("import jax\n" + chain_of_calls(100), None, Settings())
    assert finding.code == "JAX001" and "calls deep" in finding.message


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("rules/*.py")), ids=lambda path: path.stem)
def test_the_order_of_the_rules_changes_nothing(path, monkeypatch):
    text = without_markers(path.read_text("utf-8"))
    before = check(text, None, Settings(strict=True), fixes=True)
    shuffled = random.Random(path.name).sample(registry.CODES, len(registry.CODES))
    monkeypatch.setattr(registry, "CODES", tuple(shuffled))
    assert check(text, None, Settings(strict=True), fixes=True) == before
    assert all(f.fix or f.no_fix for f in before if not f.code.startswith("JAX0"))
    assert all(f.level == "note" for f in before if ROWS[f.code].is_strict)


STEERED = """\
import jax.numpy as jnp

def plain(x):
    return x if x > 0 else -x

def absolute(x, is_compiled):
    if is_compiled:
        function = jnp.abs
    else:
        function = plain
    return function(x)
"""


@pytest.mark.parametrize(
    ("flag", "found"), [("False", ["JAX501"]), ("True", []), ("options.is_compiled", [])]
)
def test_imported_code_that_an_unknown_flag_may_skip_is_left_alone(flag, found, tmp_path):
    main = f"import jax, options, steered\njax.jit(lambda x: steered.absolute(x, {flag}))(1.0)\n"
    files = {"steered.py": STEERED, "main.py": main}
    assert [each.code for each in lint(tmp_path, files)] == found


def test_an_unreadable_module_is_named_only_by_its_own_importers(tmp_path):
    files = {
        "broken.py": "import jax\ndef f(:\n",
        "middle.py": "import jax, broken\ndef g(x):\n    return broken.f(x)\n",
        "main.py": "import jax, middle\njax.jit(middle.g)(1.0)\n",
    }
    assert [each.code for each in lint(tmp_path, files, "middle.py")] == ["JAX001"]
    assert lint(tmp_path, files) == []


def test_a_mistake_that_a_subclass_brings_about_in_an_inherited_jit(tmp_path):
    base = (
        "import functools, jax\nclass Base:\n"
        "    @functools.partial(jax.jit, static_argnums=0)\n    def update(self, w):\n"
        "        (loss, (a, b, c)), grads = jax.value_and_grad(self.loss, has_aux=True)(w)\n"
        "        return loss, a, b, c, grads\n"
    )
    main = "import jax\nfrom base import Base\nclass Model(Base):\n    def loss(self, w):\n"
    main += "        return w.sum(), (w, w)\n"
    found = [each.code for each in lint(tmp_path, {"base.py": base, "main.py": main}, "base.py")]
    assert "JAX702" in found and "JAX002" not in found
