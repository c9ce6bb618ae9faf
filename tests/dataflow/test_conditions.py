"""What holds at `here()` and `there()`, and which can follow which."""

import pytest
from graphs import Program, shown

from flake8_jax.dataflow import conditions, order

PATHS = {
    "plain": ("here()", []),
    "arm": ("if a: here()", ["TRUE a"]),
    "else": ("if a is None: pass\n else: here()", ["not IS_NONE a"]),
    "after": ("if a: pass\n here()", []),
    "early exit": ("if a or b > 1: return\n here()", ["not TRUE a", "not LESS 1 b"]),
    "in a variable": ("ok = not a in b\n if ok: here()", ["not IN a b"]),
    "and": ("a and hasattr(b, 'x') and here()", ["TRUE a", "HAS_ATTRIBUTE b 'x'"]),
    "or": ("a or here()", ["not TRUE a"]),
    "check": ("if a: raise E\n here()", []),
    "try": ("try: here()\n except E: pass", []),
    "continue": ("for x in b:\n  if 3 != a: continue\n  here()", ["EQUAL a 3"]),
}


@pytest.mark.parametrize(("body", "expected"), PATHS.values(), ids=PATHS)
def test_path(body, expected):
    found = conditions.path(Program(f"def f(a, b):\n {body}").call("here()"))
    written = [
        " ".join(["not"] * (not each.holds) + [each.relation.name, *map(shown, each.operands)])
        for each in found
    ]
    assert sorted(written) == sorted(expected)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("a", "not a", True),
        ("a == 'x'", "a == 'y'", True),
        ("a is None", "a", True),
        ("a.n > 1", "a.n <= 1", True),
        ("is_x(a)", "a != 'x'", True),
        ("a == 'x'", "a in ('y', 'z')", True),
        ("a in ['x', 'y']", "a in {'z'}", True),
        ("a not in ('x', 'y')", "a == 'x'", True),
        ("a == 'x'", "a in ('x', 'y')", False),
        ("a == 'x'", "a in ('y', b)", False),
        ("a in ('x', 'y')", "a != 'x'", False),
        ("a != 'x'", "a not in ('x', 'y')", False),
        ("a is None", "not a", False),
        ("a.x", "a.y", False),
        ("a == 'x'", "b == 'y'", False),
        ("a", "a", False),
    ],
)
def test_excludes(first, second, expected):
    program = Program(
        f"def is_x(v): return v == 'x'\ndef f(a, b):\n if {first}: here()\n if {second}: there()"
    )
    one, other = (conditions.path(program.call(each)) for each in ("here()", "there()"))
    assert conditions.excludes(one, other) is expected


FIRST_TIME = {
    "unset": ("if s.t is None: s.t = here()", True),
    "early return": ("if s.t is not None: return\n s.t = here()", True),
    "flag": ("if not s.done:\n  here()\n  s.done = True", True),
    "missing": ("if not hasattr(s, 't'): s.t = here()", True),
    "cache": ("if a not in s.cache: s.cache[a] = here()", True),
    "keys": ("if not a in s.cache.keys(): s.cache[a] = here()", True),
    "first pass": ("for i in range(a):\n  if i == 0: here()", True),
    "local": ("t = None\n for x in a:\n  if t is None: t = here()", True),
    "never set": ("if s.t is None: here()", False),
    "default": ("if a is None: a = here()", False),
    "some item": ("for x in a:\n  if x == 0: here()", False),
}


@pytest.mark.parametrize(("body", "expected"), FIRST_TIME.values(), ids=FIRST_TIME)
def test_first_time_only(body, expected):
    step = Program(f"def f(s, a):\n {body}").call("here()")
    assert conditions.first_time_only(step) is expected


def test_a_caller_can_rule_out_a_callees_branch():
    program = Program("def h(s):\n if s.on: here()\ndef f(s):\n s.on = False\n h(s)")
    path = conditions.path_through((program.call("h(s)"),), program.call("here()"))
    assert [conditions.is_false(each) for each in path] == [True]


@pytest.mark.parametrize(("other", "expected"), [("False", True), ("True", False), ("a", False)])
def test_a_step_is_ruled_out_only_if_every_caller_fails_its_test(other, expected):
    callers = f"def f(s):\n s.on = False\n h(s)\ndef g(s, a):\n s.on = {other}\n h(s)"
    program = Program(f"def h(s):\n if s.on: here()\n{callers}")
    assert conditions.is_ruled_out(program.call("here()")) is expected


ORDERS = {
    "sequence": ("here()\n there()", True, True),
    "reversed": ("there()\n here()", False, False),
    "arms": ("if a: here()\n else: there()", False, False),
    "exit": ("if a: return here()\n there()", False, False),
    "arms in a loop": ("for x in a:\n  if x: here()\n  else: there()", False, True),
    "break": ("for x in a:\n  there()\n  if x:\n   here()\n   break", False, False),
    "after a break": ("for x in a:\n  if x:\n   here()\n   break\n there()", True, True),
}


@pytest.mark.parametrize(("body", "reaches", "can_follow"), ORDERS.values(), ids=ORDERS)
def test_order(body, reaches, can_follow):
    program = Program(f"def f(a):\n {body}")
    steps = program.call("here()"), program.call("there()")
    assert (order.reaches(*steps), order.can_follow(*steps)) == (reaches, can_follow)
