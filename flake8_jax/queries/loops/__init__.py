"""What Python loops unroll, and whether they can be rolled."""
