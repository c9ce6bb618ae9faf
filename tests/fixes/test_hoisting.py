"""Making a function once: what is safe, what is only likely, and what would go wrong.

Each program leaves its results in `out`. Real JAX runs it before and after its fix.
"""

import textwrap

import pytest
from fixing import assert_same, assert_sound, findings, fixed
from real_jax import count_compiles, program, recorded_compiles, run

COMMON = """
    @partial(jax.jit, static_argnums=0)
    def apply(f, x):
        return f(x)

    def scale(v, k=2.0):
        return v * k

    out = []
"""
CLOSED = {
    "lambda": """
        for _ in range(5):
            out.append(apply(lambda v: v * v, 3.0))
    """,
    "called from a loop": """
        def work(x):
            return apply(lambda v: jnp.tanh(v), x)
        for step in range(5):
            out.append(work(1.0 * step))
    """,
}
LIKELY = {
    "constant of the script": """
        RATE = 0.5
        for _ in range(5):
            out.append(apply(lambda v: v * RATE, 3.0))
    """,
    "captured argument": """
        def work(x, rate):
            for _ in range(5):
                x = apply(lambda v: v * rate, x)
            return x
        out.append(work(3.0, 0.5))
    """,
    "unknown items": """
        def work(batches):
            rate = 0.5
            return [apply(partial(scale, k=rate), batch) for batch in batches]
        out += work(iter(np.arange(5.0)))
    """,
    "helper in the loop": """
        for step in range(5):
            def inner(v):
                return v + 1
            out.append(apply(partial(lambda v: inner(v)), 1.0 * step))
    """,
    "jit of grad": """
        for step in range(5):
            out.append(jax.jit(jax.grad(scale))(1.0 * step))
    """,
    "jit of a nested function": """
        def work(x):
            for _ in range(5):
                def halve(v):
                    '''Halves it.

                    That is all.
                    '''
                    return v / 2
                x = jax.jit(halve)(x)
            return x
        out.append(work(3.0))
    """,
    "jit in a function": """
        def work(x):
            factor = 3.0
            tripled = partial(scale, k=factor)
            return jax.jit(tripled)(x)
        for step in range(5):
            out.append(work(1.0 * step))
    """,
    "jit in a comprehension": """
        out += [jax.jit(lambda v: v + 1)(1.0 * step) for step in range(5)]
    """,
    "jit under a condition": """
        for step in range(10):
            if step % 2:
                out.append(jax.jit(partial(scale, k=3.0))(1.0 * step))
    """,
    "jit of a method": """
        class Walker:
            def __init__(self):
                self.rate, self.position = 0.5, jnp.ones(2)

            def move(self, x):
                return x * self.rate

            def step(self):
                self.position = jax.jit(self.move)(self.position)
        walker = Walker()
        for _ in range(5):
            walker.step()
            out.append(walker.position)
    """,
    "jit defined in a method": """
        class Walker:
            def __init__(self):
                self.rate = 0.5

            def step(self, x):
                @jax.jit
                def move(v):
                    return v * self.rate

                return move(x)
        walker = Walker()
        for step in range(5):
            out.append(walker.step(1.0 * step))
    """,
    "scan": """
        xs = jnp.ones(3)
        for step in range(5):
            out.append(lax.scan(lambda c, v: (c + v, v), np.float32(step), xs)[0])
    """,
    "cond": """
        for step in range(5):
            out.append(lax.cond(step > 2, lambda v: v + 1, lambda v: v - 1, np.float32(step)))
    """,
    "global that an importer may set": """
        RATE = 0.5
        def work(x):
            return apply(lambda v: v * RATE, x)
        for step in range(5):
            out.append(work(1.0 * step))
    """,
    "function that a caller chooses": """
        def work(f):
            for _ in range(5):
                out.append(apply(lambda v: f(v), 1.0))
        work(scale)
    """,
    "print while tracing": """
        for _ in range(5):
            out.append(apply(lambda v: print("traced") or v, 1.0))
    """,
    "callback that may change it": """
        def work(weights, callback):
            for _ in range(5):
                out.append(apply(lambda v: v * weights[0], 1.0))
                done = callback()
            return done
        work(np.ones(2), globals().copy)
    """,
}
# What changes between two passes, with what the function reads of it.
CHANGES = {
    "rebound": ("k = 1.0", "k", "k = k * 2"),
    "global": ("k = 1.0\ndef bump():\n    global k\n    k *= 2", "k", "bump()"),
    "entry": ("c = {'k': 1.0}", "c['k']", "c['k'] *= 2"),
    "entry by a helper": ("c = {'k': 1.0}\ndef bump(d):\n    d['k'] *= 2", "c['k']", "bump(c)"),
    "entry by two helpers": (
        "c = [1.0]\ndef inner(e):\n    e[0] *= 2\ndef outer(d):\n    inner(d)\n    return 0",
        "c[0]",
        "_ = outer(c)",
    ),
    "dict.update": ("c = {'k': 1.0}", "c['k']", "c.update(k=c['k'] * 2)"),
    "array in place": ("w = np.ones(2)\ndef decay(a):\n    a *= 0.5", "float(w[0])", "decay(w)"),
    "array by NumPy": ("w = np.ones(2)", "w[0]", "np.multiply(w, 2, out=w)"),
    "array filled": ("w = np.ones(2)", "w[0]", "w.fill(step + 2)"),
    "alias": ("w = [1.0]\nsame = w", "w[0]", "same[0] *= 2"),
    "view": ("w = np.ones(2)\nfirst = w[:1]", "first[0]", "w *= 2"),
    "item of a loop": ("ws = [[1.0]]", "ws[0][0]", "for w in ws: w[0] *= 2"),
    "list": ("log = []", "len(log)", "log.append(step)"),
    "popped": ("log = [1, 2, 3, 4, 5]", "len(log)", "last = log.pop()"),
    "deleted": ("log = [1, 2, 3, 4, 5]", "len(log)", "del log[0]"),
    "deque": ("import collections\nlog = collections.deque()", "len(log)", "log.append(step)"),
    "attribute": ("class C:\n    k = 1.0\nc = C()", "c.k", "c.k *= 2"),
    "setattr": ("class C:\n    k = 1.0\nc = C()", "c.k", "setattr(c, 'k', step + 2.0)"),
    "own method": (
        "class C:\n    def __init__(self):\n        self.s = {'k': 1.0}\n"
        "    def bump(self):\n        self.s['k'] *= 2\nc = C()",
        "c.s['k']",
        "c.bump()",
    ),
    "own length": (
        "class C:\n    def __init__(self):\n        self.s = []\n"
        "    def __len__(self):\n        return len(self.s)\n"
        "    def add(self):\n        self.s.append(0)\nc = C()",
        "len(c)",
        "c.add()",
    ),
    "property": (
        "class C:\n    def __init__(self):\n        self.s = 1.0\n"
        "    @property\n    def k(self):\n        return self.s\n"
        "    def bump(self):\n        self.s *= 2\nc = C()",
        "c.k",
        "c.bump()",
    ),
    "holder": (
        "class C:\n    def __init__(self, s):\n        self.s = s\n"
        "    def bump(self):\n        self.s[0] *= 2\nw = [1.0]\nc = C(w)",
        "w[0]",
        "c.bump()",
    ),
    "read by a helper": ("w = [1.0]\ndef rate():\n    return w[0]", "rate()", "w[0] *= 2"),
    "held by a partial": (
        "w = []\ndef size(items):\n    return len(items)\nrate = partial(size, w)",
        "rate()",
        "w.append(0)",
    ),
    "held by a closure": (
        "w = []\ndef sizer(items):\n    return lambda: len(items)\nrate = sizer(w)",
        "rate()",
        "w.append(0)",
    ),
    "iterator": ("rates = iter([1.0, 2.0, 3.0, 4.0, 5.0])", "next(rates)", "pass"),
    "draw": ("rng = np.random.default_rng(0)", "rng.normal()", "pass"),
    "counted traces": ("n = [0]\ndef count():\n    n[0] += 1\n    return n[0]", "count()", "pass"),
}
USES = {
    "bound": "apply(partial(scale, k={}), 1.0)",
    "default": "apply(lambda v, k={}: v * k, 1.0)",
    "captured": "apply(lambda v: v * {}, 1.0)",
    "jitted": "jax.jit(lambda v: v * {})(1.0)",
}
WOULD_FAIL = {
    "empty loop": """
        def work(batches):
            for batch in batches:
                out.append(apply(partial(scale, k=1 / len(batches)), batch))
    """,
    "missing entry": """
        def work(batches, options):
            for batch in batches:
                if "k" in options:
                    out.append(apply(partial(scale, k=options["k"]), batch))
    """,
    "skipped pass": """
        def work(model):
            for step in range(5):
                if model is None:
                    continue
                out.append(jax.jit(jax.grad(model.loss))(1.0))
    """,
    "unbound name": """
        def work(batches):
            if batches:
                rate = 2.0
            for batch in batches:
                out.append(apply(partial(scale, k=rate), batch))
    """,
    "global under a condition": """
        if len(out) > 5:
            RATE = 2.0
        def work(x):
            return apply(partial(scale, k=RATE), x)
        def each(xs):
            return [work(x) for x in xs]
    """,
    "attribute that another method changes": """
        class Walker:
            def __init__(self):
                self.rate, self.position = 0.5, 1.0

            def slow_down(self):
                self.rate /= 2

            def step(self):
                self.position = jax.jit(lambda v: v * self.rate)(self.position)
    """,
    "nnx model": """
        import optax
        from flax import nnx
        model = nnx.Linear(2, 1, rngs=nnx.Rngs(0))
        optimizer = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)
        @nnx.jit
        def train(m, o):
            o.update(m, nnx.grad(lambda n: n(jnp.ones(2)).sum())(m))
        for _ in range(5):
            done = train(model, optimizer)
            out.append(jax.jit(lambda v: model(v))(jnp.ones(2)))
    """,
}


def hoists(text):
    found = [each for each in findings(text) if each.code in ("JAX104", "JAX106")]
    assert found
    return found


def assert_compiles_less(before, after):
    results, counts = [], []
    for text in (before, after):
        with recorded_compiles() as names:
            results.append(run(text).out)
        counts.append(len(names))
    assert_same(*results, exactly=True)
    assert counts[1] <= counts[0] - 3


@pytest.mark.parametrize("source", CLOSED.values(), ids=CLOSED)
def test_a_closed_function_is_safe(source):
    before = program(COMMON, source)
    after = fixed(before, unsafe=False)
    assert_sound(before, after, unsafe=True)
    assert count_compiles(after, "apply") == 1
    assert_compiles_less(before, after)


@pytest.mark.parametrize("source", LIKELY.values(), ids=LIKELY)
def test_a_likely_move_is_unsafe(source):
    before = program(COMMON, source)
    assert [each.no_fix or each.fix.safe for each in hoists(before)] == [False]
    after = fixed(before, unsafe=True)
    assert_sound(before, after, unsafe=True)
    assert not [each.message for each in findings(after) if each.code.startswith("JAX1")]
    assert_compiles_less(before, after)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_nothing_moves_past_a_change(change):
    setup, read, step = change

    def looped(use):
        return f"for step in range(5):\n    out.append({use})\n    {step}\n"

    for use in (each.format(read) for each in USES.values()):
        called = f"def work():\n    return {use}\n" + looped("work()")
        inside = "def main():\n" + textwrap.indent(f"{setup}\n{looped(use)}", "    ")
        texts = [program(COMMON, setup, looped(use)), program(COMMON, setup, called)]
        for text in texts + [program(COMMON, inside)] * ("global" not in setup):
            assert not [each.fix for each in hoists(text) if each.fix], text
    assert len({float(each) for each in run(texts[0]).out}) > 1, "a move would freeze nothing"


@pytest.mark.parametrize("source", WOULD_FAIL.values(), ids=WOULD_FAIL)
def test_nothing_moves_to_where_it_would_go_wrong(source):
    assert [bool(each.no_fix) for each in hoists(program(COMMON, source))] == [True]
