"""JAX6: NaNs, overflow and wrong inputs."""
