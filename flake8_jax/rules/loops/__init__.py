"""JAX2: Python loops in compiled code."""
