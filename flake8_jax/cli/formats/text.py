"""The formats for people: `concise`, `full` and `--statistics`."""

import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from flake8_jax.catalog import NAMES
from flake8_jax.cli.report import Report
from flake8_jax.cli.terminal import Paint, printable, width

_WIDEST_MESSAGE = 100
# How much of a very long line to show before, inside and after the marked span.
_LONGEST_PART = 120
_QUOTED = re.compile(r"`[^`]+`")


def concise(report: Report, paint: Paint) -> str:
    """flake8's own line."""
    code = paint(report.code, "bold", "red")
    return f"{paint(_where(report), 'bold')}: {code} {printable(report.message)}\n"


def full(report: Report, paint: Paint) -> str:
    margin = " " * len(str(report.location.range.start.line + len(report.excerpt) - 1))
    title = f"{paint(report.code, 'bold', 'red')} {paint(NAMES[report.code], 'red')}"
    lines = [f"{paint(_where(report), 'bold')}: {title}"]
    for number, source, marks in _marked_lines(report):
        lines.append(f"{paint(f' {number:>{len(margin)}} |', 'blue')} {source}".rstrip())
        if marks.strip():
            lines.append(f"{paint(f' {margin} |', 'blue')} {paint(marks, 'bold', 'red')}")
    indent = f" {margin} "
    room = min(shutil.get_terminal_size().columns, _WIDEST_MESSAGE) - len(indent) - 2
    for index, line in enumerate(_wrap(printable(report.message), room)):
        line = _QUOTED.sub(lambda quoted: paint(quoted[0], "cyan"), line)
        lines.append(f"{indent}{paint(' ' if index else '=', 'blue')} {line}")
    if report.fix:
        label = paint("fix:", "green") if report.fix.safe else paint("unsafe fix:", "yellow")
        lines.append(f"{indent}{paint('=', 'blue')} {label} {printable(report.fix.title)}")
    return "\n".join(lines) + "\n\n"


def statistics(reports: Sequence[Report], paint: Paint) -> str:
    counts = Counter(sorted(report.code for report in reports))
    offers = Counter((report.code, report.fix.safe) for report in reports if report.fix)
    longest = max((len(NAMES[code]) for code in counts), default=0)
    lines = []
    for code, count in counts.most_common():
        kinds = {"safe": offers[code, True], "unsafe": offers[code, False]}
        fixes = ", ".join(f"{number} {kind}" for kind, number in kinds.items() if number)
        row = f"{count:>5}  {paint(code, 'bold', 'red')}  {NAMES[code]:<{longest}}"
        lines.append(f"{row}  fixes: {fixes}\n" if fixes else f"{row.rstrip()}\n")
    return "".join(lines)


def _where(report: Report) -> str:
    (start, _), cell = report.location
    path = printable(report.path)
    # A CI log takes a line that starts like this for a command.
    if path.lstrip().startswith(("::", "##")):
        path = f"./{path}"
    return f"{path}:{f'cell {cell}:' if cell else ''}{start.line}:{start.column + 1}"


def _wrap(message: str, room: int) -> list[str]:
    """Break the message between words, but not inside quoted code."""
    glued = _QUOTED.sub(lambda quoted: quoted[0].replace(" ", "\0"), message)
    lines = textwrap.wrap(glued, max(room, 30), break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _marked_lines(report: Report) -> Iterator[tuple[int, str, str]]:
    """Each line of the excerpt: its number, its text, and the carets to go under it."""
    start, end = report.location.range
    for number, line in enumerate(report.excerpt, start.line):
        first = start.column if number == start.line else len(line) - len(line.lstrip())
        last = end.column if number == end.line else len(line.rstrip())
        before, span, after = line[:first], line[first:last], line[max(first, last) :]
        if len(before) > _LONGEST_PART:
            before = f"...{before[-_LONGEST_PART // 3 :]}"
        if len(span) > _LONGEST_PART:
            span, after = span[:_LONGEST_PART], "..."
        if len(after) > _LONGEST_PART:
            after = f"{after[: _LONGEST_PART // 3]}..."
        before, span, after = (printable(s.replace("\t", "    ")) for s in (before, span, after))
        carets = "^" * max(width(span), int(number == start.line))
        yield number, before + span + after, " " * width(before) + carets
