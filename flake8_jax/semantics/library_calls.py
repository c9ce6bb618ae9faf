"""Calling a function from outside the project, by what the tables say of it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from flake8_jax.evaluation import attributes, calls
from flake8_jax.library import arrays, objects, timing
from flake8_jax.library import transforms as table
from flake8_jax.library.names import last_part
from flake8_jax.model.classes import Class, Object
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import element_of, widen
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Callable,
    Clock,
    Const,
    Container,
    Descriptor,
    External,
    Function,
    Instance,
    Library,
    Partial,
    Scalar,
    Tree,
    Value,
    is_jax,
    level_of,
    parts_of,
)
from flake8_jax.semantics import (
    array_calls,
    builtin_calls,
    clocks,
    control_flow,
    iteration,
    operators,
    tracers,
    transforms,
)

if TYPE_CHECKING:
    from flake8_jax.evaluation.program import Program

_WRAPS = "functools.wraps"
_PROGRESS_BARS = ("tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm")
_MAX_CHAIN = 3


def invoke(
    program: Program, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    name = call.name = callee.name
    call.arguments = arguments
    program.library_calls.add(name)
    if name in table.CONTROL_FLOW:
        return control_flow.invoke(program, call, table.CONTROL_FLOW[name], arguments, context)
    if name in arrays.PYTREE_PRESERVING:
        return widen(arguments.value(0))
    if name in table.TRANSFORMS:
        return transforms.apply(program, call, callee, arguments)
    if name in table.TRACING_CALLS:
        return transforms.trace_once(program, call, table.TRACING_CALLS[name], arguments, context)
    if array_calls.is_array_function(name):
        return array_calls.of_jax(name, arguments, context)
    module, _, function = name.partition(".")
    result = None
    if module == "builtins":
        result = builtin_calls.invoke(program, call, function, arguments, context)
    elif module == "numpy" and not function.endswith(("default_rng", "RandomState")):
        result = array_calls.of_numpy(function, arguments, context)
    elif module == "math":
        result = Scalar(None, getattr(arguments.value(0), "varies", None))
    elif module == "timeit":
        result = clocks.invoke(program, call, callee, arguments, context)
    result = result or _wrapper(call, callee, arguments)
    result = result or _other(program, call, callee, arguments, context)
    if result:
        return result
    if name.count("()") >= _MAX_CHAIN:
        return UNKNOWN
    # The constructor's arguments matter to a hash, a seed or an optimizer's schedule.
    kept = tuple([each for each in arguments.values() if type(each) is not External])
    if name in objects.OPTIMIZERS:
        kept = _schedules(arguments)
    return External(f"{name}()", kept, calls.birth_at(call))


def _wrapper(call: Call, callee: External, arguments: Arguments) -> Value | None:
    """Functions that take a function or a class and hand it back, perhaps changed."""
    name, first = callee.name, arguments.value(0)
    is_applied = bool(arguments.positional) and type(first) is not Const
    keywords = tuple(arguments.keywords.items())
    if name in table.PARTIALS and arguments.positional:
        rest = tuple(arguments.positional[1:])
        return Partial(first, rest, keywords, name, arguments.is_open, calls.birth_at(call))
    if name in table.MEMOISERS or name in table.TRANSPARENT or name in objects.DATACLASSES:
        if not is_applied:
            return Partial(callee, (), keywords)
        is_memoised = name in table.MEMOISERS and type(first) is Function
        return replace(first, memoised=True) if is_memoised and type(first) is Function else first
    if name.removesuffix("()") in table.TRANSPARENT_FACTORIES and name.endswith("()"):
        return first
    if name == _WRAPS:
        return External(f"{_WRAPS}()", (first,))
    if name == f"{_WRAPS}()":
        return replace(first, wraps=callee.arguments[0]) if type(first) is Function else first
    if name == "functools.cached_property" and type(first) is Function:
        return Descriptor("property", replace(first, memoised=True))
    if name == "contextlib.contextmanager":
        return first
    if name in objects.PYTREE_REGISTRARS and type(first) is Class:
        first.is_registered = True
        return first
    return None


def _other(
    program: Program, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    name, first = callee.name, arguments.value(0)
    if name in timing.CLOCKS or name in (timing.MAGIC_START, timing.MAGIC_STOP):
        return Clock(call)
    if name == "jax.tree.map":
        return _tree_map(program, call, arguments, context)
    if name == "jax.tree.leaves":
        return Container("list", element=_leaf(first), depth=context.depth)
    if name == "jax.device_put":
        return tracers.traced(first, operators.computed([first], context).level)
    if name == "jax.device_get":
        return Array(library=Library.NUMPY) if type(first) is Array else UNKNOWN
    if name == "jax.numpy.shape":
        return attributes.SHAPE
    if name in _PROGRESS_BARS and type(first) in (Container, Array):
        return first
    if name.startswith("tqdm.") and last_part(name) == "trange":
        return builtin_calls.invoke(
            program, call, "range", replace(arguments, keywords={}), context
        )
    if name == "itertools.count":
        return iteration.counting(UNKNOWN)
    if name in ("copy.copy", "copy.deepcopy", "dataclasses.replace"):
        return _copied(program, call, first, arguments, context)
    if name.endswith("().update") and name.removesuffix("().update") in objects.OPTIMIZERS:
        count = operators.computed([], context)
        for schedule in callee.arguments:
            calls.invoke_as(Role.CALLED, program, call, schedule, given(count), context)
        return Tree(count.level)
    if name == objects.CUSTOM_OPTIMIZER:
        return External(f"{name}()", (arguments.value(1, "update"),), calls.birth_at(call))
    if name == f"{objects.CUSTOM_OPTIMIZER}().update" and callee.arguments:
        return calls.invoke(program, call, callee.arguments[0], arguments, context)
    if name in table.HAIKU_TRANSFORMS:
        return External(f"{name}()", (first,), calls.birth_at(call))
    if name.removesuffix("().apply") in table.HAIKU_TRANSFORMS and callee.arguments:
        # Whether a key comes first depends on without_apply_rng, so line up from the end.
        return _haiku_apply(program, call, callee.arguments[0], arguments, context)
    return None


def _schedules(arguments: Arguments) -> tuple[Value, ...]:
    """The user's schedules in an optimizer, which its update calls with the step count."""
    first = arguments.get(0, "learning_rate")
    found: list[Value] = [first.value] if first and isinstance(first.value, Callable) else []
    for value in arguments.values():
        if type(value) is External and value.name.removesuffix("()") in objects.OPTIMIZERS:
            found += value.arguments
    return tuple(found)


def _haiku_apply(
    program: Program, call: Call, function: Value, arguments: Arguments, context: Context
) -> Value:
    if type(function) is Function and not arguments.keywords and not arguments.is_open:
        count = len(function.node.params.params)
        has_defaults = any(each.default for each in function.node.params.params)
        if count < len(arguments.positional) and not has_defaults:
            own = arguments.dropping(len(arguments.positional) - count)
            calls.invoke_as(Role.CALLED, program, call, function, own, context)
    return UNKNOWN


def _leaf(tree: Value) -> Value:
    if type(tree) is Container:
        return _leaf(element_of(tree)) if all(map(is_jax, parts_of(tree))) else UNKNOWN
    return Array(level_of(tree)) if type(tree) is Tree else tree if type(tree) is Array else UNKNOWN


def _tree_map(program: Program, call: Call, arguments: Arguments, context: Context) -> Value:
    leaves = [_leaf(each.value) for each in arguments.positional[1:]]
    if "is_leaf" in arguments.keywords:
        leaves = [UNKNOWN] * len(leaves)
    own = replace(given(*leaves), is_open=arguments.is_open)
    result = calls.invoke_as(Role.LOOP_BODY, program, call, arguments.value(0, "f"), own, context)
    return Tree(level_of(result)) if is_jax(result) else UNKNOWN


def _copied(
    program: Program, call: Call, original: Value, arguments: Arguments, context: Context
) -> Value:
    if type(original) is Container:
        return replace(original, depth=context.depth)
    if type(original) is not Instance:
        return original if type(original) in (Array, Tree) else UNKNOWN
    made = Object(original.cls, context.depth)
    made.attributes = dict(program.instances.attributes(original.object))
    made.attributes.update({name: each.value for name, each in arguments.keywords.items()})
    return Instance(made, calls.birth_at(call), original.level)
