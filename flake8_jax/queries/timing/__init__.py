"""What a program times, and what is still running when it reads the clock."""
