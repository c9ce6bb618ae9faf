"""Questions about what tracing forbids, drops or deletes."""
