"""JAX3: measurements."""
