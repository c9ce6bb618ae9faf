"""Tracing the functions that `jax-traced` names, which only a library's users jit."""

from fnmatch import fnmatchcase

from flake8_jax.evaluation.program import Program
from flake8_jax.library.transforms import ENTRY_POINT
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Context
from flake8_jax.model.signatures import Arguments, named_parameters
from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Array,
    Function,
    Instance,
    Level,
    Scalar,
    Tree,
    Value,
)
from flake8_jax.semantics import transforms
from flake8_jax.settings import Settings
from flake8_jax.source import syntax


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


def trace(program: Program, function: Function, heir: Class | None = None) -> None:
    """As under jit, with the required arguments traced unless their annotation says otherwise."""
    parameters, owner = named_parameters(function.node), heir or function.closure.owner
    decorators = syntax.decorator_names(function.node)
    receivers: list[Value] = []
    if owner and "staticmethod" not in decorators:
        receivers = [owner if "classmethod" in decorators else Instance(owner.generic)]
    values = {}
    for parameter in parameters[len(receivers) :]:
        declared = UNKNOWN
        if parameter.annotation:
            annotation = parameter.annotation.annotation
            declared = program.annotations.refine(UNKNOWN, annotation, function.closure)
        is_record = type(declared) is Instance and declared.cls.is_pytree
        is_static = type(declared) in (Scalar, Instance) and not is_record
        if not is_static and (not parameter.default or type(declared) is Array):
            values[parameter.name.value] = Argument(Tree(Level.ABSTRACT))
    unnamed = [each.name.value for each in function.node.params.posonly_params[len(receivers) :]]
    leading = [*map(Argument, receivers), *[values.pop(n, Argument(UNKNOWN)) for n in unnamed]]
    frame, node = (heir.frame, heir.node) if heir else (function.closure, function.node)
    call = program.imagined_call(frame, getattr(node, "name", node))
    context = transforms.inside(program, call, ENTRY_POINT, Context())
    program.call(call, function, Arguments(leading, values, is_open=True), context)
