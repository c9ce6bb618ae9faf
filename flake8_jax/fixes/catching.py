"""Code that can only raise is part of a working program, if the error is caught."""

import libcst as cst

from flake8_jax.source import syntax
from flake8_jax.source.piece import Site


def risk(*sites: Site) -> str:
    """What mending the error at these places may change: nothing, unless one is guarded."""
    return "which code runs, since the error may be caught" if any(map(is_caught, sites)) else ""


def is_caught(site: Site) -> bool:
    ancestors = site.ancestors()
    return any(map(_catches, ancestors, [site.node, *ancestors]))


def _catches(node: cst.CSTNode, child: cst.CSTNode) -> bool:
    items = [each.item for each in node.items] if type(node) is cst.With else []
    names = [syntax.dotted(each.func) or "" for each in items if type(each) is cst.Call]
    return syntax.is_tried(child, node) or any(name.endswith("suppress") for name in names)
