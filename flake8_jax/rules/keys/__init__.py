"""JAX4: random keys."""
