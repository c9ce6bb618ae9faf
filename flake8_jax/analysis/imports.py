"""Where an import leads."""

from pathlib import Path

from flake8_jax.library.names import ALIASES, KNOWN_LIBRARIES
from flake8_jax.source import project
from flake8_jax.source.outline import Import


def origin(importer: Path | None, imported: Import) -> Path | str | None:
    """A module of the project, the name of an outside one, or None if it is missing."""
    name = imported.module
    if imported.level:
        return importer and project.locate(importer, name, imported.level)
    # The tables stand for a known library's public names, even inside that library.
    is_tabled = name.partition(".")[0] in KNOWN_LIBRARIES and ("._" not in name or name in ALIASES)
    if is_tabled or importer is None:
        return name
    return project.locate(importer, name) or name
