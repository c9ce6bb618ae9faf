"""An import that a fix adds, or relies on, is one that the code can really see."""

import pytest
from fixing import findings, fixed

START, STOP = '__timer_start__("timeit")\n', "__timer_stop__()\n"
BOARD = """\
def board(x):
    return x.reshape(int(jnp.sqrt(len(x))), -1) * jnp.pi
"""
FIXED = BOARD.replace("jnp.sqrt", "math.sqrt")
JNP = "import jax.numpy as jnp\n"


def test_an_import_under_timeit_is_not_relied_on():
    timed = f"{START}import math\n{STOP}"
    assert fixed(JNP + timed + BOARD, unsafe=True) == "import math\n\n" + JNP + timed + FIXED


def test_no_import_is_added_under_timeit():
    timed = f"{START}import jax\n{STOP}"
    assert fixed(timed + JNP + BOARD, unsafe=True) == timed + "import math\n\n" + JNP + FIXED


def test_an_import_under_time_is_a_global_one():
    timed = f"{START.replace('timeit', 'time')}import math\n{STOP}"
    assert fixed(JNP + timed + BOARD, unsafe=True) == JNP + timed + FIXED


def test_there_is_no_fix_if_the_only_place_is_under_timeit():
    (finding,) = [each for each in findings(START + JNP + BOARD + STOP) if each.code == "JAX510"]
    assert "no sure place for the import" in finding.no_fix


@pytest.mark.parametrize("other", ["math = 3\n", "from cmath import sqrt as math\n"])
def test_a_name_with_another_meaning_is_left_alone(other):
    text = fixed(JNP + other + BOARD, unsafe=True)
    assert text == "import math as _math\n\n" + JNP + other + FIXED.replace("math", "_math")
