"""Where random keys are consumed, kept and reused."""
