"""JAX5: tracers and immutable arrays."""
