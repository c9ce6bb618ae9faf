"""The README shows real output, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from flake8_jax.catalog import NAMES

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text("utf-8")


def test_the_output_shown_is_real():
    arguments, shown = re.search(r"```console\n\$ flake8 (.*)\n((?s:.*?))```", README).groups()
    command = [sys.executable, "-m", "flake8", *arguments.split()]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout == shown


def test_every_rule_is_listed():
    assert dict(re.findall(r"\| (JAX\d+) \| \[([\w-]+)\]", README)) == NAMES


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
