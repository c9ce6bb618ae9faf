"""Whether a file has anything to do with JAX. It is asked of every file, so it parses nothing."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from flake8_jax.library.names import MENTIONS_JAX
from flake8_jax.project import locating, modules

# Deliberately loose: it only decides whether a file deserves a real look.
_IMPORT = re.compile(
    r"(?:\bfrom[ \t]+(\.*)[ \t]*([\w.]*)[\s\\]+)?import\b[ \t]*(\([^)]*\)|(?:\\\n|[^\n;])*)"
)
_DOTTED = re.compile(r"[^\W\d][\w.]*")

_verdicts: dict[Path, bool] = {}


def forget() -> None:
    _verdicts.clear()
    _onward.cache_clear()


def reaches_jax(text: str, path: Path | None) -> bool:
    """Whether the text imports a JAX library, or a project module that does, however indirectly."""
    if MENTIONS_JAX.search(text):
        return True
    came_from: dict[Path, Path | None] = dict.fromkeys(_imported_files(text, path) if path else ())
    queue = list(came_from)
    for module in queue:
        if _verdicts.get(module) is False:
            continue
        onward = None if _verdicts.get(module) else _onward(module)
        if onward is None:
            step: Path | None = module
            while step:
                _verdicts[step], step = True, came_from[step]
            return True
        for other in onward:
            if other not in came_from:
                came_from[other] = module
                queue.append(other)
    _verdicts.update(dict.fromkeys(queue, False))
    return False


@cache
def _onward(module: Path) -> list[Path] | None:
    """The modules to look in next; None if this one imports JAX itself."""
    text = modules.text_of(module) or ""
    return None if MENTIONS_JAX.search(text) else [*dict.fromkeys(_imported_files(text, module))]


def _imported_files(text: str, importer: Path) -> Iterator[Path]:
    for start in (word.start() for word in re.finditer("import", text)):
        match = _IMPORT.search(text, max(text.rfind("\n", 0, start), start - 200, 0), start + 5000)
        if not match:
            continue
        dots, module, names = match.groups()
        for name in _DOTTED.findall(names) or [""]:
            parts = [part for part in f"{module or ''}.{name}".split(".") if part]
            for length in range(0 if dots else 1, len(parts) + 1):
                found = locating.locate(importer, ".".join(parts[:length]), len(dots or ""))
                if found is None:
                    break
                if found.suffix == ".py":
                    yield found
