"""Reports what the installed JAX really has. `verify` runs it, on any Python from 3.9.

It reads a JSON list of dotted names from stdin, and writes its answers as JSON.
"""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import warnings
from typing import Any


def find(name: str, *, imports: bool = True) -> Any:
    """Raises AttributeError if JAX lacks the name, and other errors if that cannot be told."""
    parts = name.split(".")
    found: Any = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        module = ".".join(parts[:count])
        if imports and not hasattr(found, part):
            try:
                found = importlib.import_module(module)
                continue
            except ImportError as error:
                if error.name != module and "removed" not in str(error):
                    raise
        found = getattr(found, part)
    return found


def is_reached(name: str) -> bool:
    try:
        find(name, imports=False)
    except AttributeError:
        return False
    return True


def keywords_of(function: Any) -> list[str] | None:
    """None if it may take any."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    # JAX keeps some removed keywords only to explain their removal.
    live = [each for each in parameters if each.kind is not each.POSITIONAL_ONLY]
    return [each.name for each in live if type(each.default).__name__ != "DeprecatedArg"]


def main() -> None:
    warnings.simplefilter("ignore")
    names = json.load(sys.stdin)
    reached = list(filter(is_reached, names))  # before any other module is imported
    objects, missing = {}, []
    for name in names:
        try:
            objects[name] = find(name)
        except AttributeError:
            missing.append(name)
        except Exception:  # it needs another package, or an accelerator
            continue
    answers = {
        "reached": reached,
        "missing": missing,
        "identity": {name: id(each) for name, each in objects.items()},
        "keywords": {name: keywords_of(each) for name, each in objects.items()},
        "options": list(find("jax.config").values),
    }
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump(answers, file)


if __name__ == "__main__":
    main()
