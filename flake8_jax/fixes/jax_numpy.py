"""The fix for JAX502: the jax.numpy function in place of NumPy's, math's or Python's."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.model.frames import Call, Frame, stores_in
from flake8_jax.model.values import Container, External, is_jax
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_on_host
from flake8_jax.source import syntax

_SHARED_KEYWORDS = words("axis axes dtype keepdims ord mode k num")
_TAKE_LISTS = ("array", "stack", "concatenate")
_TAKE_AXES = (arrays.REDUCTIONS - {"vdot"}) | words("transpose moveaxis roll flip tensordot")


def twin_of(call: Call) -> str | None:
    """The jax.numpy function that does the same with these arguments."""
    if call.name.startswith("numpy."):
        return f"jax.{call.name}"
    twin = arrays.TWINS.get((call.name, len(call.arguments.positional)))
    return f"jax.numpy.{twin}" if twin and not call.arguments.keywords else None


def use_jax_numpy(facts: Facts, call: Call) -> Fix:
    node, editor, twin = call.node, Editor(facts, call.frame), twin_of(call)
    if twin is None or not _takes_the_same(call, twin):
        raise NoFixError("jax.numpy has no function that takes these arguments while tracing")
    if (
        type(node) is not cst.Call
        or not syntax.dotted(node.func)
        or call.callee != External(call.name)
    ):
        raise NoFixError("the function is not named in the call")
    if _needs_numpy_elsewhere(facts, call.frame):
        raise NoFixError("the function also runs outside any trace, and changes arrays in place")
    editor.replace(node.func, naming.spelling(editor, twin, node))
    return editor.fix("Use jax.numpy", may_change="the precision and the type of the result")


def _takes_the_same(call: Call, twin: str) -> bool:
    """Whether the jax.numpy function accepts these arguments while tracing."""
    arguments = call.arguments
    if arguments.is_open or not _SHARED_KEYWORDS.issuperset(arguments.keywords):
        return False
    if twin in arrays.DATA_DEPENDENT_SIZE and len(arguments.positional) < 3:
        return False
    if any(is_jax(arguments.value(*where)) for where in arrays.SIZE_PARAMETERS.get(twin, ())):
        return False
    has_list = any(type(each) is Container and each.kind == "list" for each in arguments.values())
    return not (has_list or _has_tuple_of_data(call, twin)) or twin.endswith(_TAKE_LISTS)


def _has_tuple_of_data(call: Call, twin: str) -> bool:
    """jax.numpy takes a tuple as a shape or as axes, but not in place of an array."""
    sizes = {position for position, _ in arrays.SIZE_PARAMETERS.get(twin, ())}
    takes_axes = twin.rpartition(".")[2] in _TAKE_AXES
    return any(
        type(each.value) is Container and position not in sizes and not (position and takes_axes)
        for position, each in enumerate(call.arguments.positional)
    )


def _needs_numpy_elsewhere(facts: Facts, frame: Frame) -> bool:
    """Whether the function also runs on the host, and changes arrays in place there."""
    runs = facts.program.runs[frame.function.node] if frame.function else []
    steps = [step for run in runs if is_on_host(run) for step in run.steps]
    return any(type(store.node) is cst.Subscript for store in stores_in(steps))
