"""The formats for people: `concise`, `full` and `--statistics`."""

import re
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from flake8_jax.catalog import NAMES
from flake8_jax.cli.report import Place, ShownFinding
from flake8_jax.cli.terminal import Paint, plural, printable, width
from flake8_jax.finding import Severity

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "cyan"}
_WIDEST_MESSAGE = 100
_MOST_RELATED = 8
# How much of a very long line to show before, inside and after the marked span.
_LONGEST_PART = 120
_QUOTED = re.compile(r"`[^`]+`")


def concise(report: ShownFinding, paint: Paint) -> str:
    """flake8's own line, which has no room for the level but in its colour."""
    code = paint(report.code, "bold", _COLOURS[report.level])
    return f"{paint(_where(report.place), 'bold')}: {code} {printable(report.message)}\n"


def full(report: ShownFinding, paint: Paint) -> str:
    colour = _COLOURS[report.level]
    related = report.related[:_MOST_RELATED]
    # One line of each shows where it is.
    places = [report.place, *(place._replace(excerpt=place.excerpt[:1]) for place, _ in related)]
    margin = max(len(str(p.location.range.start.line + len(p.excerpt) - 1)) for p in places)
    indent = " " * (margin + 2)
    bullet = f"{indent}{paint('=', 'blue')} "

    title = f"{paint(report.code, 'bold', colour)} {paint(NAMES[report.code], colour)}"
    lines = [f"{paint(_where(report.place), 'bold')}: {title}"]
    lines += _source(report.place, margin, paint, "^", colour)
    room = min(shutil.get_terminal_size().columns, _WIDEST_MESSAGE) - len(indent) - 2

    def labelled(label: str, text: str, *styles: str, wraps: bool = True) -> list[str]:
        whole = f"{label} {printable(text)}"
        first, *rest = _wrap(whole, room) if wraps else [whole]
        head = f"{bullet}{paint(label, *styles)}{_prose(first.removeprefix(label), paint)}"
        return [head, *(f"{indent}  {_prose(line, paint)}" for line in rest)]

    lines += labelled(f"{report.level}:", report.message, "bold", colour)

    for place, (_, message) in zip(places[1:], related, strict=True):
        lines.append(f"{bullet}{paint(_where(place), 'bold')}: {_prose(printable(message), paint)}")
        lines += _source(place, margin, paint, "-", "blue")
    if hidden := len(report.related) - len(related):
        lines.append(f"{bullet}and {plural(hidden, 'more place')}, which the json format lists")

    if fix := report.fix:
        label, style = ("fix:", "green") if fix.safe else ("unsafe fix:", "yellow")
        # In a log it stays one line, to be searched for.
        lines += labelled(label, fix.description, style, wraps=sys.stdout.isatty())
    elif report.no_fix:
        lines += labelled("no fix:", report.no_fix, "dim", wraps=False)
    return "\n".join(lines) + "\n\n"


def statistics(reports: Sequence[ShownFinding], paint: Paint) -> str:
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


def _where(place: Place) -> str:
    (start, _), cell = place.location
    path = printable(place.path)
    # A CI log takes a line that starts like this for a command.
    if path.lstrip().startswith("::"):
        path = f"./{path}"
    return f"{path}:{f'cell {cell}:' if cell else ''}{start.line}:{start.column + 1}"


def _prose(text: str, paint: Paint) -> str:
    return _QUOTED.sub(lambda quoted: paint(quoted[0], "cyan"), text)


def _wrap(message: str, room: int) -> list[str]:
    """Break the message between words, but not inside quoted code."""
    glued = _QUOTED.sub(lambda quoted: quoted[0].replace(" ", "\0"), message)
    lines = textwrap.wrap(glued, max(room, 30), break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _source(place: Place, margin: int, paint: Paint, mark: str, colour: str) -> Iterator[str]:
    for number, source, marks in _marked_lines(place, mark):
        yield f"{paint(f' {number:>{margin}} |', 'blue')} {source}".rstrip()
        if marks.strip():
            yield f"{paint('|'.rjust(margin + 3), 'blue')} {paint(marks, 'bold', colour)}"


def _marked_lines(place: Place, mark: str) -> Iterator[tuple[int, str, str]]:
    """Each line of the excerpt: its number, its text, and the carets to go under it."""
    start, end = place.location.range
    for number, line in enumerate(place.excerpt, start.line):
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
        carets = mark * max(width(span), int(number == start.line))
        yield number, before + span + after, " " * width(before) + carets
