"""Generates the tables of JAX901 and JAX902 from real releases of JAX."""
