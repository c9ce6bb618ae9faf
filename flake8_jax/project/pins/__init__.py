"""Which releases of JAX and Flax a file runs on, by its project's pins and lock files."""
