"""Python effects in traced code, which happen while it is traced and not when it runs."""

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.model.frames import Call, Frame, Role
from flake8_jax.model.values import Container, External, Level, is_text, level_of
from flake8_jax.source import syntax

_PASSING_ON = (cst.Arg, cst.BinaryOperation, cst.FormattedStringExpression, cst.Tuple, cst.Element)


def draws(call: Call) -> bool:
    """A generator seeded in the traced code gives the same numbers with or without jit."""
    if call.name in randomness.HOST_DRAWS:
        earlier = [c for c in call.frame.calls.values() if c.index < call.index]
        return not any(each.name in randomness.HOST_SEEDERS for each in earlier)
    generator = call.frame.value(call.receiver)
    if call.name not in randomness.GENERATOR_DRAWS or type(generator) is not External:
        return False
    is_made_here = generator.birth is not None and generator.birth.frame.context.tracing
    return not (is_made_here and generator.arguments)


def advances_outer_iterator(call: Call) -> bool:
    """Whether `next` is meant to give each call, or each step of a loop, an item of its own."""
    iterator = call.arguments.value(0)
    if type(iterator) is not Container or iterator.kind not in ("iterator", "generator"):
        return False
    if iterator.depth is None or iterator.depth >= call.context.depth:
        return False
    roles = [t.role for c in call.frame.callers if c.control_flow for t in c.targets]
    return iterator.depth == 0 or Role.LOOP_BODY in roles


def only_reaches_text(frame: Frame, node: cst.CSTNode, seen: frozenset[str] = frozenset()) -> bool:
    """Whether a value ends up in strings alone, such as the name of a scope."""
    for parent in frame.site(node).ancestors():
        if type(parent) is cst.FormattedString or is_text(frame.value(parent)):
            return True
        if type(parent) is cst.Call and isinstance(
            getattr(parent.func, "value", 0), cst.BaseString
        ):
            return True  # "...".format(value)
        if type(parent) is cst.Assign and frame.function:
            target = parent.targets[0].target
            if type(target) is not cst.Name or target.value in seen | frame.outer_names:
                return False
            names = [n for n in syntax.variables(frame.function.node) if n.value == target.value]
            uses = [name for name in names if name is not target]
            return bool(uses) and all(
                only_reaches_text(frame, use, seen | {target.value}) for use in uses
            )
        if not isinstance(parent, _PASSING_ON):
            return False
    return False


def shown_tracer(frame: Frame, parts: list[cst.BaseExpression]) -> cst.BaseExpression | None:
    """The first tracer among some expressions, or in the text that they format."""
    stack = parts[::-1]
    while stack:
        part = stack.pop()
        if level_of(frame.value(part)) is Level.ABSTRACT:
            return part
        stack += reversed(formatted_parts(part))
    return None


def formatted_parts(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The values in an f-string, `"..." % values` or `"...".format(values)`."""
    if type(node) is cst.FormattedString:
        return [p.expression for p in node.parts if type(p) is cst.FormattedStringExpression]
    if type(node) is cst.BinaryOperation and isinstance(node.left, cst.BaseString):
        return [node.right]
    if type(node) is cst.Call and isinstance(getattr(node.func, "value", None), cst.BaseString):
        return [argument.value for argument in node.args]
    return []
