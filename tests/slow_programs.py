"""Slow programs and healthy ones. `# slow: KIND COUNT words of the cause` marks each entry."""

import dataclasses
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx, struct
from jax import lax

X = np.ones(3, np.float32)


def double(x):
    return x * 2


def add(total, x):
    return total + x, None


class Model:
    @partial(jax.jit, static_argnums=0)
    def apply(self, x):
        return x * 2

    def plain(self, x):
        return x * 3


@dataclasses.dataclass(frozen=True)
class Schedule:
    rate: float
    name: str = "cosine"


@dataclasses.dataclass(frozen=True)
class Config:
    schedule: Schedule
    width: int = 3


class Slotted:
    __slots__ = ("depth",)

    def __init__(self, depth):
        self.depth = depth

    def __eq__(self, other):
        return self.depth == other.depth

    def __hash__(self):
        return self.depth


@struct.dataclass
class State:
    weights: jax.Array
    epoch: int = struct.field(pytree_node=False)


@jax.tree_util.register_pytree_node_class
class Grid:
    def __init__(self, cells, time):
        self.cells, self.time = cells, time

    def tree_flatten(self):
        return (self.cells,), (self.time,)

    @classmethod
    def tree_unflatten(cls, aux, children):
        return cls(*children, *aux)


class Scaler(eqx.Module):
    weights: jax.Array
    scale: float

    @eqx.filter_jit
    def apply(self, x):
        return self.weights * self.scale * x


class Counting(nnx.Module):
    def __init__(self):
        self.weights = nnx.Param(jnp.asarray(X))
        self.calls = 0


def new_self():
    for _ in range(3):
        Model().apply(X)  # slow: recompile 3 a new `self` each time, another `Model` object


def one_self():
    model = Model()
    for _ in range(4):
        model.apply(X)


def new_lambda():
    for _ in range(3):
        jax.jit(lambda x: x + 1)(X)  # slow: recompile 3 `<lambda>` compiles again: it is a new


def same_function_jitted_again():
    for _ in range(4):
        jax.jit(double)(X)


def sweep_over_widths():
    for width in (1, 2, 3):
        jax.jit(lambda x: x + 1)(np.ones(width))


def number_and_then_array():
    step = jax.jit(lambda x: x + 1)
    for x in (1.0, X):
        step(x)


def new_gradient():
    for _ in range(3):
        jax.jit(jax.grad(double))(1.0)  # slow: recompile 3 `double` compiles again: it is a new


def new_bound_method():
    model = Model()
    for _ in range(4):
        jax.jit(model.plain)(X)  # slow: recompile 4 it is a new bound method


def different_functions_on_one_line():
    for function in (lambda x: x + 1, double, Model().plain, jnp.flip):
        jax.jit(function)(X)


def new_static_partial():
    step = jax.jit(lambda x, op: op(x), static_argnames="op")
    for _ in range(3):
        step(X, op=partial(double))  # slow: recompile 3 `op` is a new function `double`


def field_of_a_static_dataclass():
    step = jax.jit(lambda x, cfg: x * cfg.schedule.rate, static_argnums=-1)
    for rate in (1, 2, 3, 4):
        step(X, Config(Schedule(rate)))  # slow: recompile 4 `cfg.schedule.rate` changed from 1 to 2


def equal_static_dataclasses():
    step = jax.jit(lambda x, cfg: x * cfg.schedule.rate, static_argnums=1)
    for rate in (1, 2, 1, 2, 1, 2):
        step(X, Config(Schedule(rate)))


def field_in_a_slot():
    step = jax.jit(lambda x, tree: x * tree.depth, static_argnums=1)
    for depth in range(4):
        step(X, Slotted(depth))  # slow: recompile 4 `tree.depth` changed from 0 to 1


def static_field_of_a_struct():
    step = jax.jit(lambda state: state.weights * 2)
    for epoch in range(4):
        step(State(X, epoch))  # slow: recompile 4 static `state.epoch` changed from 0 to 1


def aux_data_of_a_pytree():
    step = jax.jit(lambda grid: grid.cells * 2)
    for time in range(4):
        step(Grid(X, time / 2))  # slow: recompile 4 static `grid.time` changed from 0.0 to 0.5


def shape_of_a_leaf():
    step = jax.jit(lambda batch: batch["ids"] * 2)
    for n in range(1, 9):
        step({"ids": np.ones(n), "y": X})  # slow: recompile 8 `batch['ids']` changed shape


def a_few_buckets():
    step = jax.jit(lambda batch: batch * 2)
    for n in range(1, 30):
        step(np.ones(n // 10 + 1))


def growing_list():
    last, history = jax.jit(lambda history: history[-1] * 2), []
    for _ in range(4):
        history.append(X)
        last(history)  # slow: recompile 4 `history` changed structure from a list of 1 to


def dtype():
    step = jax.jit(lambda image: image * 2)
    for kind in ("int8", "int16", "int32", "float32"):
        step(np.ones(3, kind))  # slow: recompile 4 `image` changed dtype from int8 to int16


def weak_type():
    step, total = jax.jit(lambda total, x: total + x.sum()), 0.0
    for _ in range(3):
        total = step(total, X)  # slow: recompile 2 `total` changed weak type from weak to strong


def strong_type():
    step, total = jax.jit(lambda total, x: total + x.sum()), np.float32(0)
    for _ in range(3):
        total = step(total, X)


def batch_size_under_vmap():
    step = jax.vmap(jax.jit(lambda x: x * 2))
    for n in range(1, 9):
        step(np.ones(n))  # slow: recompile 8 changed shape from (1,) to (2,)


def cleared_cache():
    step = jax.jit(lambda x: x * 5)
    for _ in range(4):
        step.clear_cache()
        step(X)  # slow: recompile 4 no change could be seen


def scan_with_a_new_body():
    for _ in range(3):
        lax.scan(lambda c, x: (c + x, None), X[0], X)  # slow: recompile 3 `f` is a new function


def scan_with_one_body():
    for _ in range(4):
        lax.scan(add, X[0], X)


def scan_over_ragged_data():
    for n in range(11, 19):
        lax.scan(add, X[0], np.ones(n, "float32"))  # slow: recompile 8 `xs` changed shape


def fori_loop_with_a_new_body():
    for _ in range(3):
        lax.fori_loop(0, 4, lambda i, x: x * 2, X)  # slow: recompile 3 `body_fun` is a new


def cond_with_a_new_branch():
    for _ in range(3):
        lax.cond(True, lambda x: x + 1, double, X)  # slow: recompile 3 is a new function `<lambda>`


def eager_operation_on_new_shapes():
    for n in range(101, 109):
        jnp.tanh(np.ones(n))  # slow: recompile 8 changed shape from (101,) to (102,)


def eager_operation_of_a_new_size():
    for n in range(111, 119):
        jnp.arange(n)  # slow: recompile 8 (111,) to (112,)


def eager_operation_on_each_leaf():
    for _ in range(2):
        jax.tree.map(lambda leaf: jnp.tanh(leaf), [np.ones(n) for n in range(121, 130)])


def filter_jit_with_a_python_number():
    step = eqx.filter_jit(lambda x, rate: x * rate)
    for rate in (1.0, 2.0, 3.0, 4.0):
        step(X, rate)  # slow: recompile 4 static `rate` changed from 1.0 to 2.0


def filter_jit_with_an_array():
    step = eqx.filter_jit(lambda x, rate: x * rate)
    for rate in (1.0, 2.0, 3.0, 4.0):
        step(X, np.asarray(rate))


def filter_jit_on_a_method():
    for scale in (1.0, 2.0, 3.0, 4.0):
        Scaler(X, scale).apply(X)  # slow: recompile 4 static `self.scale` changed from 1.0 to 2.0


def filter_jit_of_a_new_function():
    for _ in range(3):
        eqx.filter_jit(lambda x: x * 2)(X)  # slow: recompile 3 is a new function


def nnx_attribute():
    step, model = nnx.jit(lambda model, x: model.weights[...] * x), Counting()
    for _ in range(4):
        model.calls += 1
        step(model, X)  # slow: recompile 4 static `model.calls` changed from 1 to 2


def nnx_module_left_alone():
    step = nnx.jit(lambda model, x: model.weights[...] * x)
    for _ in range(4):
        step(Counting(), X)


def nnx_jit_made_again():
    for _ in range(3):
        nnx.jit(double)(X)  # slow: recompile 3 `double` compiles again: it is a new function


def unrolled_under_grad():
    def loss(x):
        for _ in range(40):  # slow: unrolled-loop 40 traced for 40 passes
            x = jnp.sin(x) * x
        return x

    for _ in range(2):
        jax.jit(jax.grad(loss))(1.0)


def unrolled_calls_of_a_jitted_function():
    step = jax.jit(lambda x: x * x + x - 1)

    def run(x):
        n = 0
        while n < 33:  # slow: unrolled-loop 33 traced for 33 passes
            x, n = step(x), n + 1
        return x

    jax.jit(run)(X)


def unrolled_comprehension_in_a_scan():
    def body(total, x):
        terms = [x * k + total for k in range(50)]  # slow: unrolled-loop 50 traced for 50 passes
        return sum(terms), None

    lax.scan(body, X[0], X)


def nested_short_loops():
    def run(x):
        for _ in range(8):  # slow: unrolled-loop 64 inside it, was traced for 64 passes
            for _ in range(8):
                x = x * x + 1
        return x

    jax.jit(run)(X)


def long_loop_in_a_short_one():
    def run(x):
        for _ in "ab":
            x = x - 1
            for _ in range(40):  # slow: unrolled-loop 80 traced for 80 passes
                x = x * x + 1
        return x

    jax.jit(run)(X)


def short_loop_in_a_long_one():
    def run(x):
        for _ in range(35):  # slow: unrolled-loop 35 traced for 35 passes
            x = x - 1
            for _ in range(2):
                x = x * x
        return x

    jax.jit(run)(X)


def loop_of_splits():
    def run(key):
        for _ in range(10):  # slow: unrolled-loop 10 traced for 10 passes
            key, _ = jax.random.split(key)
        return key

    jax.jit(run)(jax.random.key(0))


def a_few_layers():
    def run(x):
        for _ in range(12):
            x = jnp.tanh(x * x + 1) - jnp.mean(x) * jnp.max(x)
        return x

    jax.jit(run)(X)


def a_few_steps_on_many_leaves():
    def run(tree):
        for _ in range(3):
            tree = jax.tree.map(lambda leaf: leaf * leaf + 1, tree)
        return tree

    jax.jit(run)([X] * 20)


def rolled_loop():
    jax.jit(lambda x: lax.fori_loop(0, 500, lambda _, x: x * x + 1, x))(X)
