"""ruff can delete a `# noqa` whose code it does not know, unless it is told that it is ours."""

import os
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from flake8_jax.catalog import ROWS

# In ruff's own order.
_CONFIG_FILES = (".ruff.toml", "ruff.toml", "pyproject.toml")


def hints(paths: Iterable[str]) -> Iterator[str]:
    """One for each ruff configuration that governs some of these files and lacks the setting."""
    folders = {Path(os.path.abspath(path)).parent for path in paths}
    for config in sorted({config for folder in folders if (config := _nearest(folder))}):
        if not _knows_our_codes(config):
            table = "tool.ruff.lint" if config.name == "pyproject.toml" else "lint"
            yield (
                "ruff can delete these comments unless lint.external names their codes. "
                f'In {config}, add external = ["JAX"] under [{table}]'
            )


def _nearest(folder: Path) -> Path | None:
    files = (each / name for each in (folder, *folder.parents) for name in _CONFIG_FILES)
    return next((file for file in files if _settings(file) is not None), None)


def _settings(file: Path) -> dict[str, Any] | None:
    try:
        settings: Any = tomllib.loads(file.read_text("utf-8-sig"))
        if file.name == "pyproject.toml":
            settings = settings["tool"]["ruff"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return settings if isinstance(settings, dict) else None


def _knows_our_codes(config: Path) -> bool:
    seen = set()
    while config not in seen:
        seen.add(config)
        settings = _settings(config) or {}
        match settings:
            case {"lint": {"external": list(prefixes)}} | {"external": list(prefixes)}:
                return all(code.startswith(tuple(map(str, prefixes))) for code in ROWS)
            case {"extend": str(base)}:
                config = Path(os.path.realpath(config.parent / base))
    return False
