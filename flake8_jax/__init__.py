"""A linter for JAX's silent mistakes."""

__version__ = "0.1.0"
