"""Fixes that give each use of a random key a key of its own."""
