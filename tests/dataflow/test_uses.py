"""Where the result of `made()` goes."""

import pytest
from graphs import Program

from flake8_jax.dataflow import uses

USES = {
    "none": ("def f():\n a = made()", []),
    "overwritten": ("def f():\n a = made()\n a = 1\n return a", []),
    "returned": ("def f():\n a = made()\n return 1, a", ["RETURNED"]),
    "yielded": ("def f():\n yield made()", ["RETURNED"]),
    "operand": ("def f():\n a = made()\n return a + 1", ["OPERAND"]),
    "method": ("def f():\n a = jnp.ones(made())\n", ["SIZE"]),
    "index": ("def f(x): return x[made()]", ["INDEX"]),
    "test": ("def f():\n a = made()\n if not a: pass", ["TEST", "OPERAND"]),
    "metadata": ("def f():\n a = made()\n return a.shape, len(a), a is None", ["METADATA"] * 3),
    "shown": ("def f():\n a = made()\n print(a)\n return f'{a}'", ["SHOWN", "SHOWN"]),
    "unseen": ("def f(): other(made())", ["UNSEEN"]),
    "called": ("def f(): made()(1)", ["CALLED"]),
    "static": ("def f(): jax.jit(lambda n: 0, static_argnums=0)(made())", ["STATIC"]),
    "attribute": ("def f(s): s.a = made()", ["STORED"]),
    "global": ("a = made()", ["STORED"]),
    "other part": ("def f():\n t = (made(), 1)\n return t[1]", []),
    "replaced": ("def f(s): return s.replace(a=made()).replace(a=1)", []),
    "local dict": ("def f():\n d = {}\n d['a'] = made()\n print(d)", ["SHOWN"]),
    "list": ("def f():\n xs = []\n xs.append(made())\n for x in xs: print(x)", ["SHOWN"]),
    "next pass": ("def f(a):\n for _ in r:\n  print(a)\n  a = made()", ["SHOWN"]),
    "helper": ("def h(d): print(d['a'])\ndef f(): h({'a': made(), 'b': 1})", ["SHOWN"]),
    "ignored": ("def h(a, b): print(b)\ndef f(): h(made(), 1)", []),
    "own caller": ("def h(a): return a\ndef f(b):\n h(made())\n print(h(b))", []),
    "back": ("def h(a): return a\ndef f(): print(h(made()))", ["SHOWN"]),
    "closure": ("def f():\n a = made()\n return lambda: print(a)", ["SHOWN"]),
    "hidden by a comprehension": (
        "def f():\n a = made()\n return lambda: [a for a in range(a)]",
        ["SIZE"],
    ),
    "default": ("def f():\n a = made()\n def g(b=a): print(b)\n g()", ["UNSEEN"]),
    "except": ("def f(a):\n try:\n  a = made()\n  g()\n except E: print(a)", ["UNSEEN"]),
    "finally": ("def f():\n try:\n  a = made()\n  a = g()\n finally: print(a)", ["UNSEEN"]),
    "not in except": ("def f(b):\n try: a = made()\n except E: print(b)", []),
    "match": ("def f():\n match made():\n  case [a]: return a", ["UNSEEN"]),
    "with": ("def f():\n with made(): pass", ["UNSEEN"]),
    "list in a dict": ("def f():\n d = {'a': []}\n d['a'].append(made())\n return d", ["RETURNED"]),
    "dict in a dict": ("def f():\n d = g()\n d['a']['b'] = made()\n return d", ["RETURNED"]),
    "second name": ("def f():\n a = b = []\n b.append(made())\n return a", ["RETURNED"]),
    "scan's next step": (
        "def f(x):\n def body(c, _):\n  print(c)\n  return made(), None\n lax.scan(body, x, None)",
        ["SHOWN"],
    ),
}


@pytest.mark.parametrize(("text", "expected"), USES.values(), ids=USES)
def test_uses(text, expected):
    found = uses.uses(Program(text).node("made()"), into_callers=True)
    assert sorted(use.kind.name for use in found) == sorted(expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("b = jnp.sin(a) + 1", False),
        ("return jnp.zeros(a.shape)", False),
        ("return jnp.sin(a).sum()", True),
        ("if a > 0: pass", True),
    ],
)
def test_a_value_is_needed_if_something_computed_from_it_is(body, expected):
    node = Program(f"def f():\n a = made()\n {body}").node("made()")
    assert uses.is_needed(node) is expected
