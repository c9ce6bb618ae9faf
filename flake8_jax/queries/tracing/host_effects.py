"""Python effects in traced code, which happen while it is traced and not when it runs."""

import libcst as cst

from flake8_jax.dataflow import uses
from flake8_jax.dataflow.building import written_as
from flake8_jax.dataflow.nodes import Node, Slot
from flake8_jax.library import randomness
from flake8_jax.model.frames import Call, Role
from flake8_jax.model.values import Container, External, Level, is_text, level_of
from flake8_jax.source.piece import Site


def draws(call: Call) -> bool:
    """Whether a call draws on the host, from a generator that the traced code did not seed."""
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


def only_reaches_text(node: Node) -> bool:
    """Whether a value ends up in strings alone, such as the name of a scope."""

    def is_formatted(use: uses.Use) -> bool:
        return use.user is not None and (is_text(use.user.value) or _is_template(use.user))

    def goes_on(use: uses.Use) -> bool:
        return uses.is_computation(use) and not is_formatted(use)

    ends = [use for use in uses.uses(node, goes_on) if not goes_on(use)]
    return bool(ends) and all(map(is_formatted, ends))


def _is_template(node: Node) -> bool:
    """Whether it is an f-string, `"..." % values` or `"...".format(values)`."""
    if node.call:
        template = node.input(Slot.RECEIVER) if node.call.method_name == "format" else None
    else:
        template = node.input(0) if node.detail is cst.Modulo else None
    return node.detail is cst.FormattedString or (template is not None and is_text(template.value))


def shown_tracer(printed: Node, *, only_formatted: bool) -> Site | None:
    """The first tracer in the text that a node prints or formats, or among its arguments."""
    for label, node in printed.labelled():
        if type(label) is not int and not (type(label) is str and _is_template(printed)):
            continue
        if _is_template(node) and (found := shown_tracer(node, only_formatted=False)):
            return found
        if level_of(node.value) is Level.ABSTRACT and not only_formatted:
            written = written_as(node, printed)
            return printed.frame.site(written) if written else node.site
    return None
