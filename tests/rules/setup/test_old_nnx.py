"""Old Flax NNX code raises on the installed Flax, and runs once it is fixed."""

import textwrap

import pytest
from fixing import assert_sound, findings, fixed
from flax import nnx
from real_jax import run

from flake8_jax.library import nnx_changes

HEADER = """\
import jax.numpy as jnp
import optax
from flax import nnx

rngs = nnx.Rngs(0)
"""
TRAINING = """\
model = nnx.Linear(2, 1, rngs=rngs)
optimizer = nnx.Optimizer(model, optax.sgd(0.1){})
grads = nnx.grad(lambda m: m(jnp.ones(2)).sum())(model)
before = model(jnp.ones(2))
optimizer.update({})
ok = model(jnp.ones(2)) < before
"""
LAYER = "nnx.Linear(2, 2, rngs=rngs)"


def stack(body, bases="nnx.Module", members=""):
    return (
        f"class Stack({bases}):\n{members}    def __init__(self):\n"
        f"{textwrap.indent(body, ' ' * 8)}\n\n\n"
        "ok = len(nnx.to_flat_state(nnx.state(Stack(), nnx.Param))) > 0\n"
    )


@pytest.mark.parametrize(
    ("code", "written"),
    [
        (TRAINING.format("", "grads"), "nnx.ModelAndOptimizer(model, "),
        (stack(f"self.layers = [{LAYER} for _ in range(2)]"), "= nnx.List([nnx.Linear"),
        (stack(f"self.layers = []\nself.layers.append({LAYER})"), "= nnx.List([])"),
        (stack(f"self.pair: tuple = {LAYER}, abs"), f"= nnx.data(({LAYER}, abs))"),
        (stack(f"self.heads = {{}}\nself.heads['a'] = {LAYER}"), "= nnx.data({})"),
        (stack("own = [nnx.Param(jnp.ones(1))]\nself.own = own"), "= nnx.List(own)"),
    ],
)
def test_it_raises_until_it_is_fixed(code, written):
    before = HEADER + code
    assert [each.code for each in findings(before)] == ["JAX901"]
    with pytest.raises((TypeError, ValueError), match=r"wrt|data"):
        run(before)
    assert fixed(before, unsafe=False) == before
    after = fixed(before, unsafe=True)
    assert written in after
    assert run(after).ok
    assert_sound(before, after, unsafe=True)


def test_an_update_without_the_model_raises():
    text = HEADER + TRAINING.format(", wrt=nnx.Param", "grads")
    assert ["`update` needs the model" in each.message for each in findings(text)] == [True]
    with pytest.raises(TypeError, match="grads"):
        run(text)


@pytest.mark.parametrize(
    "code",
    [
        TRAINING.format(", wrt=nnx.Param", "model, grads"),
        TRAINING.format(", **dict(wrt=nnx.Param)", "model, grads=grads"),
        stack(f"self.layers = nnx.List([{LAYER}])\nself.sizes = [1, 2]"),
        stack(f"layers = nnx.List()\nlayers.append({LAYER})\nself.layers = layers"),
        stack(f"self.heads = nnx.Dict(a={LAYER})\nself.more = nnx.data([{LAYER}])"),
        stack(f"self.layers = [{LAYER}]", bases="nnx.Module, pytree=False"),
        stack(f"self.layers = [{LAYER}]", members="    layers: list = nnx.data()\n"),
    ],
)
def test_what_runs_is_not_reported(code):
    assert run(HEADER + code).ok
    assert findings(HEADER + code) == []


@pytest.mark.parametrize(("pin", "count"), [("flax==0.10.6", 0), ("flax<0.12", 1), ("flax", 2)])
def test_the_flax_pin_decides(pin, count, write):
    write("requirements.txt", pin)
    text = HEADER + TRAINING.format("", "grads") + stack(f"self.layers = [{LAYER}]")
    assert len(findings(text, write("a.py", text))) == count


def test_the_listed_classes_make_data():
    for name in nnx_changes.DATA:
        cls = getattr(nnx, name.removeprefix("flax.nnx.").removesuffix("()"))
        assert issubclass(cls, nnx.Module | nnx.Variable)
