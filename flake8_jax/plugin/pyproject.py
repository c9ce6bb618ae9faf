"""flake8's table in `pyproject.toml`, which flake8 itself often does not read."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

NAME = "pyproject.toml"

_WRONG_TABLES = ("flake8-jax", "flake8_jax")


def folders_upward() -> Iterator[Path]:
    """Where flake8 looks for a config file: from here up to, but not in, the home folder."""
    here, home = Path.cwd(), Path(os.path.realpath(os.path.expanduser("~")))
    yield here
    for folder in here.parents:
        if folder == home:
            return
        yield folder


def _tools_in(path: Path) -> dict[str, Any]:
    """The `tool` table of a file. Raises ValueError, naming it, if it is not TOML."""
    import tomllib  # slow to import, and most runs need none

    try:
        # A float would turn the version 0.10 into 0.1.
        tools = tomllib.loads(path.read_text("utf-8-sig"), parse_float=str).get("tool")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    return tools if isinstance(tools, dict) else {}


def flake8_table(path: Path, warnings: list[str]) -> dict[str, Any] | None:
    """None if the file is missing or has no `[tool.flake8]`."""
    # Without its NUL bytes, a file in UTF-16 gets an error instead of being passed over.
    if not path.is_file() or b"flake8" not in path.read_bytes().replace(b"\0", b""):
        return None
    tools = _tools_in(path)
    warnings += [
        f"[tool.{name}] in {path} is not read. Put its settings under [tool.flake8], "
        "spelled as the flags are, such as jax-strict = true"
        for name in _WRONG_TABLES
        if name in tools
    ]
    table = tools.get("flake8")
    return table if isinstance(table, dict) else None


def unread_by_flake8(keys_read: Collection[str]) -> list[str]:
    """Warnings about what the nearest table says of JAX, if flake8 did not read it."""
    warnings: list[str] = []
    for folder in folders_upward():
        try:
            table = flake8_table(folder / NAME, warnings)
        except (OSError, ValueError):
            break  # not ours to judge in flake8's run
        if table and "jax" in str(table).lower() and not set(table) <= set(keys_read):
            warnings.append(
                f"[tool.flake8] in {folder / NAME} is not read. flake8 needs Flake8-pyproject "
                "(flake8-jax's `pyproject` extra) for it, and must run in that folder"
            )
        if table is not None or (folder / ".git").exists():
            break
    return warnings
