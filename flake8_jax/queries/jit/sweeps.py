"""Whether each pass of a loop needs a program of its own anyway.

    for width in range(8, 64):
        jit(lambda k: normal(k, (width,)))(key)     # another shape, so another program
    for step in range(50):
        jit(lambda v: v + step)(x)                  # one program, if `step` were an argument

The loop's item is a *setting*, and so is each Python value that is computed from it. An array is
data. The program changes if a setting gives a size, chooses a branch, or is code that is traced.
"""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.dataflow import calls, origins, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library import arrays
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Loop
from flake8_jax.model.values import Array, Partial, Transformed, is_jax
from flake8_jax.queries.frequency import Repeat
from flake8_jax.queries.loops import listing

_DATA_METHODS = arrays.ARRAY_METHODS | arrays.CONCRETIZING_METHODS | {"get", "items", "values"}
_DERIVING = (UseKind.OPERAND, UseKind.INDEX, UseKind.SHOWN, UseKind.UNSEEN)


def changes_the_program(repeat: Repeat, way: tuple[Call, ...]) -> bool:
    """Whether the program that the last call of `way` compiles depends on the loop's item."""
    loop, use = repeat.loop, way[-1]
    traced, has_choices = set(use.frames_reached()), listing.listed_values(loop) > 0
    for each in _uses_of_settings(loop, use):
        if each.kind is UseKind.SIZE and (each.step.frame in traced or _sizes_input(each, use)):
            return True
        if each.kind is UseKind.TEST and (has_choices or each.step.frame in traced):
            return True
        if each.kind is UseKind.STATIC and each.step is use and not _is_code_or_object(each):
            return True
        if each.kind is UseKind.UNSEEN and each.user is None:
            return True  # a closure that was not followed captures it
        if _is_wrapped(each) or (each.step.frame in traced and _is_run(each)):
            return True
    return False


def _uses_of_settings(loop: Loop, use: Call) -> Iterator[Use]:
    queue = items_of(loop)
    seen = set(queue)
    for setting in queue:
        for each in uses.uses(setting) if not _is_data(setting) else ():
            if not _is_data(each.node):
                yield each
                queue += (new := [n for n in _made_from(each, loop, use) if n not in seen])
                seen.update(new)


def items_of(loop: Loop) -> list[Node]:
    """A `for` loop's items, or the variables that a `while` loop tests."""
    graph = graph_of(loop.head.frame)
    if type(loop.node) is not cst.While:
        return [node for node in graph.nodes if node.op is Op.ITEM and node.loop is loop]
    test = graph.expressions.get(loop.node.test)
    tested = origins.derivation(test, lambda node: node.op in (Op.OPERATOR, Op.PHI)) if test else ()
    return [node for node in tested if node.op is Op.CARRY and node.loop is loop]


def _made_from(each: Use, loop: Loop, use: Call) -> list[Node]:
    """The settings that one use of a setting gives rise to."""
    if each.kind is UseKind.STORED:
        built = [call_node(call) for call in each.via if type(call.callee) is Class]
        return [node for node in built if node]
    user = each.user
    if user is None or each.kind not in _DERIVING:
        return []
    if type(user.value) is Partial and user.input(0) is not each.node:
        return _parameters_given(user, each.node, use)
    # What unseen code makes of the loop's state is state, whatever else goes into it.
    if each.kind is UseKind.UNSEEN and any(_is_state(node, loop) for node in user.inputs):
        return []
    return [calls.inline_through(user, each.via)]


def _parameters_given(partial: Node, setting: Node, use: Call) -> list[Node]:
    """The parameters of the compiled functions that a partial binds to a setting."""
    graph = graph_of(partial.frame)
    return [
        graph_of(target.frame).parameters[name]
        for frame in (use.frame, *use.frames_reached())
        for call in frame.calls.values()
        for target in call.targets
        for name, given in target.bound.items()
        if given.site and graph.expressions.get(given.site.node) is setting
    ]


def _is_state(node: Node, loop: Loop) -> bool:
    parts = origins.derivation(node, lambda each: each.op in (Op.FIELD, Op.PHI, Op.METHOD))
    return any(each.op is Op.CARRY and each.loop is loop for each in parts)


def _is_data(node: Node) -> bool:
    return type(node.value) is Array or is_jax(node.value)


def _sizes_input(size: Use, use: Call) -> bool:
    """Whether the array that gets this size, or anything made from it, may reach the call."""
    if size.user is None or size.user.name == "builtins.range":
        return False
    made, traced = calls.inline_through(size.user, size.via), set(use.frames_reached())
    call = call_node(use)
    if call and any(size.user in origins.derivation(given) for given in call.inputs):
        return True
    return any(
        use in (each.step, *each.via) or each.step.frame in traced or _is_lost(each)
        for each in uses.uses(made, lambda each: each.kind is not UseKind.SHOWN)
    )


def _is_lost(use: Use) -> bool:
    """Whether a value goes where it is not followed: into an object, or a closure out of sight."""
    if use.kind is UseKind.STORED:
        return use.step.frame.function is not None or type(use.step.node) is not cst.Name
    return use.kind is UseKind.UNSEEN and use.user is None


def _is_code_or_object(use: Use) -> bool:
    """Such a static argument is another program only if the trace depends on the setting in it."""
    return bool(use.path) or getattr(use.node.value, "birth", None) is not None


def _is_wrapped(use: Use) -> bool:
    """Whether a transform is given the setting, as its function or as an option."""
    made = use.user
    if made is None or not made.name:
        return False
    is_function = type(made.value) is Partial and made.input(0) is use.node
    return is_function or type(made.value) is Transformed


def _is_run(use: Use) -> bool:
    """Whether the setting is called, or has a method called that arrays and dicts lack."""
    return (use.kind is UseKind.CALLED and use.node.key not in _DATA_METHODS) or _is_receiver(use)


def _is_receiver(use: Use) -> bool:
    made = use.user
    if made is None or made.call is None or made.input(Slot.RECEIVER) is not use.node:
        return False
    return made.call.method_name not in _DATA_METHODS
