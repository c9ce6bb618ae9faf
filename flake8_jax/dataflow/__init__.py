"""Where values come from and go, and when code runs. Nothing here knows a rule."""
