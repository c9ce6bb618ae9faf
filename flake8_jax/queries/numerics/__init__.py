"""Questions about formulas: what a value is made of, and where its gradient fails."""
