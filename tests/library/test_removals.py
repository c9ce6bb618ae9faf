"""The generated table of removed names agrees with the installed JAX."""

import importlib
import re

import jax
import pytest

from flake8_jax.library.removals import Fit, table, version_of

pytestmark = pytest.mark.filterwarnings("ignore")

INSTALLED = jax.__version_info__
ROWS = [row for name in table().names for row in table().rows(name)]
GONE = [row for row in ROWS if row.holds_in(INSTALLED)]
# These need other packages, or an accelerator's part of jaxlib.
OPTIONAL = re.compile(r"jax2tf|serialization|mosaic|pallas|sparse|collect_profile|dialects")


def find(name):
    parts = name.split(".")
    found = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        try:
            found = getattr(found, part)
        except AttributeError:
            found = importlib.import_module(".".join(parts[:count]))
    return found


def works(name):
    try:
        find(name)
    except ImportError:
        return False
    return True


def test_no_removed_name_works():
    names = [row.name for row in GONE if row.fit is not Fit.IMPORT and "(" not in row.name]
    assert len(names) > 1000
    assert list(filter(works, names)) == []


def test_no_removed_module_can_be_imported():
    modules = [row.name for row in GONE if row.fit is Fit.IMPORT]
    assert "jax.config" in modules
    for name in modules:
        with pytest.raises(ImportError):
            importlib.import_module(name)


def test_no_removed_keyword_is_taken():
    keywords = [row.name.removesuffix("=)").split("(") for row in GONE if "=)" in row.name]
    assert ["jax.numpy.clip", "a_min"] in keywords
    for function, keyword in keywords:
        if works(function):
            with pytest.raises(TypeError, match=keyword):
                find(function)(**{keyword: 1})


def test_no_removed_option_can_be_set():
    options = [row.name.split('"')[1] for row in GONE if '"' in row.name]
    assert "jax_eager_pmap" in options
    for option in options:
        with pytest.raises(AttributeError, match=option):
            jax.config.update(option, True)


def test_every_successor_works():
    renames = (Fit.SAME, Fit.TYPE, Fit.ANNOTATION, Fit.SIMILAR)
    due = [row for row in GONE if version_of(row.needs or "0") <= INSTALLED]
    names = {row.successor.lstrip("-").partition("(")[0] for row in due if row.fit in renames}
    assert "jax.tree_util.tree_map" in names
    assert [name for name in names if not OPTIONAL.search(name) and not works(name)] == []


def test_the_names_that_jax_itself_marks_as_removed_are_listed():
    """JAX keeps a message for each name that it has lately removed."""
    gone = {row.name for row in GONE}
    modules = [find(name) for name in ("jax", "jax.numpy", "jax.lax", "jax.core", "jax.random")]
    marked = {
        f"{module.__name__}.{name}"
        for module in modules
        for name, (_, value) in getattr(module, "_deprecations", {}).items()
        if value is None
    }
    if version_of(table().releases[-1]) < INSTALLED:
        pytest.skip("this JAX is newer than the table: run scripts/jax_releases")
    assert marked
    assert marked - gone == set()


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("jax.tree_map", "0.6.0"),
        ("jax.tree_multimap", "0.3.16"),
        ("jax.numpy.clip(a_min=)", "0.10.0"),
        ("jax.config.config", "0.4.25"),
        ("jax.random.KeyArray", "0.4.24"),
        ("jax.numpy.DeviceArray", "0.4.14"),
        ("jax.ops.index_update", "0.3.2"),
    ],
)
def test_releases_agree_with_the_changelog(name, release):
    assert [row.gone for row in table().rows(name)] == [release]
