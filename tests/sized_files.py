"""Valid Python that is very deep or very large. Each file ends with one mistake."""

HEADER = "import jax.numpy as jnp\na = 1\ng = print\n"
PROBE = "jnp.zeros(3).at[0].set(1)"


def _elif_chain(n):
    rest = "".join(f"elif a == {i}:\n    y = {i}\n" for i in range(1, n))
    return f"if a == 0:\n    y = 0\n{rest}"


def _data(rows):
    return "y = [\n" + ("    [" + "0.1234567, " * 8 + "],\n") * rows + "]\n"


# name: (a size within the limits, a size past them or None, size -> source)
SHAPES = {
    "sum": (250, 900, lambda n: "y = " + " + ".join(["a"] * n) + "\n"),
    "boolean": (250, 8000, lambda n: "y = " + " or ".join(["a"] * n) + "\n"),
    "method chain": (120, 400, lambda n: "y = a" + ".m()" * n + "\n"),
    "elif": (250, 500, _elif_chain),
    "strings": (4000, None, lambda n: "y = (\n" + "    'text'\n" * n + ")\n"),
    "f-strings": (4000, 30_000, lambda n: "y = (\n" + "    f'{a}'\n" * n + ")\n"),
    "brackets": (150, None, lambda n: "y = " + "[" * n + "a" + "]" * n + "\n"),
    "parentheses": (150, None, lambda n: "y = " + "(" * n + "a" + ")" * n + "\n"),
    "calls": (150, None, lambda n: "y = " + "g(" * n + "a" + ")" * n + "\n"),
    "rebinding": (3000, None, lambda n: "a = g(a)\n" * n),
    "doubling": (200, None, lambda n: "a = (a, a)\n" * n + "y = {a: jnp.sum(a)}\n"),
    "rewrapping": (
        500,
        None,
        lambda n: "import jax\n" + "a = jax.jit(jax.vmap(a))\n" * n + "a(1)\n",
    ),
    "nested results": (200, None, lambda n: "a = g.f((a, a))\n" * n + "(lambda b: b)(a)\n"),
    "data": (5000, None, _data),
    "one line": (2000, 50_000, lambda n: "y = [" + "a, " * n + "]\n"),
    "long string": (1_000_000, None, lambda n: "y = '" + "x" * n + "'\n"),
}


def as_script(code):
    return f"{HEADER}{code}{PROBE}\n"


def in_function(code):
    body = "".join(f"    {line}\n" for line in (code + PROBE).split("\n"))
    return f"{HEADER}def f(a):\n{body}"
