"""JAX7: arguments that a transformation rejects."""
