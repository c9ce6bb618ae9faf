"""`flake8-jax rule`: the manual's rule pages, offline."""

import difflib
import shutil
import sys
import textwrap

from flake8_jax.catalog import NAMES, ROWS
from flake8_jax.cli.terminal import Paint, complain
from flake8_jax.frontend import pages


def explain(rule: str | None) -> int:
    paint = Paint(sys.stdout)
    if rule is None:
        _list_rules(paint)
        return 0

    codes = {code.lower(): code for code in NAMES} | {name: code for code, name in NAMES.items()}
    wanted = rule.lower().replace("_", "-")
    if wanted not in codes:
        close = [codes[match] for match in difflib.get_close_matches(wanted, codes, n=1)]
        hint = f"Did you mean {close[0]} ({NAMES[close[0]]})? " if close else ""
        complain(f"error: there is no rule {rule!r}. {hint}`flake8-jax rule` lists them all.")
        return 2

    in_example = False
    for line in pages.page(codes[wanted]).splitlines():
        in_example ^= line.startswith("```")
        print(paint(line, "bold", "cyan") if line.startswith("#") and not in_example else line)
    return 0


def _list_rules(paint: Paint) -> None:
    """One line each. A summary is cut short to fit a terminal, and is whole in a pipe."""
    longest = max(map(len, NAMES.values()))
    room = shutil.get_terminal_size().columns - len("JAX000  strict fix ") - longest
    for code, row in ROWS.items():
        summary = pages.summary(code)
        if sys.stdout.isatty():
            summary = textwrap.shorten(summary, room, placeholder="...") if room > 3 else ""
        columns = (
            paint(code, "bold"),
            paint(row.name.ljust(longest), "cyan"),
            paint("strict", "yellow") if row.is_strict else " " * len("strict"),
            paint("fix", "green") if pages.has_fix(code) else " " * len("fix"),
            summary,
        )
        print(" ".join(columns).rstrip())
