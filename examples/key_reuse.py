"""The noise and the inputs come from one key, so they are correlated."""

import jax
import jax.numpy as jnp

key = jax.random.key(0)
inputs = jax.random.normal(key, (1000,))
noise = jax.random.uniform(key, (1000,))
print(f"correlation: {jnp.corrcoef(inputs, noise)[0, 1]:.2f}")
