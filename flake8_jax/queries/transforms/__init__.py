"""Questions about what a transform or a lax loop is given, and what it gets back."""
