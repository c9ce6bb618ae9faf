"""What JAX and the libraries around it mean, as tables."""
