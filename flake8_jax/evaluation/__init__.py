"""The interpreter: walks the code over abstract values, and follows its calls."""
