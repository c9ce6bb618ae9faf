"""What JAX508 reports loses its update on real JAX, and its fix keeps it."""

import pytest
from fixing import fixed
from real_jax import codes, program, run

IMPORTS = """
import dataclasses
import equinox as eqx
import optax
from flax import struct
from flax.training.train_state import TrainState
@struct.dataclass
class Box:
    params: float
"""
UPDATES = [
    ("Box(4.0)", "state.replace(params=3.0)"),
    ("Box(4.0)", "dataclasses.replace(state, params=3.0)"),
    ("Box(4.0)", "optax.apply_updates(state, Box(-1.0))"),
    ("Box(4.0)", "eqx.apply_updates(state, Box(-1.0))"),
    ("Box(4.0)", "eqx.tree_at(lambda box: box.params, state, 3.0)"),
    (
        "TrainState.create(apply_fn=None, params={'w': 4.0}, tx=optax.sgd(1.0))",
        "state.apply_gradients(grads={'w': 1.0})",
    ),
]


@pytest.mark.parametrize(("start", "update"), UPDATES)
def test_the_update_is_lost_until_it_is_assigned(start, update):
    text = program(IMPORTS, f"state = {start}\n{update}\n(w,) = jax.tree.leaves(state.params)\n")
    assert codes(text) == ["JAX508"]
    assert (run(text).w, run(fixed(text, unsafe=True)).w) == (4, 3)


def test_jit_drops_a_check_whose_result_is_unused():
    text = program(
        IMPORTS,
        """
        @eqx.filter_jit
        def root(x):
            eqx.error_if(x, x < 0, "negative")
            return jnp.sqrt(x)
        root(jnp.array(-1.0))
        """,
    )
    assert codes(text) == ["JAX508"]
    run(text)
    with pytest.raises(Exception, match="negative"):
        run(fixed(text, unsafe=True))


def test_a_ref_is_updated_in_place():
    text = program(
        """
        @jax.jit
        def fill():
            cell = jax.new_ref(jnp.zeros(2))
            cell.at[0].set(1.0)
            cell[1] = 2.0
            return cell[...]
        """
    )
    assert codes(text, strict=True) == []
    assert run(text).fill().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "expected", "count"),
    [("jax.pure_callback(note, ())", ["JAX508"], 0), ("jax.debug.callback(note)", [], 1)],
)
def test_jit_drops_a_pure_callback_whose_result_is_unused(call, expected, count):
    text = program(f"""
        notes = []
        def note():
            notes.append(1)
            return ()
        @jax.jit
        def f(x):
            {call}
            return x + 1
        f(1.0).block_until_ready()
        jax.effects_barrier()
    """)
    assert (codes(text), len(run(text).notes)) == (expected, count)


def test_a_dropped_view_leaves_the_model_as_it_was():
    text = program("""
        from flax import nnx
        layer = nnx.Dropout(0.5, deterministic=False)
        nnx.view(layer, deterministic=True)
    """)
    assert (codes(text), run(text).layer.deterministic) == (["JAX508"], False)
    assert run(fixed(text, unsafe=True)).layer.deterministic
