"""Jitted methods, and the state that jitted code holds on to."""
