"""What every fix shares: collecting edits, naming things, and applying the result."""
