"""Reports what the installed JAX really has. `verify` runs it, on any Python from 3.9.

It reads a JSON list of dotted names from stdin, and writes its answers as JSON.
"""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import warnings
from contextlib import suppress
from operator import attrgetter
from typing import Any


def find(name: str) -> Any:
    """Raises AttributeError if JAX lacks the name, and other errors if that cannot be told."""
    parts = name.split(".")
    # From the longest module down, since a function may hide the module that it is named after.
    for count in range(len(parts) - 1, 0, -1):
        with suppress(AttributeError):
            if module := load(".".join(parts[:count])):
                return attrgetter(".".join(parts[count:]))(module)
    if module := load(name):
        return module
    raise AttributeError(name)


def load(module: str) -> Any:
    """None if there is no such module, or one that only says that it was removed."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if f"{module}.".startswith(f"{error.name}.") or "removed" in str(error):
            return None
        raise


def is_reached(name: str) -> bool:
    try:
        attrgetter(name.partition(".")[2])(importlib.import_module("jax"))
    except AttributeError:
        return False
    return True


def keywords_of(function: Any) -> dict[str, bool] | None:
    """Each keyword, and whether it surely works. None if the function may take any."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    # With this default, a keyword may warn or may raise.
    named = [each for each in parameters if each.kind is not each.POSITIONAL_ONLY]
    return {each.name: type(each.default).__name__ != "DeprecatedArg" for each in named}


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
        "options": list(importlib.import_module("jax").config.values),
    }
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump(answers, file)


if __name__ == "__main__":
    main()
