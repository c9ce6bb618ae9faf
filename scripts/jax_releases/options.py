"""The options that a release reads from the environment as it is imported."""

import ast
import re

from jax_releases.release import Release

_STATE = re.compile(r"(?:optional_)?(bool|int|float|string|enum)(?:_class|_or_object)?_state")


def options(release: Release) -> dict[str, str]:
    """Each option's type, by its name."""
    # The one flag, as opposed to a state, that users set this way.
    found = {"jax_platform_name": "string"}
    for node in ast.walk(ast.parse(release.source("jax._src.config"))):
        if isinstance(node, ast.Call) and (kind := _STATE.fullmatch(ast.unparse(node.func))):
            if kind[1] == "bool" and "default=None" in map(ast.unparse, node.keywords):
                continue  # JAX does not look for its variable
            names = [*node.args[:1], *[each.value for each in node.keywords if each.arg == "name"]]
            found |= {str(each.value): kind[1] for each in names if isinstance(each, ast.Constant)}
    return dict(sorted(found.items()))
