"""Walks the code over abstract values, following calls, and records what it sees."""
