"""JAX9: JAX's version and configuration."""
