"""What a run knows about the files around the checked one. A front end owns one."""

from pathlib import Path

from flake8_jax.project import imports, locating, modules, reach
from flake8_jax.source.outline import Outline
from flake8_jax.source.statements import Import


class Project:
    def origin(self, importer: Path | None, imported: Import) -> Path | str | None:
        """A module of the project, the name of an outside one, or None if it is missing."""
        return imports.origin(importer, imported)

    def submodule(self, package: Path, name: str) -> Path | None:
        return locating.submodule(package, name)

    def outline_of(self, path: Path) -> Outline | None:
        """None for a module that is missing, broken or too large."""
        return modules.outline_of(path)

    def refresh(self) -> None:
        """Forget the modules that have changed on disk."""
        modules.refresh()
        locating.forget()
        reach.forget()
