"""What goes into the key of jit's cache, and when that changes."""
