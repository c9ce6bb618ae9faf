"""`%load_ext flake8_jax`: checks the cells of an IPython session as they run."""
