"""Where `reveal`'s argument comes from."""

import pytest
from graphs import Program, shown

from flake8_jax.dataflow import calls, origins
from flake8_jax.model.values import NONE

ORIGINS = {
    "alias": ("def f(a):\n b = a\n c = b\n reveal(c)", ["a"]),
    "rebound": ("def f(a):\n a = a + 1\n reveal(a)", ["a + 1"]),
    "augmented": ("def f(a):\n a += 1\n reveal(a)", ["a += 1"]),
    "branches": ("def f(a, b):\n if a: b = g()\n reveal(b)", ["g()", "b"]),
    "early exit": ("def f(a, b):\n if a:\n  b = g()\n  return\n reveal(b)", ["b"]),
    "other arm": ("def f(a, b):\n if a: b = g()\n else: reveal(b)", ["b"]),
    "in an except clause": (
        "def f(a):\n try: a = g(); h()\n except E: reveal(a)",
        ["CHANGED(a)"],
    ),
    "after unseen code": ("def f(s, a):\n s.k = a\n s.advance()\n reveal(s.k)", ["s.k"]),
    "after setattr": ("def f(s, a, n):\n s.k = a\n setattr(s, n, 0)\n reveal(s.k)", ["s.k"]),
    "after a call for a result": ("def f(s, a):\n s.k = a\n b = s.get()\n reveal(s.k)", ["a"]),
    "before unseen code in a loop": (
        "def f(s, a):\n s.t.k = a\n for _ in a:\n  reveal(s.t.k)\n  s.t.advance()",
        ["s.t.k"],
    ),
    "conditional": ("def f(a, b): reveal(g() if a else b)", ["g()", "b"]),
    "or": ("def f(a): reveal(a or g())", ["g()", "a"]),
    "pruned": ("def f(a): reveal(g() if True else a)", ["g()"]),
    "walrus": ("def f():\n if (n := g()): reveal(n)", ["g()"]),
    "unpacked": ("def f(k):\n a, (b, c) = split(k)\n reveal(c)", ["split(k).1.1"]),
    "starred": ("def f(k):\n a, *rest = split(k, 4)\n reveal(rest[1])", ["split(k, 4).2"]),
    "swap": ("def f(a, b):\n a, b = b, a\n reveal(a)", ["b"]),
    "tuple": ("def f(a, b):\n t = (a, b)\n reveal(t[-1])", ["b"]),
    "dict": ("def f(a, b): reveal({**a, 'k': b}['j'], {**a, 'k': b}['k'])", ["a.j"]),
    "overridden entry": ("def f(a, b): reveal({'k': a, **b}['k'])", ["{'k': a, **b}.k"]),
    "set after init": (
        "@dataclasses.dataclass\nclass C:\n k: int\n def __post_init__(s): s.k = g()\n"
        "def f(a): reveal(C(a).k)",
        ["g()"],
    ),
    "own batching rule": (
        "def f(a): reveal(jax.custom_batching.custom_vmap(lambda x: x)(a))",
        ["a"],
    ),
    "stored item": ("def f(a):\n d = {}\n d['k'] = a\n reveal(d['k'])", ["a"]),
    "stored attribute": ("def f(s, a):\n t = s\n t.k = a\n reveal(s.k)", ["a"]),
    "other object": ("def f(s, t, a):\n t.k = a\n reveal(s.k)", ["s.k"]),
    "stored on one path": ("def f(s, a):\n if a: s.k = a\n reveal(s.k)", ["a", "s.k"]),
    "replace": ("def f(s, a): reveal(s.replace(k=a).k)", ["a"]),
    "not replaced": ("def f(s, a): reveal(dataclasses.replace(s, k=a).j)", ["s.j"]),
    "replaced, by position": ("def f(s, a): reveal(s._replace(k=a)[0])", ["s._replace(k=a).0"]),
    "named tuple": (
        "class P(NamedTuple):\n x: int\n y: int\ndef f(a, b):\n u, v = P(a, y=b)\n reveal(v)",
        ["b"],
    ),
    "loop": ("def f(a):\n for _ in r:\n  reveal(a)\n  a = g(a)", ["a", "g(a)"]),
    "break": ("def f(a):\n for x in r:\n  if x:\n   a = g()\n   break\n reveal(a)", ["g()", "a"]),
    "field in a loop": ("def f(s):\n for _ in r:\n  reveal(s.k)\n  s.k = g()", ["s.k", "g()"]),
    "zip": ("def f(a, b):\n for i, (x, y) in enumerate(zip(a, b)): reveal(y)", ["ITEM(b)"]),
    "comprehension": ("def f(x):\n [x for x in r]\n reveal(x)", ["x"]),
    "hidden by a comprehension": (
        "def f(x):\n def g():\n  [x for x in x]\n  reveal(x)\n g()",
        ["x"],
    ),
    "a comprehension's own": ("def f(xs): [reveal(x) for x in xs if x]", ["ITEM(xs)"]),
    "helper": ("def h(p): return p[0], 1\ndef f(a): reveal(h((a, 2))[0])", ["a"]),
    "two returns": (
        "def h(p):\n if p: return g()\n return p\ndef f(a): reveal(h(a))",
        ["g()", "a"],
    ),
    "filled by a helper": (
        "def h(p):\n d = {}\n d['k'] = p\n return d\ndef f(a): reveal(h(a)['k'])",
        ["a"],
    ),
    "read by a helper before it fills it": (
        "def h(p):\n s = g()\n k = s.k\n s.k = p\n return k\ndef f(a): reveal(h(a))",
        ["g().k"],
    ),
    "changed by a helper": (
        "def h(s): s.k = g()\ndef f(s):\n h(s)\n reveal(s.k)",
        ["g()"],
    ),
    "changed by a helper that may return early": (
        "def h(s):\n if s.done: return\n s.k = g()\ndef f(s):\n h(s)\n reveal(s.k)",
        ["CHANGED(s.k)"],
    ),
    "forwarded": (
        "def h(p, q): return q\ndef w(*a, **k): return h(*a, **k)\ndef f(a): reveal(w(1, q=a))",
        ["a"],
    ),
    "callers": ("def h(p): reveal(p)\nh(g())\nh(k())", ["g()", "k()"]),
    "closure": ("def f():\n a = g()\n h = lambda: reveal(a)\n a = k()\n h()", ["k()"]),
    "closure never called": ("def f():\n a = g()\n return lambda: reveal(a)", ["g()"]),
    "global": ("A = g()\ndef f(): reveal(A)", ["g()"]),
    "script": ("a = g()\nif u:\n a = k()\ndef f(): pass\nreveal(a)", ["k()", "g()"]),
    "constructor": (
        "class C:\n def __init__(s, p): s.k = p\ndef f(a): reveal(C(a).k)",
        ["a"],
    ),
    "attribute": ("class C:\n def __init__(s): s.k = g()\n def m(s): reveal(s.k)", ["g()"]),
    "jit": ("def f(a): reveal(jax.jit(lambda p: p)(a))", ["a"]),
    "vmap": ("def f(a): reveal(jax.vmap(lambda p: p)(a))", ["STACK(ITEM(a))"]),
    "unmapped": ("def f(a, b): jax.vmap(lambda p, q: reveal(q), (0, None))(a, b)", ["b"]),
    "scan's items": ("def f(a, b): lax.scan(lambda c, x: reveal(x[1]), 0, (a, b))", ["ITEM(b)"]),
    "scan's idle carry": (
        "def f(a, b):\n def body(c, _):\n  k, x = c\n  return (k, x + 1), None\n"
        " reveal(lax.scan(body, (a, b), None)[0][0])",
        ["a"],
    ),
    "scan's carry": (
        "def f(a):\n def body(c, _):\n  reveal(c)\n  return c + 1, None\n lax.scan(body, a, None)",
        ["a", "c + 1"],
    ),
    "cond": ("def f(a, b): reveal(lax.cond(u, lambda: a, lambda: b))", ["a", "b"]),
}


@pytest.mark.parametrize(("text", "expected"), ORIGINS.values(), ids=ORIGINS)
def test_origins(text, expected):
    node = Program(text).revealed()[0]
    assert sorted(map(shown, origins.origins(node))) == sorted(expected)


SAME = {
    "field": ("def f(s): reveal(s.k, s.k)", True),
    "index": ("def f(a, i): reveal(a[i + 1], a[i + 1])", True),
    "other index": ("def f(a, i): reveal(a[i], a[i + 1])", False),
    "other slice": ("def f(a, i): reveal(a[i:], a[:i])", False),
    "two calls": ("def f(a): reveal(g(a), g(a))", False),
    "constants": ("def f():\n n = 3\n reveal(n, 3)", True),
    "getter": ("def h(s): return s.k\ndef f(s): reveal(h(s), s.k)", True),
    "advanced by a method": (
        "class C:\n def take(s):\n  k = s.k\n  s.k = g(k)\n  return k\n"
        " def m(s): reveal(s.take(), s.take())",
        False,
    ),
    "advanced global": (
        "def take():\n global K\n k = K\n K = g(k)\n return k\nK = g()\nreveal(take(), take())",
        False,
    ),
    "appended to": ("def f():\n a = b = [1]\n a.append(2)\n reveal(a, b)", False),
}


@pytest.mark.parametrize(("text", "expected"), SAME.values(), ids=SAME)
def test_same(text, expected):
    assert origins.same(*Program(text).revealed()) is expected


def test_derivation_goes_through_helpers_but_not_through_shapes():
    program = Program("def h(p): return jnp.exp(p)\ndef f(a, b): reveal(h(a) * b.shape[0])")
    found = {shown(each) for each in origins.derivation(program.revealed()[0])}
    assert {"jnp.exp(p)", "a", "b.shape"} <= found and "b" not in found


@pytest.mark.parametrize("step", ["n = n.parent", "n = n.left if n.x else n.right", "n = n[0]"])
def test_a_loop_that_walks_a_linked_structure_has_few_origins(step):
    program = Program(f"def f(n):\n    while n.go():\n        {step}\n    reveal(n)\n")
    assert 1 < len(list(origins.derivation(program.revealed()[0], lambda _: True))) < 300


def test_each_call_sees_its_own_arguments():
    program = Program("def h(s): return normal(s.k)\ndef f(a, b): h(a), h(b)")
    views = calls.in_callers(program.node("normal(s.k)"))
    assert [shown(each.input(0, "key")) for each in views] == ["a.k", "b.k"]


def test_captures_are_the_values_where_a_function_is_defined():
    program = Program("def f(a):\n b = g()\n reveal(lambda x: x + a + b)")
    found = calls.captures(program.revealed()[0])
    assert {name: shown(node) for name, node in found.items()} == {"a": "a", "b": "g()"}


def test_resolution_ends_where_a_field_and_its_carry_lead_to_each_other():
    program = Program("""
        def h(s, t, i):
            for _ in r:
                x = s.g[i].p
                for _ in r: t.p = g(s.g[i].p)
            return x
        def f(a, b, c): h(a, b, c)
    """)
    call = program.call("h(a, b, c)")
    seen = origins.resolve(calls.inline(program.node("s.g[i].p"), call))
    assert origins.resolve(seen) is seen
    assert seen.site.text == "s.g[i].p"


def test_a_helper_that_may_fall_off_its_end_may_give_none():
    (node,) = Program("def h(p):\n if p: return g()\ndef f(a): reveal(h(a))").revealed()
    assert [each.value == NONE for each in origins.alternatives(node)] == [False, True]


def test_repeated_squaring_is_compared_once_for_each_step():
    squares = " a = a * a\n b = b * b\n" * 60
    assert origins.same(*Program(f"def f(a):\n b = a\n{squares} reveal(a, b)").revealed())
