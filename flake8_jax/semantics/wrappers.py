"""Functions that take a function or a class and hand it back, perhaps changed."""

from dataclasses import replace

import libcst as cst

from flake8_jax.library import arrays, objects
from flake8_jax.library import transforms as table
from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import join_all
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments, spec_items
from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Array,
    Callable,
    Const,
    Descriptor,
    External,
    Function,
    Instance,
    Partial,
    Tree,
    Value,
    is_jax,
    is_unknown,
    unwrap,
)
from flake8_jax.semantics.registry import handles

_DISPATCHER = "functools.singledispatch()"


@handles(table.PARTIALS)
def _partial(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    if not arguments.positional:
        return None
    rest, keywords = tuple(arguments.positional[1:]), tuple(arguments.keywords.items())
    return Partial(arguments.value(0), rest, keywords, callee.name, arguments.is_open, call.birth)


@handles(table.MEMOISERS, table.TRANSPARENT, table.CUSTOM_DERIVATIVES, objects.DATACLASSES)
def _decorator(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    first = arguments.value(0)
    if not arguments.positional or type(first) is Const:
        return Partial(callee, (), tuple(arguments.keywords.items()))
    if type(first) is Class and callee.name in objects.DATACLASSES:
        first.decorate(Partial(callee, (), tuple(arguments.keywords.items())))
    if callee.name in table.CUSTOM_DERIVATIVES and type(first) is Function:
        return replace(first, has_own_derivative=True)
    is_memoised = callee.name in table.MEMOISERS
    return replace(first, memoised=True) if is_memoised and type(first) is Function else first


@handles("contextlib.contextmanager", [f"{name}()" for name in table.TRANSPARENT_FACTORIES])
def _first(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return arguments.value(0)


@handles("functools.wraps", "functools.singledispatch")
def _holding_a_function(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return External(f"{callee.name}()", (arguments.value(0),))


@handles("functools.wraps()")
def _wraps(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    first = arguments.value(0)
    # A decorator that sets `__signature__` shows JAX other parameters than the wrapped ones.
    wrapped = UNKNOWN if "__signature__" in call.frame.unit.words else callee.arguments[0]
    return replace(first, wraps=wrapped) if type(first) is Function else first


@handles("functools.cached_property")
def _cached_property(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    first = arguments.value(0)
    return (
        Descriptor("property", replace(first, memoised=True)) if type(first) is Function else None
    )


@handles(objects.PYTREE_REGISTRARS)
def _register_pytree(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    cls = arguments.value(0)
    if type(cls) is not Class:
        return None
    cls.is_registered = True
    if callee.name.endswith("register_dataclass") and len(arguments.all()) > 1:
        listed = spec_items(arguments.get(1, "data_fields") or Argument(UNKNOWN))
        cls.leaves = None if listed is None else frozenset(map(str, listed))
    else:
        cls.decorate(callee)
    return cls


@handles(f"{_DISPATCHER}.register")
def _register_overload(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    *kinds, last = arguments.values() or [UNKNOWN]
    if not isinstance(last, Callable):
        return Partial(callee, tuple(arguments.positional), ())
    function = unwrap(last)
    if not kinds and type(function) is Function and function.node.params.params:
        annotation: cst.Annotation | None = function.node.params.params[0].annotation
        kinds = [evaluator.annotated(annotation.annotation, function.closure)] if annotation else []
    overloads = evaluator.overloads.setdefault(callee.arguments[0], [])
    overloads.append((kinds[0] if kinds else None, last))
    return last


@handles(_DISPATCHER)
def _dispatch(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """The overloads that the first argument may choose. Any more may be registered unseen."""
    first, overloads = arguments.value(0), evaluator.overloads.get(callee.arguments[0], [])
    chosen = []
    if type(first) is Instance:
        chosen = [f for cls in first.cls.lineage for kind, f in overloads if kind is cls][:1]
    elif is_jax(first) and type(first) in (Array, Tree):
        chosen = [
            function
            for kind, function in overloads
            if (type(kind) is External and kind.name in arrays.ARRAY_TYPES)
            or (type(kind) is Class and type(first) is Tree)
        ]
    elif is_unknown(first):
        chosen = [function for kind, function in overloads if type(kind) is Class]
    if not overloads:
        chosen = [callee.arguments[0]]
    call.name, call.lost_sight = "", None if chosen else LostSight.UNKNOWN_OVERLOAD
    return join_all([evaluator.call(call, function, arguments, context) for function in chosen])
