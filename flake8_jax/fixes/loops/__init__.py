"""Rewrites of Python loops."""
