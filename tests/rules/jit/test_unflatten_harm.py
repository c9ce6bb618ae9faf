"""JAX113 on real JAX: rebuilding a pytree runs its constructor again."""

import jax
import pytest
from fixing import findings, fixed
from real_jax import codes, program, run

BOX = """
    @jax.tree_util.register_pytree_node_class
    class Box:
        def __init__(self, value, unit="m"):
            {}
            self.unit = unit

        def tree_flatten(self):
            return (self.value,), {{"unit": self.unit}}

        @classmethod
        def tree_unflatten(cls, static, leaves):
            return cls(*leaves, **static)

    box = Box(jnp.ones(2))
"""
RECORD = """
    import chex, dataclasses
    from flax import struct

    {}
    class Box{}:
        value: float

        def __post_init__(self):
            object.__setattr__(self, "value", self.value * 2)

    box = Box(value=1.0)
"""
THROUGH_JIT = "after = jax.jit(lambda box: box)(box)"


def test_a_computation_is_applied_again_until_it_is_fixed():
    text = program(BOX.format("self.value = value * 10"), THROUGH_JIT)
    assert codes(text) == ["JAX113"]
    assert run(text).after.value.tolist() == [1000, 1000]
    after = run(fixed(text, unsafe=True)).after
    assert (after.value.tolist(), after.unit) == ([10, 10], "m")
    assert fixed(text, unsafe=False) == text


@pytest.mark.parametrize(
    ("store", "use", "error"),
    [
        ("assert (value > 0).all(); self.value = value", THROUGH_JIT, TypeError),
        ("self.value = np.asarray(value)", THROUGH_JIT, TypeError),
        ("self.value = jnp.asarray(value)", "jax.eval_shape(lambda box: box, box)", TypeError),
        ("self.value = jnp.asarray(value)", "jax.jit(lambda b: b.value).lower(box)", TypeError),
        (
            "self.value = jnp.asarray(value)",
            "import equinox\nequinox.partition(box, True)",
            ValueError,
        ),
    ],
)
def test_a_check_or_a_conversion_raises_until_it_is_fixed(store, use, error):
    text = program(BOX.format(store), use)
    assert codes(text) == ["JAX113"]
    with pytest.raises(error):
        run(text)
    run(fixed(text, unsafe=True))


def test_a_conversion_alone_works_under_transforms_and_is_strict():
    gradient = "jax.vmap(jax.grad(lambda box: box.value))(box)"
    text = program(BOX.format("self.value = jnp.asarray(value)"), THROUGH_JIT, gradient)
    assert run(text).after.value.tolist() == [1, 1]
    assert (codes(text), codes(text, strict=True)) == ([], ["JAX113"])


@pytest.mark.parametrize(
    ("decorator", "bases"),
    [
        ("@jax.tree_util.register_dataclass\n    @dataclasses.dataclass", ""),
        ("@struct.dataclass", ""),
        ("@chex.dataclass", ""),
        ("", "(struct.PyTreeNode)"),
    ],
)
def test_post_init_runs_again(decorator, bases):
    text = program(RECORD.format(decorator, bases))
    assert codes(text) == ["JAX113"]
    assert jax.tree.map(lambda leaf: leaf, run(text).box).value == 4


def test_equinox_rebuilds_without_it():
    text = program("import equinox", RECORD.format("", "(equinox.Module)"))
    assert codes(text, strict=True) == []
    assert jax.tree.map(lambda leaf: leaf, run(text).box).value == 2


def test_a_dataclass_whose_init_lacks_a_field_raises():
    text = program("""
        import dataclasses

        @jax.tree_util.register_dataclass
        @dataclasses.dataclass
        class Box:
            value: float

            def __init__(self, half):
                self.value = 2 * half

        jax.jit(lambda box: box)(Box(1.0))
    """)
    assert codes(text) == ["JAX113"]
    with pytest.raises(TypeError, match="unexpected keyword argument 'value'"):
        run(text)


def test_no_fix_would_drop_an_attribute_that_only_the_constructor_sets():
    (finding,) = findings(program(BOX.format("self.value = value * 10; self.label = 'box'")))
    assert finding.fix is None
    assert "does not return" in finding.no_fix
