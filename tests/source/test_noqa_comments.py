"""A comment in an imported module silences just what flake8 would let it."""

import pytest
from flake8.api import legacy

from flake8_jax.source.noqa import Noqa


@pytest.mark.parametrize(
    "text",
    [
        "a\nb  # noqa\nc",
        "a  # noqa: F821\nb  # noqa:E1,F8\nc  # noqa: F822\nd  # NOQA:f821\ne  #noqa\n",
        "a  # noqa: F\nb  # noqa: E1  # noqa: F821\nc, '# noqa'\n",
        "a, \\\n    b  # noqa: F821\nc\n",
        "a, '''\n'''  # noqa: F821\n(b,\n c)  # noqa: F821\n",
        "a\n  # flake8: noqa: E501\nb\n",
        "a  # flake8: noqa\nb\n",
    ],
)
def test_it_agrees_with_flake8(write, capsys, text):
    def lines(**options):
        guide = legacy.get_style_guide(select=["F821"], format="%(row)d", **options)
        guide.check_files([str(write("a.py", text))])
        return [int(each) for each in capsys.readouterr().out.split()]

    every = lines(disable_noqa=True)
    assert every
    assert [line for line in every if not Noqa(text).silences(line, "F821")] == lines()
