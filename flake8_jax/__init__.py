"""A linter for JAX's silent mistakes. Every flake8 run imports this file, so it stays light."""


def load_ipython_extension(shell: object) -> None:
    from flake8_jax.live import extension

    extension.load(shell)


def unload_ipython_extension(shell: object) -> None:
    from flake8_jax.live import extension

    extension.unload(shell)
