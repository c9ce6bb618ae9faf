"""What the evaluator says that a library call returns, against what it really returns."""

import contextlib
import importlib
import inspect
import itertools
import pkgutil

import jax
import jax.numpy as jnp
import optax
import pytest

from flake8_jax.library import arrays, dtypes
from flake8_jax.model.values import Array, Container, integer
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
SCOPE = {"jax": jax, "jnp": jnp, "optax": optax}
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
            "import jax, optax",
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
            weak = getattr(result, "weak_type", None)
            actual = (kind, weak, result.dtype.name, result.ndim, *result.shape)
            stated = (*value.dtype, value.shape.rank, *map(integer, value.shape.sizes))
            if any(a not in (None, b) for a, b in zip(stated, actual, strict=False)):
                yield expression, stated, actual


def parameters_of(name):
    with contextlib.suppress(ValueError):
        return inspect.signature(pkgutil.resolve_name(name)).parameters
    return {}


def switches(name):
    """Each flag of a function, turned the other way."""
    flags = [each for each in parameters_of(name).values() if type(each.default) is bool]
    return [f", {each.name}={not each.default}" for each in flags]


@pytest.mark.parametrize("module", sorted(arrays.ARRAY_MODULES))
def test_a_function_taken_for_an_array_returns_one(module):
    members = inspect.getmembers(importlib.import_module(module), callable)
    names = [f"{module}.{name}" for name, _ in members if not name.startswith("_")]
    calls = []
    for name in filter(is_array_function, names):
        working = (way for way in WAYS if real(f"{name}({way})") is not None)
        for way in itertools.islice(working, 1):
            calls += [f"{name}({way}{switch})" for switch in ["", *switches(name)]]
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


def test_a_dtype_by_position_is_read_wherever_one_is_inferred():
    inferring = dtypes.FLOAT_RESULTS | dtypes.INTEGER_RESULTS | dtypes.TYPE_OF_FIRST
    for function in inferring | dtypes.ACCUMULATING | {"array", "asarray", "full", "arange"}:
        module = "jax.numpy" if hasattr(jnp, function) else "jax.random"
        named = parameters_of(f"{module}.{function}") if function != "flatten" else {}
        placed = [name for name, each in named.items() if each.kind < each.VAR_POSITIONAL]
        position = placed.index("dtype") if "dtype" in placed else None
        assert arrays.DTYPE_POSITIONS.get(function) == position, function


def test_shapes():
    calls = """
        jnp.arange(5); jnp.arange(2, 11, 3); jnp.linspace(0, 1); jnp.linspace(vector, 1, 7)
        jnp.eye(3); jnp.eye(3, 4); jnp.stack([matrix] * 3); jnp.stack([matrix, matrix], axis=2)
        jnp.ones((3, 2)) @ vector; jnp.dot(jnp.ones((3, 2)), matrix); jnp.ones((3, 2)).T
        jnp.ones((3, 2)).sum(0); jnp.ones((3, 2)).max(axis=-1); jnp.ones(6).reshape(3, -1)
        jnp.ones((3, 2)).sum(0, keepdims=True); jnp.ones((5, 2))[1:]; jax.lax.max(matrix, 0.0)
        jax.lax.max(vector, 0); jnp.broadcast_to(vector, (4, 2)); jnp.ones((3, 1)) * vector
        jax.vmap(lambda row: row.sum())(jnp.ones((3, 2))); jax.lax.map(jnp.sin, jnp.ones((3, 2)))
        jax.vmap(lambda row: row, out_axes=1)(jnp.ones((3, 2))); jnp.array(vector, ndmin=2)
        jnp.tile(jnp.eye(3), (8, 1, 2)); jnp.tile(jnp.ones((3, 2)), 2)
    """
    expressions = [each.strip() for each in calls.strip().replace("\n", ";").split(";")]
    assert all(real(each) is not None for each in expressions)
    assert not list(disagreements(expressions))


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
