"""The README shows real output, and its links lead somewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from flake8_jax.catalog import NAMES
from flake8_jax.version import __version__

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text("utf-8")


def test_the_output_shown_is_real():
    arguments, shown = re.search(r"```console\n\$ flake8 (.*)\n((?s:.*?))```", README).groups()
    command = [sys.executable, "-m", "flake8", *arguments.split()]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout == shown


@pytest.mark.parametrize(("table", "counted"), [("census", "fixed bugs"), ("traced", "functions")])
def test_recall_is_given_for_the_whole_of_its_table(table, counted):
    found, total = re.search(rf"(\d+) of (\d+)\s+{counted}", README).groups()
    _, *rows = (ROOT / f"benchmarks/labels/{table}.tsv").read_text("utf-8").splitlines()
    assert int(total) == len(rows)
    assert f"{found} of {total}" in (ROOT / "docs/accuracy.md").read_text("utf-8")


def test_it_opens_with_two_commands_and_the_picture():
    opening = README.partition("\n## ")[0]
    install, check = re.search(r"```sh\n((?s:.*?))```", opening)[1].splitlines()
    assert install.startswith("pip install") and check.startswith("flake8-jax check")
    assert "](docs/terminal.svg)" in opening


def test_the_changelog_and_the_extension_have_this_version():
    assert (
        re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)[1] == __version__
    )
    manifest = json.loads((ROOT / "editors/vscode/package.json").read_bytes())
    assert manifest["version"] == __version__


def test_every_rule_is_listed():
    assert dict(re.findall(r"\| (JAX\d+) \| \[([\w-]+)\]", README)) == NAMES


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text("utf-8")):
        text = (page.parent / (target or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
