"""Tracing unrolls the loop, so JAX compiles 16 copies of its body."""

import jax
import jax.numpy as jnp


@jax.jit
def diffuse(key, x):
    for _ in range(16):
        key, step_key = jax.random.split(key)
        x = x + 0.1 * jax.random.normal(step_key, x.shape)
    return x


print(diffuse(jax.random.key(0), jnp.zeros(3)))
