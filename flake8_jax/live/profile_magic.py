"""`%%jax_profile`: `flake8-jax profile` for one cell."""

import ast
import sys
from typing import Any

from flake8_jax.cli.terminal import complain, printable


def run_cell(shell: Any, options: str, cell: str) -> object:
    """Run a cell in the user's namespace and report on it. Returns its last expression's value."""
    from flake8_jax.profile import report
    from flake8_jax.profile.user_code import UserCode
    from flake8_jax.profile.watcher import Watcher

    if options.partition("#")[0].strip():
        raise sys.modules["IPython.core.error"].UsageError("%%jax_profile takes no options")
    # The first line stands for the magic's own, so that rows are the cell's.
    source = "\n" + shell.transform_cell(cell)
    number = len(shell.history_manager.input_hist_raw) - 1
    filename = shell.compile.cache(source, number)
    tree = ast.parse(source, filename)
    last = ast.Expression(ast.Constant(None, lineno=1, col_offset=0))
    if tree.body and isinstance(statement := tree.body[-1], ast.Expr):
        last.body = statement.value
        tree.body.pop()

    def name(path: str) -> str:
        label = shell.compile.format_code_name(path)
        return " ".join(label) if label else path

    watcher = Watcher(UserCode())
    try:
        exec(shell.compile(tree, filename, "exec"), shell.user_global_ns, shell.user_ns)
        return eval(shell.compile(last, filename, "eval"), shell.user_global_ns, shell.user_ns)
    finally:
        result = watcher.stop()
        for line in report.as_text(result, name):
            print(printable(line), file=sys.stderr)
        for warning in result.warnings:
            complain(f"warning: {warning}")
        complain(report.summary(result))
