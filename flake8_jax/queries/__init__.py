"""Questions about an evaluation, by subject."""
