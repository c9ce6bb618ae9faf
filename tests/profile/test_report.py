"""The text folds what costs little, and the JSON does not."""

import json

from flake8_jax.profile import report
from flake8_jax.profile.entry import Entry, Line, Profile


def test_cheap_entries_are_folded_into_one_line():
    entries = [
        Entry("recompile", Line("a.py", row), 9, seconds, "why", "how", ("JAX106",))
        for row, seconds in [(1, 30.0), (2, 0.5), (3, 0.25)]
    ]
    profile = Profile(entries, 27, 31.0, 100.0, [])
    lines = list(report.as_text(profile, str))
    assert lines[0] == "a.py:1: recompile, 9 compiles, 30.00 s"
    assert lines[-2:] == ["", "2 cheap entries not shown (0.75 s), led by recompile at a.py:2"]
    assert [each["row"] for each in json.loads(report.as_json(profile, str))] == [1, 2, 3]
    assert report.summary(profile) == "27 compiles took 31.00 s, 31% of the 100.00 s run."
