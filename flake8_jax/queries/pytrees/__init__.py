"""What becomes of an object that is taken apart for a trace, or outlives one."""
