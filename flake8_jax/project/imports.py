"""Where an import leads."""

from pathlib import Path

from flake8_jax.library.names import ALIASES, KNOWN_LIBRARIES, TABLED_MODULES
from flake8_jax.project import locating
from flake8_jax.source.statements import Import


def origin(importer: Path | None, imported: Import) -> Path | str | None:
    """A module of the project, the name of an outside one, or None if it is missing."""
    name = imported.module
    if imported.level:
        return importer and locating.locate(importer, name, imported.level)
    if importer is None or name in ALIASES:
        return name
    library = name.partition(".")[0]
    if library in KNOWN_LIBRARIES:
        # The tables stand for a library. Its own files still read the modules they leave out.
        is_internal = "._" in name or (library != "jax" and name not in TABLED_MODULES)
        if not is_internal or library not in importer.parts:
            return name
    return locating.locate(importer, name) or name
