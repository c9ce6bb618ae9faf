"""The keys that one `split` is unpacked into, and those of them that nothing reads."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Call, Step, Store
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.results import Results
from flake8_jax.source import syntax

_CHAIN_NAMES = ("key", "rng")


class Sibling(NamedTuple):
    store: Store
    name: str
    is_parent: bool  # the `key` of `key, sub = split(key)`, which is there for any later splits


def unpacked(call: Call) -> cst.Tuple | cst.List | None:
    """The `a, b` of `a, b = split(key)`."""
    parent = call.site.parent
    if call.name != SPLIT or call.crossings or type(parent) is not cst.Assign:
        return None
    target = parent.targets[0].target
    return target if len(parent.targets) == 1 and isinstance(target, cst.Tuple | cst.List) else None


class Siblings:
    def __init__(self, facts: Facts) -> None:
        self._definitions = facts[Definitions]
        self._results = facts[Results]

    def unread(self, split: Call) -> list[Sibling]:
        """The variables that get a key of this split for nothing, `_` included."""
        flow, targets = self._results.in_flow(split.frame), unpacked(split)
        elements = [e for e in targets.elements if type(e) is cst.Element] if targets else []
        stores = filter(None, (flow.stores.get(each.value) for each in elements))
        key = split.arguments.get(0, "key")
        parent = syntax.dotted(key.site.node) if key and key.site else None
        found = [
            Sibling(s, s.name or "", s.name in (parent, *_CHAIN_NAMES))
            for s in stores
            if flow.is_unread(s)
        ]
        return sorted(found, key=lambda each: each.is_parent)

    def made_with(self, step: Step, node: cst.CSTNode) -> Sibling | None:
        """A named, unread key from the split that made the key in a variable."""
        split = self.maker(step, node)
        return self.left_by(split, step) if split else None

    def maker(self, step: Step, node: cst.CSTNode) -> Call | None:
        """The split that a variable was unpacked from."""
        name = node.value if type(node) is cst.Name else None
        store = self._definitions.last_store(step, (name,)) if name else None
        split = store.frame.calls.get(store.source) if store and store.source else None
        return split if split and unpacked(split) else None

    def left_by(self, split: Call, step: Step) -> Sibling | None:
        """A named, unread key of a split that is still there at a step."""
        for sibling in self.unread(split):
            is_there = self._definitions.last_store(step, (sibling.name,)) is sibling.store
            if sibling.name.strip("_") and is_there:
                return sibling
        return None
