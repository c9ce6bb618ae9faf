"""Every row of the table of contracts, against the installed libraries."""

import contextlib
import pkgutil

import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp
import pytest

from flake8_jax.library import contracts
from flake8_jax.library.contracts import CONTRACTS, Form, Keywords, Leaves, ResultPart
from flake8_jax.library.transforms import TRACING_CALLS, TRANSFORMS

ERRORS = (TypeError, ValueError, jax.errors.UnexpectedTracerError)
MESH = jax.make_mesh((1,), ("device",))
X = jnp.ones(1)
SPECS = {
    f"{name}-{spec.option}": (name, spec) for name, row in CONTRACTS.items() for spec in row.specs
}
ENTRIES = {"in_axes": 0, "in_shardings": X.sharding, "in_specs": jax.P()}


def rows(wanted):
    return pytest.mark.parametrize(
        "name", [name for name, row in sorted(CONTRACTS.items()) if wanted(row)]
    )


def specs(wanted):
    chosen = {key: pair for key, pair in SPECS.items() if wanted(pair[1])}
    chosen = dict(sorted(chosen.items()))
    return pytest.mark.parametrize(("name", "spec"), chosen.values(), ids=chosen)


def first(a, b=None):
    return jnp.sum(a * 1.0)


def second(a, b):
    return jnp.sum(b * 1.0)


def call(name, function, options, *arguments, **keywords):
    """Apply a transform with some options, and call the result."""
    transform = pkgutil.resolve_name(name)
    if name == "jax.jvp":
        return transform(function, arguments, arguments, **options)
    if name in TRACING_CALLS:
        return transform(function, *arguments, **options)
    if name == "jax.shard_map":
        options = {"mesh": MESH, "out_specs": jax.P(), **options}
    if name == "haiku.vmap":
        options = {"split_rng": False, **options}

    def run():
        return transform(function, **options)(*arguments, **keywords)

    return hk.transform(run).apply({}, None) if name.startswith("haiku") else run()


def raises_if(condition):
    return pytest.raises(ERRORS) if condition else contextlib.nullcontext()


def test_every_row_is_a_known_transform():
    assert CONTRACTS.keys() <= TRANSFORMS.keys() | TRACING_CALLS.keys()


@specs(lambda spec: spec.form is Form.ENTRIES and spec.keywords is not Keywords.BOUND)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tuple_needs_an_entry_for_each_argument(name, spec, count):
    with raises_if(count != 2):
        call(name, first, {spec.option: (ENTRIES[spec.option],) * count}, X, X)


@specs(lambda spec: not spec.counts_static)
def test_a_static_argument_has_no_entry(name, spec):
    entry = ENTRIES[spec.option]
    call(name, first, {spec.option: (entry,), "static_argnums": 1}, X, "mode")
    with pytest.raises(ERRORS):
        call(name, first, {spec.option: (entry, None), "static_argnums": 1}, X, "mode")


@specs(lambda spec: spec.form is Form.ENTRIES)
def test_what_entries_make_of_a_keyword(name, spec):
    is_bound = spec.keywords is Keywords.BOUND
    options = {spec.option: (ENTRIES[spec.option], None)[: 1 + is_bound]}
    with raises_if(spec.keywords is Keywords.REFUSED):
        call(name, first, options, X, b=X)
    with raises_if(not is_bound):
        call(name, first, options, X, b=2.0)


@specs(lambda spec: spec.form is Form.POSITIONS and spec.keywords is Keywords.UNCOUNTED)
def test_a_listed_position_cannot_be_passed_by_keyword(name, spec):
    call(name, second, {spec.option: 1}, X, 2.0)
    with pytest.raises(ERRORS):
        call(name, second, {spec.option: 1}, X, b=2.0)


@specs(lambda spec: spec.keywords is Keywords.IGNORED)
def test_a_keyword_is_not_donated(name, spec):
    by_position, by_keyword = (jax.pmap(jnp.sin)(jnp.ones((1, 100))) for _ in range(2))
    call(name, lambda a: a * 2, {spec.option: 0}, by_position)
    call(name, lambda a: a * 2, {spec.option: 0}, a=by_keyword)
    assert (by_position.is_deleted(), by_keyword.is_deleted()) == (True, False)


@specs(lambda spec: spec.leaves is not Leaves.ANYTHING)
def test_the_leaves_that_a_spec_asks_for_by_default(name, spec):
    assert spec.default == 0
    call(name, first, {}, X)
    with pytest.raises(ERRORS):
        call(name, first, {}, jnp.ones(1, int) if spec.leaves is Leaves.FLOATS else 2.0)
    with pytest.raises(ERRORS):
        call(name, lambda pair: first(*pair), {}, (X, "mode"))


@rows(lambda row: row.leaves is Leaves.ARRAYS)
@pytest.mark.parametrize("leaf", ["mode", jnp.float32, jnp.sin, first, X.dtype])
def test_every_leaf_must_be_an_array(name, leaf):
    with pytest.raises(ERRORS):
        call(name, first, {}, X, {"option": leaf})


@rows(lambda row: row.layout)
def test_which_need_a_scalar(name):
    for function in (jnp.sin, lambda a: {"loss": a.sum()}):
        with raises_if(CONTRACTS[name].needs_scalar):
            call(name, function, {}, X)


@rows(lambda row: row.layout)
def test_layouts(name):
    def parts(result):
        if isinstance(result, tuple):
            return tuple(map(parts, result))
        return "aux" if isinstance(result, dict) else "other"

    def expected(layout):
        if isinstance(layout, tuple):
            return tuple(map(expected, layout))
        return "aux" if layout is ResultPart.AUX else "other"

    row = CONTRACTS[name]
    assert parts(call(name, first, {}, X)) == expected(row.layout)
    with_aux = call(name, lambda a: (a.sum(), {"a": a}), {"has_aux": True}, X)
    assert parts(with_aux) == expected(row.layout_with_aux)
    with pytest.raises(ERRORS):
        call(name, lambda a: (a.sum(), a, a), {"has_aux": True}, X)


@rows(lambda row: row.layout == (ResultPart.VALUE, ResultPart.PULLBACK))
@pytest.mark.parametrize("count", [1, 2])
def test_a_pullback_returns_a_gradient_for_each_argument(name, count):
    value, pullback = call(name, first, {}, *[X] * count)
    assert type(pullback(value)) is tuple
    assert len(pullback(value)) == count


@rows(lambda row: row.filtering_twin)
def test_a_filtering_twin_takes_a_function_among_the_leaves(name):
    def use(pair):
        return first(pair[0])

    with pytest.raises(ERRORS):
        call(name, use, {}, (X, first))
    call(CONTRACTS[name].filtering_twin, use, {}, (X, first))


@pytest.mark.parametrize(("name", "bounds"), sorted(contracts.IRREVERSIBLE_LOOPS.items()))
def test_irreversible_loops(name, bounds):
    loop = pkgutil.resolve_name(":".join(name.rsplit(".", 1)))

    def doubled(a, n):
        if bounds:
            return loop(0, n, lambda i, c: c * 2, a)
        return loop(lambda c: c < n, lambda c: c * 2, a)

    with pytest.raises(ValueError, match="Reverse-mode"):
        jax.jit(jax.grad(doubled))(1.0, 3)
    with raises_if(not bounds):
        jax.grad(doubled)(1.0, 3)


@pytest.mark.parametrize(("name", "refuses"), sorted(contracts.REFUSES_EVERY_TRACER.items()))
def test_a_tracer_that_is_marked_as_not_differentiated(name, refuses):
    scale = pkgutil.resolve_name(name)(lambda a, b: a * b, **{contracts.NOT_DIFFERENTIATED: (1,)})
    if refuses:
        scale.defvjp(lambda a, b: (a * b, None), lambda b, _, g: (g * b,))
    else:
        scale.defjvp(lambda b, primals, tangents: (primals[0] * b, tangents[0] * b))
    with raises_if(refuses):
        jax.jit(jax.grad(scale))(1.0, 2.0)
    with pytest.raises(ERRORS):
        jax.grad(jax.jit(scale))(1.0, 2.0)


@pytest.mark.parametrize("name", sorted(contracts.HOLDING_A_FUNCTION))
def test_modules_that_hold_a_function(name):
    make = pkgutil.resolve_name(name)
    if make is eqx.nn.MLP:
        module = make(1, 1, 1, 1, key=jax.random.key(0))
    else:
        module = make(jnp.sin if make is eqx.nn.Lambda else 2)
    assert any(map(callable, jax.tree.leaves(module)))


def test_constants_are_all_the_numbers_of_jax_numpy():
    numbers = {name for name, each in vars(jnp).items() if each is None or type(each) is float}
    assert {f"jax.numpy.{name}" for name in numbers if name[0] != "_"} == contracts.CONSTANTS
