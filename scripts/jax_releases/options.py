"""The options of `jax.config` in a release."""

import ast
import re
from collections.abc import Iterator
from functools import cache

from jax_releases.release import Release

# Those that read a variable of the environment, and then every way to define an option.
_STATE = re.compile(r"(?:optional_)?(bool|int|float|string|enum)(?:_class|_or_object)?_state")
_DEFINER = re.compile(
    r"(?:bool|int|float|string|enum)(?:_class|_or_object)?_(?:state|flag)\b|DEFINE_[a-z]+\b"
    r"|add_option\b"
)


def read_on_import(release: Release) -> dict[str, str]:
    """The type of each option that `import jax` takes from the environment, by its name."""
    # The one flag, as opposed to a state, that users set this way.
    found = {"jax_platform_name": "string"}
    for name, call in _definitions(release.source("jax._src.config")):
        kind = _STATE.fullmatch(ast.unparse(call.func))
        # JAX does not look for the variable of a switch without a default.
        if kind and not (kind[1] == "bool" and "default=None" in map(ast.unparse, call.keywords)):
            found[name] = kind[1]
    return dict(sorted(found.items()))


@cache
def defined(release: Release) -> frozenset[str]:
    """Every option that some module of JAX defines. Examples and tests have flags of their own."""
    modules = [name for name in release.files if not re.search(r"test|example|tools", name)]
    return frozenset(name for each in modules for name in _names_in(release.source(each)))


@cache  # most files are the same in the next release
def _names_in(source: str) -> list[str]:
    return [name for name, _ in _definitions(source)] if _DEFINER.search(source) else []


def _definitions(source: str) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and _DEFINER.search(ast.unparse(node.func)):
            names = [*node.args[:1], *[each.value for each in node.keywords if each.arg == "name"]]
            yield from ((str(each.value), node) for each in names if isinstance(each, ast.Constant))
