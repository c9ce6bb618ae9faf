"""The fix for static self removes its harm, and says which condition it could not show."""

import re

import pytest
from fixing import findings, fixed
from markers import FIXTURES, without_markers
from real_jax import count_compiles, program, run

MODEL = """
    class Model:
        def __init__(self, weights):
            self.weights = weights

        def scaled(self, x):
            return self.weights * x

        @partial(jax.jit, static_argnums=0)
        def first(self, x):
            return {}

        @partial(jax.jit, static_argnums=0)
        def second(self, x):
            return self.weights + x
"""
FUNCTION, PYTREE = MODEL.format("self.weights * x"), MODEL.format("self.scaled(x)")
REASONS = {
    "SetOnOnePath": "may not exist",
    "SetFromOutside": "does not always set `self.label`",
    "ArrayAsANumber": "a traced one may not work",
    "ArrayAsAShape": "a traced one may not work",
    "ArrayAsAMask": "a traced one may not work",
    "ArrayAsABound": "a traced one may not work",
    "ArrayTestedThroughAHelper": "a traced one may not work",
    "HoldsAList": "neither traced nor compared",
    "HoldsAnObject": "does not show",
    "HoldsAnOption": "does not show",
    "HoldsAClosureOverSelf": "neither traced nor compared",
    "HoldsAnExponent": "does not show",
    "CountsASize": "each new value would compile",
    "HoldsANumberOfEitherKind": "2 from 2.0",
    "HasASubclass": "subclasses",
    "IsAbstract": "subclasses",
    "StoresWhileTraced": "stores to self",
    "IsALeaf": "take it apart",
    "HandsSelfAway": "the whole of self",
    "ReadsInACallback": "cannot be followed",
    "HasAnotherTransform": "every decorator",
    "HasShardings": "plain options",
    "TestsADefault": "the default of `flip`",
    "IsLowered": "to be a jitted function",
    "HasALongString": "a string of several lines",
    "ArrayAsAxes": "a traced one may not work",
    "CalledWhileBuilt": "before self is complete",
    "UsedAsAKey": "cannot be followed",
    "HasAnUnhashableDefault": "have to be hashed",
    "TakesAnyKeyword": "could clash",
    "TestsWhatMayBeAList": "does not show",
}


@pytest.mark.parametrize(("source", "name"), [(FUNCTION, "_model_first"), (PYTREE, "first")])
def test_it_compiles_once_for_all_instances(source, name):
    text = program(source, "for scale in range(5):\n    Model(jnp.ones(2) * scale).first(1.0)")
    assert count_compiles(text, "first") == 5
    assert count_compiles(fixed(text, unsafe=True), name) == 1


def test_each_declined_class_is_declined_for_its_own_reason():
    text = without_markers((FIXTURES / "fixes/declined/static_self.py").read_text("utf-8"))
    names = re.findall(r"^class (\w+):", text, re.MULTILINE)
    found = sorted(findings(text), key=lambda each: each.range)
    reasons = dict(zip(names, [each.no_fix for each in found], strict=True))
    assert {name: reason for name, reason in reasons.items() if REASONS[name] not in reason} == {}


def test_other_files_do_not_change_the_fix(tmp_path):
    text, path = program(PYTREE), tmp_path / "model.py"
    path.write_text(text)
    alone = findings(text, path)
    (tmp_path / "train.py").write_text("from model import Model\nclass Larger(Model): ...\n")
    assert findings(text, path) == alone
    assert all("subclasses in other files" in each.fix.may_change for each in alone)


@pytest.mark.parametrize("source", [FUNCTION, PYTREE])
def test_a_silenced_method_is_not_changed_by_the_fix_for_another(source):
    silenced = "    @partial(jax.jit, static_argnums=0)  # noqa: JAX101\n    def second"
    text = program(source).replace(silenced.replace("  # noqa: JAX101", ""), silenced)
    assert silenced in fixed(text, unsafe=True)


def test_a_file_without_partial_gets_a_call_of_jit():
    text = program("""
        class Grid:
            def __init__(self):
                self.size = 2

            @jax.jit
            def blank(self):
                return jnp.zeros(self.size)

        Grid().blank()
    """).replace("from functools import partial\n", "")
    assert count_compiles(fixed(text, unsafe=True), "_grid_blank") == 1


@pytest.mark.parametrize("source", [FUNCTION, PYTREE])
def test_the_fix_says_that_a_float64_attribute_loses_precision(source):
    made = "model = Model(np.array([1e8 + 3, 1e8]))\nresult = model.first(1.0)"
    method = "(self.weights[0] - self.weights[1]) * x"
    text = program(source.replace("self.weights * x", method), made)
    assert (run(text).result, run(fixed(text, unsafe=True)).result) == (3, 0)
    assert all("precision" in each.fix.may_change for each in findings(text))


def test_an_integer_and_a_float_attribute_keep_their_results():
    made = "results = [float(Model(each).first(jnp.uint8(200))) for each in (2, 2.0)]"
    text = program(FUNCTION, made)
    assert run(text).results == run(fixed(text, unsafe=True)).results == [144, 400]
