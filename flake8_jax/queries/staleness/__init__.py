"""What jit compiles in, and what changes it afterwards."""
