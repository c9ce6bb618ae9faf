"""`flake8-jax rule`: the manual's rule pages, offline."""

import difflib
import sys

from flake8_jax.catalog import NAMES
from flake8_jax.cli.terminal import Paint, complain
from flake8_jax.frontend import pages


def explain(rule: str | None) -> int:
    paint = Paint(sys.stdout)
    if rule is None:
        longest = max(map(len, NAMES.values()))
        for code, name in NAMES.items():
            print(paint(code, "bold"), paint(name.ljust(longest), "cyan"), pages.summary(code))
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
