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
