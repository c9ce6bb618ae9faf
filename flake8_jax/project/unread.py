"""Notices for the imported modules that a check needed and could not read."""

import ast
from collections.abc import Iterator
from pathlib import Path

from flake8_jax import notices
from flake8_jax.finding import Finding
from flake8_jax.project.disk import Answers
from flake8_jax.project.project import Project
from flake8_jax.source import layout, parsing, statements
from flake8_jax.source.outline import Outline
from flake8_jax.source.statements import Import


def notices_for(module: Outline, project: Project, answers: Answers) -> Iterator[Finding]:
    """One for each such module that this one imports, itself or through a package's re-export."""
    read = {Path(path) for kind, path, _ in answers if kind == "text" and path.endswith(".py")}
    if not any(_fault(project, path) for path in read):
        return
    queue = [
        (path, node)
        for unit in module.all_units()
        for statement in (parsing.statements_of(unit) if unit.imports else ())
        for node in ast.walk(statement)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for imported in _spelled_out(node)
        for path in _files(project, module, imported)
    ]
    for path, node in queue:
        if path not in read:
            continue
        read.remove(path)
        if fault := _fault(project, path):
            name = path.name if path.stem != "__init__" else f"{path.parent.name}/{path.name}"
            message = f"uses of {name} were not checked, because {fault}; the rest of this file was"
            yield notices.notice(message, at=layout.range_of(layout.span_of(node), module.line))
        elif path.stem == "__init__" and (inner := project.outline_of(path)):
            imports = [each for unit in inner.all_units() for each in unit.imports]
            queue += [(onward, node) for each in imports for onward in _files(project, inner, each)]


def _fault(project: Project, path: Path) -> str:
    return "" if project.outline_of(path) else project.fault_of(str(path))


def _spelled_out(node: ast.Import | ast.ImportFrom) -> list[Import]:
    """With all of `import a.b`, which binds only `a`."""
    if isinstance(node, ast.Import):
        return [Import("", alias.name) for alias in node.names]
    return statements.imports(node)


def _files(project: Project, importer: Outline, imported: Import) -> Iterator[Path]:
    """Each module that an import runs."""
    parts = [*filter(None, [*imported.module.split("."), imported.attribute])]
    for length in range(0 if imported.level else 1, len(parts) + 1):
        found = project.origin(importer.path, Import("", ".".join(parts[:length]), imported.level))
        if isinstance(found, Path):
            yield found
