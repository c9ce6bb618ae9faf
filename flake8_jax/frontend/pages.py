"""The manual's rule pages, for use offline."""

from functools import cache
from pathlib import Path

from flake8_jax.catalog import NAMES

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the pages inside the package. A checkout has them in its docs.
_FOLDERS = (_PACKAGE / "rule_pages", _PACKAGE.parent / "docs" / "rules")


@cache
def page(code: str) -> str:
    """The rule's page, in Markdown."""
    folder = next(filter(Path.is_dir, _FOLDERS), _FOLDERS[0])
    return (folder / f"{NAMES[code]}.md").read_text(encoding="utf-8")


def summary(code: str) -> str:
    """The sentence under the page's title."""
    return " ".join(page(code).split("\n\n")[1].split())


def has_fix(code: str) -> bool:
    """Whether the page describes a fix."""
    section = page(code).partition("\n## Fix\n\n")[2]
    return bool(section) and not section.startswith("There is no automatic fix")
