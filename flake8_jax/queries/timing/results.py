"""Where the result of a step goes, and what reads it afterwards."""

import bisect
from collections.abc import Iterator

import libcst as cst

from flake8_jax.library import timing
from flake8_jax.model.frames import Call, Frame, Read, Step
from flake8_jax.queries import liveness
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import piece_of


class Results:
    def __init__(self, facts: Facts) -> None:
        self._definitions = facts[Definitions]
        self._module = facts.module
        self._reads: dict[int, dict[str, list[Step]]] = {}
        self._globals: set[str] | None = None

    def readers(self, step: Step) -> Iterator[Step]:
        """The later expressions that read a variable which the step's statement assigns."""
        for target in targets(step):
            if type(target) is cst.Name:
                yield from self._readers(step, target.value)

    def is_used(self, step: Step) -> bool:
        """Whether anything is done with the result, other than waiting for it."""
        statement, found = statement_of(step), targets(step)
        if type(statement) is cst.Expr:
            value = statement.value
            is_dropped = value is step.node or type(value) is cst.Attribute
            return not is_dropped and not _only_waits(step.frame, value)
        if not found or any(type(each) is not cst.Name for each in found):
            return True
        if not step.frame.function and any(map(self._is_read_in_a_function, found)):
            return True
        return not all(_only_waits(read.frame, read.node) for read in self.readers(step))

    def _readers(self, step: Step, name: str) -> Iterator[Step]:
        """In the order of the text, up to the assignment after the step's own."""
        reads, stores = self._reads_in(step.frame).get(name, []), self._definitions.stores
        own = bisect.bisect(stores(step.frame, name), step.index, key=_index)
        end = stores(step.frame, name)[own + 1 : own + 2]
        for position in range(bisect.bisect(reads, step.index, key=_index), len(reads)):
            if end and reads[position].index > end[0].index:
                return
            yield reads[position]

    def _reads_in(self, frame: Frame) -> dict[str, list[Step]]:
        if id(frame.steps) not in self._reads:
            index = self._reads[id(frame.steps)] = {}
            for step in frame.steps:
                for name in syntax.names_in(step.node) if type(step) is Read else ():
                    index.setdefault(name, []).append(step)
        return self._reads[id(frame.steps)]

    def _is_read_in_a_function(self, variable: cst.BaseExpression) -> bool:
        if self._globals is None:
            units = [unit for unit in self._module.all_units() if unit.kind is Kind.FUNCTION]
            bodies = [each for unit in units for each in piece_of(unit).statements]
            self._globals = set().union(*map(syntax.free_names, bodies))
        return syntax.dotted(variable) in self._globals


def statement_of(step: Step) -> cst.CSTNode:
    """The statement that holds a step, or else its lambda."""
    kinds = (cst.BaseSmallStatement, cst.BaseStatement, cst.Lambda)
    around = (step.node, *step.site.ancestors())
    return next((each for each in around if isinstance(each, kinds)), step.node)


def targets(step: Step) -> list[cst.BaseExpression]:
    return liveness.targets_of(statement_of(step))


def waited_for(call: Call) -> cst.BaseExpression | None:
    """The `x` of `x.block_until_ready()` or `jax.block_until_ready(x)`."""
    if type(call.node) is not cst.Call:
        return None
    if call.name == "jax.block_until_ready":
        return call.node.args[0].value if call.node.args else None
    return call.receiver if call.method_name == "block_until_ready" else None


def _only_waits(frame: Frame, node: cst.CSTNode) -> bool:
    """Whether an expression is a statement that does nothing but wait."""
    call = frame.calls.get(node)
    if call is None or type(frame.site(node).parent) is not cst.Expr:
        return False
    return (
        call.name in timing.JAX_WAITS | timing.COPIES or call.method_name in timing.WAITING_METHODS
    )


def _index(step: Step) -> int:
    return step.index
