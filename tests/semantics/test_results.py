"""What the evaluator says that a library call returns, against what it really returns."""

import contextlib
import importlib
import inspect
import itertools

import jax
import jax.numpy as jnp
import pytest

from flake8_jax.library import arrays, dtypes
from flake8_jax.model.values import Array, Container
from flake8_jax.project.project import Project
from flake8_jax.queries.facts import Facts
from flake8_jax.semantics.array_calls import is_array_function
from flake8_jax.settings import Settings
from flake8_jax.source import outlining

pytestmark = pytest.mark.filterwarnings("ignore")
NAMES = {
    "matrix": "jnp.ones((2, 2))",
    "vector": "jnp.array([1, 0])",
    "narrow": "jnp.ones(2, jnp.bfloat16)",
    "byte": "jnp.ones(2, jnp.uint8)",
    "mask": "jnp.array([True, False])",
    "weak": "jnp.array(1.0)",
    "count": "jnp.array(1)",
    "key": "jax.random.key(0)",
}
SCOPE = {"jax": jax, "jnp": jnp}
SCOPE |= {name: eval(text, SCOPE) for name, text in NAMES.items()}
WAYS = [
    "key",
    "matrix",
    "vector",
    "2",
    "matrix, matrix",
    "vector, vector",
    "matrix, 1",
    "vector, (2, 2)",
    "mask, matrix, matrix",
    "key, 0.5",
    "key, vector",
    "key, (2,), 0, 3",
    "[vector, vector]",
    "vector, vector, 2",
    "matrix, [vector, vector], 1",
    "matrix, (2, 2), 'linear'",
    "1, 1, matrix[0], 1",
]


def real(expression):
    """The abstract result, or None if JAX refuses the call."""
    found = []
    with contextlib.suppress(Exception):
        jax.eval_shape(lambda: found.append(eval(expression, SCOPE)))
    return found[0] if found else None


def inferred(expressions):
    lines = [f"{name} = {text}" for name, text in NAMES.items()]
    text = "\n".join(
        [
            "import jax",
            "import jax.numpy as jnp",
            *lines,
            *[f"result = {each}" for each in expressions],
            "",
        ]
    )
    module = outlining.outline(text, None)
    program = Facts(module, set(module.units), Settings(), Project()).program
    return [
        program.run_unit(unit).variables["result"] for unit in module.units[-len(expressions) :]
    ]


def kind_of(dtype):
    return (
        "bool" if dtype == jnp.bool_ else "int" if jnp.issubdtype(dtype, jnp.integer) else "float"
    )


def disagreements(expressions):
    results = {each: result for each in expressions if (result := real(each)) is not None}
    assert results
    for (expression, result), value in zip(results.items(), inferred(list(results)), strict=True):
        if type(value) is Container and not isinstance(result, tuple | list):
            yield expression, "is no sequence"
        elif type(value) is Array and not isinstance(result, jax.Array):
            yield expression, "is no array"
        elif type(value) is Array:
            is_key = jnp.issubdtype(result.dtype, jax.dtypes.prng_key) or "PRNGKey" in expression
            kind = "key" if is_key else kind_of(result.dtype)
            actual = (kind, getattr(result, "weak_type", None), result.dtype.name, result.shape)
            stated = (*value.dtype, value.shape.numbers)
            if any(a not in (None, b) for a, b in zip(stated, actual, strict=True)):
                yield expression, stated, actual


@pytest.mark.parametrize("module", sorted(arrays.ARRAY_MODULES))
def test_a_function_taken_for_an_array_returns_one(module):
    members = inspect.getmembers(importlib.import_module(module), callable)
    names = [f"{module}.{name}" for name, _ in members if not name.startswith("_")]
    calls = []
    for name in filter(is_array_function, names):
        working = (call for way in WAYS if real(call := f"{name}({way})") is not None)
        calls += itertools.islice(working, 1)
    assert not list(disagreements(calls))


def test_dtypes_of_functions():
    tabled = dtypes.BOOLEAN_RESULTS.union(
        dtypes.INTEGER_RESULTS,
        dtypes.FLOAT_RESULTS,
        dtypes.FLOAT_OF_FIRST,
        dtypes.TYPE_OF_FIRST,
        dtypes.KIND_OF_FIRST,
        dtypes.ACCUMULATING,
        dtypes.PROMOTING,
        dtypes.KINDS,
        arrays.ELEMENTWISE,
        arrays.SAME_SHAPE,
        arrays.REDUCTIONS,
        {"array", "asarray", "full", "arange"},
    )
    ways = [
        "narrow",
        "byte",
        "mask",
        "weak",
        "count",
        "2",
        "count, 0.5",
        "narrow, weak",
        "mask, byte, 1",
    ]
    calls = [f"jnp.{name}({way})" for name in sorted(tabled) if hasattr(jnp, name) for way in ways]
    assert not list(disagreements(calls))


def test_dtypes_of_operators():
    operands = ["matrix", "vector", "narrow", "byte", "mask", "weak", "count", "2", "0.5", "True"]
    pairs = itertools.product(operands[:7], ["+", "*", "/", "//", "**", "&", "<"], operands)
    assert not list(disagreements([" ".join(each) for each in pairs]))


@pytest.mark.parametrize("name", sorted(dtypes.PIECEWISE_CONSTANT))
def test_grad_leaves_a_piecewise_constant_result_concrete(name):
    assert jax.grad(lambda x: x * float(getattr(jnp, name)(x)))(1.5) == getattr(jnp, name)(1.5)


@pytest.mark.parametrize("name", sorted(arrays.COLLECTIVES | arrays.PYTREE_PRESERVING))
def test_a_function_of_pytrees_keeps_their_structure(name):
    module, _, function = name.rpartition(".")
    if not hasattr(importlib.import_module(module), function):
        pytest.skip("not in this release")
    ways = [
        "",
        ", 'i'",
        ", tree",
        ", 'i', 0, 0",
        ", 'i', [(0, 0)]",
        ", 'i', [0]",
        ", 'i', 0",
        ", 'i', to='varying'",
        ", sharding",
    ]
    mesh = jax.make_mesh((1,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
    results = []

    def body(x):
        scope = {"tree": {"a": x}, "f": getattr(importlib.import_module(module), function)}
        scope["sharding"] = jax.NamedSharding(mesh, jax.P())
        for way in ways:
            with contextlib.suppress(Exception):
                results.append(eval(f"f(tree{way})", scope))

    jax.eval_shape(jax.shard_map(body, mesh=mesh, in_specs=jax.P(), out_specs=None), jnp.ones(1))
    jax.eval_shape(jax.vmap(body, axis_name="i"), jnp.ones((1, 1)))
    assert results and all(list(result) == ["a"] for result in results)
