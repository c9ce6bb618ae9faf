"""Code that runs only the first time that it is reached, such as `if self.table is None:`."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Step, Store, stores_in
from flake8_jax.model.values import NONE, Const
from flake8_jax.source import syntax

# The test, and whether it came out true.
Condition = tuple[cst.BaseExpression, bool]


def conditions(step: Step) -> Iterator[Condition]:
    """The branches that a step lies in, and the early returns that it has got past."""
    for guard in flow.guards_of(step):
        if guard.test and type(guard.branch) is cst.If:
            yield guard.test, guard.arm == 0
    function = step.frame.function
    if function and type(function.node) is cst.FunctionDef:
        statements = syntax.statements(function.node.body)
        exits = {each for each in statements if type(each) is cst.If and _returns(each)}
        if not exits:
            return  # finding the ancestors is the costly part
        around = {step.node, *step.site.ancestors()}
        for statement in statements:
            if statement in around:
                return
            if type(statement) is cst.If and statement in exits:
                yield statement.test, False


def _returns(branch: cst.If) -> bool:
    return type(syntax.statements(branch.body)[-1]) is cst.Return


def runs_once(step: Step) -> bool:
    """Whether a step runs only while something is unset that its function goes on to set."""
    for test, outcome in conditions(step):
        for name in _unset(step.frame, test, outcome):
            if name in _set_by(step):
                return True
        if outcome and _is_first_pass(step, test):
            return True
    return False


def _unset(frame: Frame, test: cst.BaseExpression, outcome: bool) -> Iterator[str]:
    """The variables and attributes that are None, false or missing if a test has this outcome."""
    if type(test) is cst.UnaryOperation and type(test.operator) is cst.Not:
        yield from _unset(frame, test.expression, not outcome)
    elif type(test) is cst.BooleanOperation:
        yield from _unset(frame, test.left, outcome)
        yield from _unset(frame, test.right, outcome)
    elif type(test) is cst.Comparison:
        first = test.comparisons[0]
        is_equal = isinstance(first.operator, cst.Is | cst.Equal) == outcome
        if is_equal and frame.value(first.comparator) == NONE:
            yield from _named(frame, test.left)
    elif not outcome:
        yield from _named(frame, test)


def _named(frame: Frame, node: cst.CSTNode) -> Iterator[str]:
    call = frame.calls.get(node) if type(node) is cst.Call else None
    if type(node) is cst.Name:
        yield node.value
    elif type(node) is cst.Attribute:
        yield f".{node.attr.value}"
    elif call and call.name in ("builtins.hasattr", "builtins.getattr"):
        name = call.arguments.value(1)
        yield from [f".{name.value}"] if type(name) is Const else []


def _set_by(step: Step) -> set[str]:
    """A variable counts only for its own store: a parameter's default is filled on each call."""
    frames = [step.frame, *(step.frames_reached() if type(step) is Call else ())]
    stores = [each for frame in frames if frame.function for each in stores_in(frame.steps)]
    stores = [each for each in stores if type(each.node) is cst.Attribute]
    stores += [step] if type(step) is Store else []
    return {name for each in stores for name in _named(each.frame, each.node)}


def _is_first_pass(step: Step, test: cst.BaseExpression) -> bool:
    loop = step.context.loop
    if loop is None or type(test) is not cst.Comparison:
        return False
    first = test.comparisons[0]
    is_counter = syntax.dotted(test.left) in loop.assigned and type(first.operator) is cst.Equal
    return is_counter and step.frame.value(first.comparator) == Const(0)
