"""A function that is made once must not look different to the code around it."""

import pytest
from fixing import assert_same, findings, fixed
from real_jax import program, run

COMMON = """
    @partial(jax.jit, static_argnums=0)
    def apply(f, x):
        return f(x)
"""
WALKER = """
    import copy
    import pickle

    class Walker:
        def __init__(self):
            self.rate = 0.5

        def step(self, x):
            return jax.jit(lambda v: v * self.rate)(x)

    walker = Walker()
    for _ in range(3):
        walker.step(1.0)
"""


def test_a_method_named_with_an_underscore_finds_its_function():
    source = """
        class Visitor:
            def _(self, x):
                return apply(lambda v: v * 2, x)
        out = [Visitor()._(1.0) for _ in range(3)]
    """
    before = program(COMMON, source)
    after = fixed(before, unsafe=False)
    assert after != before
    assert_same(run(before).out, run(after).out, exactly=True)


@pytest.mark.parametrize("line", ["pickle.dumps(walker)", "copy.deepcopy(walker)"])
def test_no_function_is_kept_on_an_object_that_is_copied(line):
    assert ["pickled" in each.fix.may_change for each in findings(program(WALKER))] == [True]
    assert [bool(each.no_fix) for each in findings(program(WALKER, f"{line}\n"))] == [True]
