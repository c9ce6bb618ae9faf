"""What a fix must know before it edits. No rule asks these questions."""
