"""JAX1: static arguments, and jit's cache."""
