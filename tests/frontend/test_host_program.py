"""The plugin inside a program that lives on, through flake8's own API."""

import sys

from frontend_samples import CALLER, LIBRARY, codes, succeed

HOST = """\
from pathlib import Path
from flake8.api import legacy

guide = legacy.get_style_guide(select=["JAX"])
guide.check_files(["caller.py"])
print("edited")
library = Path("library.py")
library.write_text(library.read_text().replace(', static_argnames="n"', ""))
guide.check_files(["other.py"])
"""


def test_each_run_sees_the_hosts_options_and_the_files_as_they_are(write):
    write(".flake8", "[flake8]\nselect = E9\n")
    write("library.py", LIBRARY)
    write("caller.py", CALLER)
    write("other.py", CALLER)
    before, after = succeed(sys.executable, "-c", HOST).stdout.split("edited")
    assert (codes(before), codes(after)) == (["JAX103"], [])
