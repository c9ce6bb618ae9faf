"""Whether traced code is sure to run, and what would keep a value from being traced."""

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Context, Frame, Guard, Role, stores_to
from flake8_jax.model.values import BOOL, UNKNOWN, External, is_jax, level_of, transforms_of
from flake8_jax.source import syntax

_LOGIC = (cst.BooleanOperation, cst.UnaryOperation, cst.Comparison, cst.ComparisonTarget)
_PLAIN = (*_LOGIC, cst.BinaryOperation, cst.Name, cst.BaseNumber, cst.Tuple, cst.Element)


def is_surely_traced(frame: Frame, context: Context, seen: set[Frame] | None = None) -> bool:
    """Code that serves eager callers too often has a branch for them alone."""
    seen = seen or set()
    if frame in seen:
        return False
    seen.add(frame)
    if _is_always_traced(frame):
        return True
    if context.guard and any(is_on_a_flag(frame, guard) for guard in context.guard.chain()):
        return False
    callers = [call for call in frame.callers if call.context.tracing]
    if len(callers) < len(frame.callers) or not callers:
        return True  # tracing starts here
    return any(is_surely_traced(call.frame, call.context, seen) for call in callers)


def _is_always_traced(frame: Frame) -> bool:
    function = frame.function
    if function is None:
        return False
    if type(function.node) is cst.FunctionDef:
        applied = [function.closure.calls.get(each) for each in function.node.decorators]
        if any(call and transforms_of(call.result) for call in applied):
            return True
    targets = (t for call in frame.callers if call.control_flow for t in call.targets)
    return any(target.frame is frame and target.role is not Role.CALLED for target in targets)


def is_on_a_flag(frame: Frame, guard: Guard) -> bool:
    """Whether a branch turns on a value that the code does not show, rather than on a shape."""
    stack: list[cst.CSTNode] = [guard.test] if guard.test else []
    while stack:
        node = stack.pop()
        if syntax.dotted(node) == "None":
            return True
        if isinstance(node, _LOGIC):
            stack += syntax.children(node)
            continue
        value = frame.value(node)
        if (
            value in (UNKNOWN, BOOL)
            or getattr(value, "kind", None) is str
            or type(value) is External
        ):
            return True
    return False


def could_be_static(frame: Frame, node: cst.CSTNode) -> str | None:
    """The parameter of a jitted function whose being static would make an expression concrete."""
    if not all(isinstance(part, _PLAIN) for part in syntax.walk(node)):
        return None
    traced = {name.value for name in syntax.variables(node) if level_of(frame.value(name))}
    name = traced.pop() if len(traced) == 1 else None
    if name not in frame.parameters or stores_to(name, frame.steps) or not frame.callers:
        return None
    call = frame.callers[0]
    target = next((t for t in call.targets if t.frame is frame and t.role is Role.CALLED), None)
    argument = target.bound.get(name or "") if target else None
    if argument is None or call.control_flow:
        return None
    given = call.frame.value(argument.site.node) if argument.site else UNKNOWN
    if call.crossings:
        rows = [each.transformed.transform for each in call.crossings]
        is_jit = len(rows) == 1 and rows[0].traces is Traces.NON_STATIC
        return name if is_jit and not is_jax(given) else None
    is_written = argument.site is not None and argument.site.unit is call.frame.unit
    return could_be_static(call.frame, argument.site.node) if argument.site and is_written else None
