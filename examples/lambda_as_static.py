"""Each pass makes a new lambda, so each pass compiles `descend` again."""

from functools import partial

import jax


@partial(jax.jit, static_argnames="loss")
def descend(x, loss):
    print("compiling")
    return x - 0.1 * jax.grad(loss)(x)


x = 0.0
for _ in range(5):
    x = descend(x, lambda v: (v - 3) ** 2)
