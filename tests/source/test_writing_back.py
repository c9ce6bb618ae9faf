"""Edited text goes back to its file without loss."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flake8_jax.finding import Edit, Range
from flake8_jax.source.encoding import UnwritableError, encode
from flake8_jax.source.splice import Lines, with_lf


def edit(code, start, end, text):
    lines = Lines(code)
    return Edit(Range(lines.position(start), lines.position(end)), text)


@pytest.mark.parametrize(
    ("original", "text", "cause"),
    [
        (b"# coding: latin-1\n", "# coding: latin-1\n∇ = 1\n", "cannot be written"),
        (b"# coding: latin-1\n# \xe9\n", "\n\n# coding: latin-1\n# é\n", "declaration"),
        (b"# coding: cp932\n# \x87\x90\n", "# coding: cp932\n# ≒\n", "other bytes"),
    ],
)
def test_text_is_not_encoded_at_a_loss(original, text, cause):
    with pytest.raises(UnwritableError, match=cause):
        encode(text, original)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "😀", "\f", "\u2028", "b\r", "\r\n", "c\n"])), st.data())
def test_splicing_raw_text_agrees_with_splicing_the_code(pieces, data):
    raw = "".join(pieces)
    code = with_lf(raw)
    start = data.draw(st.integers(0, len(code)))
    end = data.draw(st.integers(start, len(code)))
    spliced = Lines(raw).splice([edit(code, start, end, "<\n>")])
    assert with_lf(spliced) == code[:start] + "<\n>" + code[end:]
    assert raw.startswith(spliced.partition("<")[0])
    assert raw.endswith(spliced.partition(">")[2])
