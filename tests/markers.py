"""Reads the comments that say what a fixture should report.

`# expect: JAX101` ends a line that has a finding, and `# quiet: JAX101` ends a near miss.
`# strict: JAX101` ends a line that has a finding only under --jax-strict. Each takes several codes,
separated by commas, then perhaps "words of the message". One line may carry several markers.
"""

import re
from pathlib import Path

from flake8_jax.catalog import NAMES

FIXTURES = Path(__file__).parent / "fixtures"
RULE_CODES = [code for code in NAMES if not code.startswith("JAX0")]
MARKER = re.compile(r' *# (expect|strict|quiet): (JAX\d{3}(?:, *JAX\d{3})*)(?: "([^"\n]*)")?')


def marked(text, kind):
    """The sorted (line, code) pairs of one kind of marker."""
    return sorted(
        (number, code.strip())
        for number, line in enumerate(text.split("\n"), start=1)
        for found, codes, _ in MARKER.findall(line)
        if found == kind
        for code in codes.split(",")
    )


def expected(text, strict=False):
    return sorted(marked(text, "expect") + (marked(text, "strict") if strict else []))


def quoted(text):
    """The line, the first code and the words of each marker that quotes a message."""
    return [
        (number, codes[:6], words)
        for number, line in enumerate(text.split("\n"), start=1)
        for _, codes, words in MARKER.findall(line)
        if words
    ]


def near_misses(text):
    return marked(text, "quiet")


def without_markers(text):
    return MARKER.sub("", text)


def reported(findings):
    """Findings in the form that `expected` gives."""
    return sorted((finding.range.start.line, finding.code) for finding in findings)


def differences(text, found, strict=False):
    """One readable line for each marker without a finding and each finding without a marker."""
    lines = text.split("\n")
    missed, extra = expected(text, strict), []
    for pair in found:
        if pair in missed:
            missed.remove(pair)
        else:
            extra.append(pair)
    return [
        f"{verdict} {code} on line {number}: {lines[number - 1].strip()}"
        for verdict, pairs in (("missed", missed), ("unexpected", extra))
        for number, code in pairs
    ]
