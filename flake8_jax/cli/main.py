"""The entry point. Each command imports what it needs, so that none pays for another."""

import io
import os
import sys

from flake8_jax import collector
from flake8_jax.cli import arguments
from flake8_jax.cli.terminal import complain

# What a shell reports for a process ended by SIGINT and by SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if words[:1] == ["profile"]:
        # The program gets the interpreter as it is, with none of the settings below.
        from flake8_jax.cli.profile import profile

        return profile(arguments.parse(words))
    if argv is None:
        collector.tune()  # the process is our own, and not a caller's
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(words)
        # Here rather than at exit, where a closed pipe would print a traceback.
        if not sys.stdout.closed:
            sys.stdout.flush()
    except KeyboardInterrupt:
        complain("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        _abandon_stdout()
        return _PIPE_CLOSED
    except OSError as error:
        if not error.filename:
            _abandon_stdout()
        complain(f"error: {error}")
        return 2
    return status


def _dispatch(argv: list[str]) -> int:
    args = arguments.parse(argv)
    if args.command == "check":
        from flake8_jax.cli.check import check

        return check(args)
    if args.command == "explain":
        from flake8_jax.cli.explain import run

        return run(args)
    if args.command == "rule":
        from flake8_jax.cli.rule import explain

        return explain(args.rule)
    return _serve()


def _serve() -> int:
    try:
        from flake8_jax.server.features import serve
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith(("pygls", "lsprotocol")):
            raise
        complain(
            "error: the language server needs pygls 2.1 or later. "
            'Install the `lsp` extra: in a clone of flake8-jax, pip install ".[lsp]"'
        )
        return 2
    return serve()


def _abandon_stdout() -> None:
    """Python flushes stdout as it exits, and would fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
