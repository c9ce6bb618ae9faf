"""Whether traced code is sure to run, and what would keep a value from being traced."""

import libcst as cst

from flake8_jax.dataflow import calls, conditions, effects, origins, uses
from flake8_jax.dataflow.building import call_node, graph_of, node_of
from flake8_jax.dataflow.conditions import Condition, Relation
from flake8_jax.dataflow.effects import Effect
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.order import step_before
from flake8_jax.library.arrays import SCIPY_MODULES
from flake8_jax.library.transforms import ENTRY_POINT, MODULE_CALL, Traces
from flake8_jax.model.frames import Call, Frame, Role, Step
from flake8_jax.model.values import (
    BOOL,
    Array,
    Callable,
    Const,
    Either,
    External,
    Tree,
    is_jax,
    is_plain,
    is_unknown,
    level_of,
    transforms_of,
)

_LOGIC = (cst.And, cst.Or, cst.Not)


def is_surely_traced(frame: Frame, expression: cst.CSTNode) -> bool:
    """Whether a trace gets this far. Code that serves eager callers too has branches for them."""
    node = graph_of(frame).expressions[expression]
    step = step_before(frame, expression)
    if conditions.first_time_only(step) and any(map(_starts_concrete, origins.derivation(node))):
        return False
    return _is_surely_reached(step, node)


def _starts_concrete(node: Node) -> bool:
    """Whether this is a loop's variable that is a plain number on the first pass."""
    is_carried = node.op is Op.CARRY and node.loop is not None and bool(node.inputs)
    return (
        is_carried and is_plain(node.inputs[0].value) and any(level_of(n.value) for n in node.next)
    )


def _is_surely_reached(step: Step, value: Node | None = None) -> bool:
    """Whether no unknown flag guards a step. `floor is not None` is none, if `value` uses it."""

    def is_present(condition: Condition) -> bool:
        is_given = condition.relation is Relation.IS_NONE and not condition.holds
        return bool(is_given and value and condition.operands[0] in origins.derivation(value))

    if _is_always_traced(step.frame):
        return True
    flags = [each for each in conditions.path(step) if is_on_a_flag(each) and not is_present(each)]
    return not flags and _is_surely_entered(step.frame)


@memoised(meanwhile=False)
def _is_surely_entered(frame: Frame) -> bool:
    callers = [call for call in frame.callers if call.context.tracing]
    if len(callers) < len(frame.callers) or not callers:
        return True  # tracing starts here
    chosen = [call for call in callers if not _has_a_jax_twin(call, frame)]
    return any(_is_surely_reached(call) or _is_an_optional_part(call) for call in chosen)


def _has_a_jax_twin(call: Call, frame: Frame) -> bool:
    """Whether a flag picks the callee, and may pick a function of JAX's in its place.

    For a loop or a branch that is written in Python, one that is written with lax counts too.
    """
    if type(call.callee) is not Either:
        return False
    callee = node.input(Slot.CALLEE) if (node := call_node(call)) else None
    options = [each.value for each in origins.alternatives(callee)] if callee else []
    options += call.callee.options
    if any(type(each) is External and each.name.startswith("jax.") for each in options):
        return True
    takes_a_body = any(isinstance(each, Callable) for each in frame.parameters.values())
    with_lax = {
        t.frame for t in call.targets if any(c.control_flow for c in t.frame.calls.values())
    }
    return takes_a_body and bool(with_lax) and frame not in with_lax


def _is_an_optional_part(call: Call) -> bool:
    """Whether a setting adds this call to the computation, as in `if flip: x = mirror(x)`."""
    flags = [each for each in conditions.path(call) if is_on_a_flag(each)]
    is_inspecting = any(operand.call for each in flags for operand in each.operands)
    if is_inspecting or any(map(conditions.is_fallback, flags)):
        return False
    node = call_node(call)
    is_computed = node is not None and level_of(node.value) and uses.is_needed(node)
    return bool(is_computed) and _is_surely_entered(call.frame)


def _is_always_traced(frame: Frame) -> bool:
    function = frame.function
    if function is None:
        return False
    if any(map(_is_by_setting, frame.callers)):
        return True
    if type(function.node) is cst.FunctionDef:
        applied = [function.closure.calls.get(each) for each in function.node.decorators]
        if any(call and transforms_of(call.result) for call in applied):
            return True
    targets = (t for call in frame.callers if call.control_flow for t in call.targets)
    return any(target.frame is frame and target.role is not Role.CALLED for target in targets)


def _is_by_setting(call: Call) -> bool:
    """Whether a call stands for the jit that `jax-traced` says a function is under."""
    tracing = call.targets[0].frame.context.tracing if call.is_imagined else None
    is_bare = not call.crossings and not call.context.tracing
    return is_bare and tracing is not None and tracing.label == ENTRY_POINT.label


def is_a_host_option(frame: Frame) -> bool:
    """Whether a function does its work outside JAX, and a setting may pick another instead."""
    return any(map(_leaves_jax, frame.calls.values())) and _is_an_option(frame)


def _leaves_jax(call: Call) -> bool:
    """Whether it calls SciPy, or hands a NumPy array to code that is out of sight."""
    has_numpy = any(type(each) is Array and is_plain(each) for each in call.arguments.values())
    is_unseen = Effect.UNSEEN in effects.of_library(call)
    return call.name.startswith(SCIPY_MODULES) or (has_numpy and is_unseen)


@memoised(meanwhile=False)
def _is_an_option(frame: Frame) -> bool:
    """Whether every way to a frame passes a call that may reach another function instead."""
    callers = frame.real_callers
    return bool(callers) and all(
        type(call.callee) is Either or _is_an_option(call.frame) for call in callers
    )


def is_on_a_flag(condition: Condition) -> bool:
    """Whether a test turns on a value that the code does not show, rather than on a shape."""
    if condition.relation is Relation.IS_NONE and condition.holds:
        return True
    is_a_miss = condition.relation is Relation.IN and not condition.holds
    if is_a_miss and type(condition.operands[0].value) is not Const:
        return True  # a cache may hold every key that a trace asks for
    return any(map(_is_a_flag, condition.operands))


def _is_a_flag(node: Node) -> bool:
    if node.detail in _LOGIC or (node.op is Op.OPERATOR and node.value == BOOL):
        return any(_is_a_flag(origins.resolve(each)) for each in node.inputs)
    value = node.value
    is_name = getattr(value, "kind", None) is str or type(value) is External
    return is_unknown(value) or value == BOOL or is_name


def is_a_fallback(step: Step) -> bool:
    """Whether a step lies under `if key is None`, and every caller passes something unknown."""
    callers = step.frame.real_callers
    unset = [each.operands[0] for each in conditions.path(step) if conditions.is_fallback(each)]
    return bool(callers) and any(all(calls.passed(c, each) for c in callers) for each in unset)


def decides_a_branch(frame: Frame, logic: cst.CSTNode) -> bool:
    """Whether the result of `not`, `and` or `or` is the test of a statement, or part of it."""
    graph = graph_of(frame)
    tests = [graph.expressions[each] for each in frame.tested if not _is_in_logic(frame, each)]
    for test in tests:
        if test is graph.expressions.get(logic):
            return True
        tests += test.inputs if test.detail in _LOGIC else ()
    return False


def logic_named(frame: Frame, name: cst.Name) -> cst.BooleanOperation | None:
    """The `a and b` or `a or b` of the same frame that a variable holds."""
    node = node_of(frame, name) if is_unknown(frame.value(name)) else None
    written = node.syntax if node and node.frame is frame else None
    return written if type(written) is cst.BooleanOperation else None


def _is_in_logic(frame: Frame, test: cst.CSTNode) -> bool:
    return isinstance(frame.site(test).parent, cst.BooleanOperation | cst.UnaryOperation)


def is_assumed_input(frame: Frame, expression: cst.CSTNode) -> bool:
    """Whether it is a tracer only because a module's first argument is taken to be an array."""
    tracing, node = frame.context.tracing, node_of(frame, expression)
    if node is None or tracing is None or tracing.label != MODULE_CALL.label:
        return False
    parameter = _sole_traced_parameter(node)
    found = origins.origins(parameter) if parameter else []
    return bool(found) and all(n.op is Op.PARAMETER and type(n.value) is Tree for n in found)


def could_be_static(frame: Frame, expression: cst.CSTNode) -> str | None:
    """The parameter of a jitted function whose being static would make an expression concrete."""
    node = node_of(frame, expression)
    while node and (parameter := _sole_traced_parameter(node)) and parameter.variable:
        call = next(iter(parameter.frame.callers), None)
        if call is None or call.control_flow:
            return None
        node = calls.passed(call, parameter)
        if call.crossings:
            rows = [each.transformed.transform for each in call.crossings]
            is_jit = len(rows) == 1 and rows[0].traces is Traces.NON_STATIC
            return parameter.variable.name if is_jit and not (node and is_jax(node.value)) else None
    return None


def _sole_traced_parameter(node: Node) -> Node | None:
    """The one parameter that makes a formula of Python's operators traced."""
    traced, parts = set(), [node]
    for part in parts:
        if part.op in (Op.OPERATOR, Op.RECORD) or part.detail in _LOGIC:
            parts += [each for each in part.inputs if each not in parts]
        elif level_of(part.value):
            traced.add(part)
    sole = traced.pop() if len(traced) == 1 else None
    return sole if sole and sole.op is Op.PARAMETER else None
