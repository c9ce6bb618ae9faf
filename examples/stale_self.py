"""Halving the rate has no effect: jit keeps the value that it saw first."""

from functools import partial

import jax


class Descent:
    def __init__(self):
        self.rate = 1.0

    def anneal(self):
        self.rate /= 2

    @partial(jax.jit, static_argnums=0)
    def step(self, x):
        return x - self.rate


descent = Descent()
for _ in range(3):
    print(f"rate {descent.rate}: moved by {10.0 - descent.step(10.0)}")
    descent.anneal()
