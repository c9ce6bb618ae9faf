"""What the code means. `evaluation` records facts; the other modules answer questions."""
