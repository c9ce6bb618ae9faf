"""Questions about the release of JAX that code needs, and about how it configures JAX."""
