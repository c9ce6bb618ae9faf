"""What operators and library calls do to abstract values, one file for each library."""
