"""What the configuration protects is not written, from any folder and however it is saved."""

import pytest
from frontend_samples import DISCARDED, DISCARDED_FIXED, codes

FIX = ("check", "--fix", "--unsafe-fixes")
EXCLUDE = "[flake8]\nextend-exclude = vendor\n"
each_change = pytest.mark.parametrize("change", [FIX, ("check", "--add-noqa")], ids=["fix", "noqa"])


def test_a_config_with_a_byte_order_mark_is_obeyed(cli, write):
    write(".flake8", "\ufeff" + EXCLUDE.replace("\n", "\r\n"))
    mine, theirs = write("a.py", DISCARDED), write("vendor/a.py", DISCARDED)
    assert cli(*FIX).status == 0
    assert (mine.read_text(), theirs.read_text()) == (DISCARDED_FIXED, DISCARDED)


@each_change
@pytest.mark.parametrize(
    "content",
    [EXCLUDE + "stray words\n", "exclude = vendor\n", EXCLUDE.encode("utf-16"), None],
    ids=["stray-line", "no-section", "utf-16", "broken-link"],
)
def test_nothing_is_written_beside_a_config_that_cannot_be_read(
    change, content, cli, write, folder
):
    if content is None:
        (folder / ".flake8").symlink_to("moved.cfg")
    else:
        write(".flake8", content)
    path = write("vendor/a.py", DISCARDED)
    status, _, err = cli(*change)
    assert (status, path.read_text()) == (2, DISCARDED)
    assert ".flake8 cannot be read" in err and "nothing was changed" in err
    assert codes(cli("check").out) == ["JAX504"]


@each_change
@pytest.mark.parametrize("flags", [[], ["--config=../.flake8"]])
def test_per_file_ignores_hold_from_a_subfolder(change, flags, cli, write, monkeypatch):
    write(".flake8", "[flake8]\nper-file-ignores = legacy/*: JAX504\n")
    path = write("legacy/a.py", DISCARDED)
    monkeypatch.chdir("legacy")
    assert cli(*change, *flags).status == 0
    assert path.read_text() == DISCARDED


@each_change
@pytest.mark.parametrize(("start", "named"), [(".", "vendor/lib/a.py"), ("vendor", ".")])
def test_a_file_in_an_excluded_folder_is_not_written(change, start, named, cli, write, monkeypatch):
    write(".flake8", EXCLUDE)
    path = write("vendor/lib/a.py", DISCARDED)
    monkeypatch.chdir(start)
    assert "not changed: the configuration excludes its folder" in cli(*change, named).err
    assert path.read_text() == DISCARDED
