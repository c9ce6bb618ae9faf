"""Jitted methods, and the state that they read."""
