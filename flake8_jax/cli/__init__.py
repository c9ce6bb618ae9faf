"""The `flake8-jax` command."""
