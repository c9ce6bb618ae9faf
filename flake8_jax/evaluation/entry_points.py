"""Tracing what only a library's users jit: a module's `__call__`, and what `jax-traced` names."""

from fnmatch import fnmatchcase

from flake8_jax.evaluation.program import Program
from flake8_jax.library.transforms import ENTRY_POINT, MODULE_CALL, Transform
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Context, Frame
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    MAYBE_TRACED,
    UNKNOWN,
    Argument,
    Array,
    Function,
    Instance,
    Level,
    Scalar,
    Tree,
    Value,
    may_hold_tracer,
)
from flake8_jax.semantics import transforms
from flake8_jax.semantics.outside import wrapped_function
from flake8_jax.settings import Settings
from flake8_jax.source import syntax
from flake8_jax.source.syntax import named_parameters


def is_named(settings: Settings, function: Function, heir: Class | None = None) -> bool:
    """A pattern matches the end of `package.module.Class.function`, in whole parts."""
    if not settings.traced:
        return False
    path = function.closure.unit.module.path
    parts = [part for part in path.with_suffix("").parts if part != "__init__"] if path else [""]
    for scope in reversed(list(function.closure.enclosing())):
        if named := scope.owner or scope.function:
            parts.append(named.name)
    names = [".".join(["", *parts, function.name]), f".{heir.name}.{function.name}" if heir else ""]
    return any(fnmatchcase(name, f"*.{pattern}") for pattern in settings.traced for name in names)


def trace(
    program: Program, function: Function, heir: Class | None = None, row: Transform = ENTRY_POINT
) -> None:
    """As under jit, with the required arguments traced unless their annotation says otherwise."""
    parameters, owner = named_parameters(function.node), heir or function.closure.owner
    decorators = syntax.decorator_names(function.node)
    receivers: list[Value] = []
    if owner and "staticmethod" not in decorators:
        receivers = [owner if "classmethod" in decorators else _receiver(owner, row)]
    values: dict[str, Argument] = {}
    for parameter in parameters[len(receivers) :]:
        declared = UNKNOWN
        if parameter.annotation:
            annotation = parameter.annotation.annotation
            declared = program.annotations.refine(UNKNOWN, annotation, function.closure)
        is_record = type(declared) is Instance and declared.cls.is_pytree
        is_static = type(declared) in (Scalar, Instance) and not is_record
        if not is_static and (not parameter.default or type(declared) is Array):
            # After its input, a module often takes flags.
            is_sure = row is ENTRY_POINT or (not values and not parameter.annotation)
            values[parameter.name.value] = Argument(
                Tree(Level.ABSTRACT) if is_sure else MAYBE_TRACED
            )
    unnamed = [each.name.value for each in function.node.params.posonly_params[len(receivers) :]]
    leading = [*map(Argument, receivers), *[values.pop(n, Argument(UNKNOWN)) for n in unnamed]]
    frame, node = (heir.frame, heir.node) if heir else (function.closure, function.node)
    call = program.imagined_call(frame, getattr(node, "name", node))
    context = transforms.inside(program, call, row, Context())
    program.call(call, function, Arguments(leading, values, is_open=True), context)


def trace_module(program: Program, cls: Class) -> None:
    """Trace the `__call__` of a Flax, Equinox or Haiku module, unless the file has done so."""
    member = cls.lookup("__call__") if cls.is_module else None
    function = member and (wrapped_function(member) or member)
    if type(function) is not Function:
        return
    runs = program.runs.get(function.node, ())
    if not any(run.context.staged and _is_run_on(run, cls) for run in runs):
        trace(program, function, None if "__call__" in cls.members else cls, MODULE_CALL)


def _is_run_on(frame: Frame, cls: Class) -> bool:
    """Whether a run is that of the class's own method, and has a tracer for its input."""
    receiver, *given = frame.parameters.values() or [UNKNOWN]
    is_own = type(receiver) is Instance and cls in receiver.cls.lineage
    return is_own and (not given or any(map(may_hold_tracer, given)))


def _receiver(cls: Class, row: Transform) -> Instance:
    if row is MODULE_CALL and cls.is_pytree:
        return Instance(cls.generic, level=Level.ABSTRACT, filtered=True)
    return Instance(cls.generic)
