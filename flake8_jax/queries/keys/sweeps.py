"""Loops that give every pass the same key on purpose: benchmarks, and sweeps over settings."""

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.library.names import last_part, words
from flake8_jax.model.frames import Call, Frame, Loop
from flake8_jax.model.values import UNKNOWN, Array, Container, Tree, Value, is_jax, parts_of
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.results import Results, assigned_by, statement_of
from flake8_jax.queries.keys.reuse import clause_of
from flake8_jax.queries.timing.regions import Regions
from flake8_jax.source import syntax

_GRIDS = words("linspace logspace geomspace")


class Sweeps:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._definitions = facts[Definitions]
        self._results = facts[Results]

    def is_timed(self, call: Call) -> bool:
        return self._facts[Regions].times(call)

    def is_benchmark(self, call: Call, loop: Loop) -> bool:
        if not syntax.names_in(call.node).isdisjoint(loop.assigned) or not self.is_timed(call):
            return False
        carried = self._results.in_flow(call.frame).carried(loop)
        fed = self._results.statements_fed(call)
        return carried.isdisjoint(syntax.dotted(t) for each in fed for t in assigned_by(each.node))

    def is_sweep(self, call: Call, loop: Loop) -> bool:
        """Whether a loop tries settings one by one, and gives each the same noise."""
        statement = statement_of(call.frame, call.node)
        carried = self._results.in_flow(call.frame).carried(loop)
        reads = call.node if isinstance(statement, cst.BaseStatement) else statement
        clause = clause_of(loop)
        if clause is None or not carried.isdisjoint(syntax.names_in(reads)):
            return False
        is_direct = call.name in randomness.KEY_CONSUMERS
        if is_direct and not syntax.names_in(call.node).isdisjoint(loop.assigned):
            # An array of another shape on each pass, kept beside the others: a network's layers.
            is_local = type(statement) is cst.Assign and isinstance(loop.node, cst.For)
            if not is_local or any(_is_collected(*m) for m in self._results.mentions(call)):
                return False
        return self._lists_settings(call.frame, clause.iter) or (
            not is_direct and _tries_each(call, clause.iter)
        )

    def _lists_settings(self, frame: Frame, node: cst.BaseExpression) -> bool:
        frame, node = self._definitions.source(frame, node)
        call, value = frame.calls.get(node), frame.value(node)
        if call and call.name == "itertools.product":
            return True
        if call and last_part(call.name) in _GRIDS:
            return True
        if call and type(node) is cst.Call and call.name != "builtins.range" and not call.targets:
            # enumerate, zip, tqdm, array, `settings.items()` and the like
            parts = [each.value for each in node.args if not each.keyword]
            parts = [call.receiver] if call.receiver and not parts else parts
            return any(self._lists_settings(frame, part) for part in parts)
        if type(node) in (cst.List, cst.Tuple, cst.Dict, cst.Set):
            return not is_jax(value) and not _holds_data(value)
        return type(value) is Container and bool(value.items) and not _holds_data(value)


def _tries_each(call: Call, iterable: cst.BaseExpression) -> bool:
    """Whether the items of a loop are models, which the call runs on the same noise."""
    listing = call.frame.calls.get(iterable)
    if listing is None or listing.method_name != "items":
        return False
    return any(inner.is_opaque for frame in call.frames_reached() for inner in frame.calls.values())


def _holds_data(value: Value) -> bool:
    parts = parts_of(value) if type(value) is Container else ()
    return any(type(part) in (Array, Tree) for part in parts) or (
        bool(parts) and all(part is UNKNOWN for part in parts)
    )


def _is_collected(frame: Frame, node: cst.CSTNode) -> bool:
    """Whether an array is put, as it is, into a container."""
    around = [frame.calls[each] for each in frame.site(node).ancestors() if each in frame.calls]
    if around:
        return around[0].method_name == "append"
    return any(type(each) is not cst.Name for each in assigned_by(statement_of(frame, node)))
