import sys

from flake8_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
