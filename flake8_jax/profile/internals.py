"""Every private name of JAX, Equinox and Flax that the profile reads.

JAX's public events say that something compiled, and for how long. What was compiled, and with
which arguments, is only in the locals of the frames that are waiting for it.
"""

import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

_JAX = os.path.join("jax", "_src", "")
_EQUINOX = os.path.join("equinox", "_jit.py")
_NNX = os.path.join("nnx", "transforms", "compilation.py")
_CONTROL_FLOW = {"scan", "while_loop", "fori_loop", "cond", "switch", "map"}
_CONTROL_FLOW_PRIMITIVES = {"scan", "while", "cond"}
_API_BOUNDARY = "reraise_with_filtered_traceback"
_OPERATIONS = tuple(
    _JAX + os.path.normpath(name)
    for name in (
        *("numpy", "lax", "nn", "ops", "random", "prng", "scipy"),
        *("interpreters/ad", "interpreters/batching", "interpreters/partial_eval"),
    )
)
# These move data or wait for it, which jit would not spare.
_TRANSFERS = {
    "array",
    "asarray",
    "device_put",
    "device_get",
    "block_until_ready",
    "_value",
    "_item",
}
# A module, a function in it, and the variables that are read from that function's frames.
_EXPECTED = (
    ("jax._src.pjit", "cache_miss", {"fun", "jit_info", "args", "kwargs"}),
    ("jax._src.dispatch", "prim_fun", {"prim", "params"}),
    ("jax._src.interpreters.pxla", "_cached_lowering_to_hlo", {"closed_jaxpr"}),
    ("jax._src.traceback_util", _API_BOUNDARY, {"fun", "args", "kwargs"}),
    ("equinox._jit", "_call", {"jit_wrapper", "args", "kwargs"}),
    ("flax.nnx.transforms.compilation", "__call__", {"self", "args", "kwargs"}),
)


class CompilingCall(NamedTuple):
    """A call that is being compiled. It holds the program's objects, so it must not be kept."""

    name: str
    code: CodeType | None  # of the function, without its wrappers
    static: dict[str, Any]
    traced: dict[str, Any]
    cache_key: Any = None  # the function, where JAX caches by its identity
    traces_scalars: bool = True
    is_control_flow: bool = False


def moved() -> list[str]:
    """The private functions, in the modules imported so far, that are not as expected."""
    return [
        f"{module}.{function}"
        for module, function, variables in _EXPECTED
        if module in sys.modules
        and not any(
            code.co_name == function
            and variables <= {*code.co_varnames, *code.co_freevars, *code.co_cellvars}
            for code in _codes_in(_module_code(module))
        )
    ]


@cache
def _module_code(name: str) -> CodeType:
    loader: Any = sys.modules[name].__loader__
    code: CodeType = loader.get_code(name)
    return code


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def compiled_call(frames: Sequence[FrameType]) -> CompilingCall | None:
    """The call that library frames, innermost first, are compiling, as the user wrote it."""
    misses = (each for each in frames if _is(each, "cache_miss", _JAX + "pjit.py"))
    if (miss := next(misses, None)) is None:
        return None
    local = miss.f_locals
    function, spec = local["fun"], local["jit_info"]
    for frame in frames[frames.index(miss) :]:
        if _is(frame, "_call", _EQUINOX):
            outer = frame.f_locals
            wrapped = outer["jit_wrapper"].__wrapped__
            call = _bind(wrapped, outer["args"], outer["kwargs"], None)
            return call._replace(traced={call.name: wrapped, **call.traced}, traces_scalars=False)
        if _is(frame, "__call__", _NNX) and hasattr(frame.f_locals["self"], "__wrapped__"):
            outer = frame.f_locals
            call = _bind(outer["self"].__wrapped__, outer["args"], outer["kwargs"], spec)
            return call._replace(cache_key=function)
    if getattr(function, "__code__", None) and function.__code__.co_name == "prim_fun":
        return _primitive_call(function, local["args"], frames)
    return _bind(function, local["args"], local["kwargs"], spec)._replace(cache_key=function)


def _is(frame: FrameType, name: str, path: str) -> bool:
    return frame.f_code.co_name == name and path in frame.f_code.co_filename


def _bind(function: Any, args: Sequence[Any], kwargs: dict[str, Any], spec: Any) -> CompilingCall:
    try:
        parameters = inspect.signature(function).parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    except (TypeError, ValueError):
        names = []
    names += [f"args[{index}]" for index in range(len(args) - len(names))]
    traced = dict(zip(names, args, strict=False)) | kwargs
    static = {}
    if spec:
        positions = [index for index in spec.static_argnums if -len(args) <= index < len(args)]
        wanted = {names[index % len(args)] for index in positions} | set(spec.static_argnames)
        static = {name: traced.pop(name) for name in list(traced) if name in wanted}
    inner = unwrapped(function)
    return CompilingCall(name_of(inner), getattr(inner, "__code__", None), static, traced)


def unwrapped(function: Any) -> Any:
    """The function inside any decorators, transforms and partials."""
    function = inspect.unwrap(function)
    return unwrapped(function.func) if "func" in dir(type(function)) else function


def name_of(function: Any) -> str:
    name: str = getattr(function, "__qualname__", type(function).__name__)
    return name.rpartition("<locals>.")[2]


def _primitive_call(
    function: Any, args: Sequence[Any], frames: Sequence[FrameType]
) -> CompilingCall:
    params = inspect.getclosurevars(function).nonlocals["params"]
    if function.__name__ in _CONTROL_FLOW_PRIMITIVES:
        # `scan` and the others delete their arguments. The wrapper around them still has them.
        for frame in reversed(frames):
            if _is(frame, _API_BOUNDARY, _JAX):
                local = frame.f_locals
                if getattr(local["fun"], "__name__", "").lstrip("_") in _CONTROL_FLOW:
                    call = _bind(local["fun"], local["args"], local["kwargs"], None)
                    return _control_flow_call(call, params.get("length"))
    operands = {f"operand {index}": each for index, each in enumerate(args, 1)}
    return CompilingCall(function.__name__, None, params, operands)


def _control_flow_call(call: CompilingCall, length: int | None) -> CompilingCall:
    # Loops over different bodies are different programs, even on one line.
    bodies = (unwrapped(each) for each in call.traced.values() if callable(each))
    code = getattr(next(bodies, None), "__code__", None)
    traced = {name: value for name, value in call.traced.items() if name != "length"}
    static = {"length": length} if traced.get("xs") is None else {}
    return CompilingCall(f"lax.{call.name.lstrip('_')}", code, static, traced, is_control_flow=True)


def lowered_jaxpr(frames: Sequence[FrameType]) -> Any:
    """The jaxpr that library frames are lowering, or None."""
    for frame in frames:
        if _is(frame, "_cached_lowering_to_hlo", _JAX):
            return frame.f_locals["closed_jaxpr"].jaxpr
    return None


def jaxpr_name(value: Any) -> str | None:
    """The name of the function that a jaxpr was traced from. None for any other value."""
    if type(value).__name__ not in ("Jaxpr", "ClosedJaxpr"):
        return None
    return str(getattr(value, "jaxpr", value).debug_info.func_src_info).partition(" at ")[0]


def inner_jaxprs(equation: Any) -> Iterator[Any]:
    for param in equation.params.values():
        for value in param if type(param) is tuple else [param]:
            if jaxpr_name(value) is not None:
                yield getattr(value, "jaxpr", value)


def traceback_of(equation: Any) -> Any:
    """One object for each traced operation, which its derivatives share. It may be None."""
    return equation.source_info.traceback


def stack_of(traceback: Any) -> tuple[list[CodeType], list[int]]:
    """The code and the bytecode offset of each frame, innermost first."""
    codes, offsets = traceback.raw_frames()
    return codes, offsets


def is_split(equation: Any) -> bool:
    return bool(equation.primitive.name == "random_split")


def is_tree_map(code: CodeType) -> bool:
    return code.co_name.startswith("tree_map") and _JAX in code.co_filename


def is_transfer(name: str) -> bool:
    return name in _TRANSFERS


def is_operation(frames: Sequence[FrameType]) -> bool:
    """Whether library frames are carrying out an array operation."""
    codes = [frame.f_code for frame in frames if _JAX in frame.f_code.co_filename]
    if any(is_transfer(code.co_name) for code in codes):
        return False
    return any(path in code.co_filename for code in codes for path in _OPERATIONS)
