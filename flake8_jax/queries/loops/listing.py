"""Whether a loop goes through values that the code lists, as a sweep over settings does."""

import math

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Node, Op, Slot, is_from_outside
from flake8_jax.library.names import words
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import is_jax

_VIEWS = ("items", "keys", "values")
_ITERATING = (
    *words("enumerate list reversed sorted tuple zip", "builtins."),
    *words("itertools. tqdm."),
)
_GRIDS = words("linspace logspace geomspace")
_LIBRARIES = ("numpy", "jax.numpy")


def listed_values(loop: Loop) -> int:
    """How many values a loop runs over that are written out in a list, tuple or dict; or 0."""
    sources = _sources(loop)
    sizes = [len(each.inputs) for each in sources if _is_written_out(each)]
    is_product = any(each.name == "itertools.product" for each in sources)
    return math.prod(sizes) if sizes and is_product else max(sizes, default=0)


def is_over_settings(loop: Loop) -> bool:
    """Whether a loop runs over a grid, or over listed values that are not arrays."""
    return any(
        (_is_written_out(each) and not is_jax(each.value)) or _is_numpys(each, _GRIDS)
        for each in _sources(loop)
    )


def _sources(loop: Loop) -> list[Node]:
    header = node_of(loop.head.frame, loop.header)
    return list(origins.derivation(header, _passes_items_on)) if header else []


def _passes_items_on(node: Node) -> bool:
    if node.call:
        return node.name.startswith(_ITERATING) or node.call.method_name in _VIEWS
    return node.op is Op.PHI or is_from_outside(node)


def _is_written_out(node: Node) -> bool:
    return node.op is Op.RECORD and bool(node.inputs) and Slot.ANY not in node.labels


def _is_numpys(node: Node, functions: frozenset[str]) -> bool:
    library, _, function = node.name.rpartition(".")
    return library in _LIBRARIES and function in functions
