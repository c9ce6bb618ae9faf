"""The clock stops when the work is queued, before it is done."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def gram(x):
    return x @ x.T


x = jnp.ones((1500, 1500))
gram(x).block_until_ready()

start = time.perf_counter()
result = gram(x)
elapsed = time.perf_counter() - start
print(f"measured {elapsed * 1000:.2f} ms; finished: {result.is_ready()}")
