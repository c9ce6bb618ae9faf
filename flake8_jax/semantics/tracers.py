"""What a value turns into on its way into and out of a trace."""

from collections.abc import Callable
from dataclasses import replace

from flake8_jax.library.names import is_jax
from flake8_jax.library.objects import RECORDS, SEQUENTIALS, STATIC_FIELDS, STRUCTURES
from flake8_jax.library.transforms import PYTREE_PARTIAL
from flake8_jax.model.frames import Context
from flake8_jax.model.lattice import join_all, shown_length
from flake8_jax.model.values import (
    MAYBE_TRACED,
    NO_AXES,
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Const,
    Container,
    Either,
    External,
    Instance,
    Level,
    Library,
    Member,
    Partial,
    Scalar,
    Shape,
    Tree,
    Value,
    is_active,
    is_ref,
    is_unknown,
    made_of,
)
from flake8_jax.semantics import dtypes, shapes

Reshape = Callable[[Shape], Shape]
_SEQUENTIALS = {f"{name}()" for name in SEQUENTIALS}
_PYTREES = ("tuple", "list", "dict", "sequence")


def traced(
    value: Value,
    level: Level,
    *,
    only_arrays: bool = False,
    active: bool = False,
    reshape: Reshape = shapes.forgotten,
) -> Value:
    """Each leaf becomes an array of the given level, whose shape passes through `reshape`."""

    def inner(part: Value) -> Value:
        return traced(part, level, only_arrays=only_arrays, active=active, reshape=reshape)

    if type(value) is Array:
        is_active = (active and value.dtype.kind in (None, "float")) or value.active
        return Array(level, Library.JAX, value.dtype, reshape(value.shape), is_active)
    if type(value) is Tree:
        return Tree(level, active or value.active, value.has_leaves)
    if type(value) is Container and value.kind in _PYTREES:
        if value.items is None:
            return Container(value.kind, element=inner(value.element), length=shown_length(value))
        return Container(value.kind, tuple(map(inner, value.items)), keys=value.keys)
    if type(value) is Instance:
        if value.cls.traits.static:
            return value
        # An object that gets through must be a pytree, however it was registered.
        is_copied = value.cls.is_pytree or not only_arrays
        filtered = only_arrays and (value.filtered or value.level is None)
        copy = Instance(value.object, None, level, active or value.active, filtered)
        return copy if is_copied else value
    if type(value) is Either:
        return join_all([inner(each) for each in value.options])
    if type(value) is Partial and value.maker == PYTREE_PARTIAL:
        positional = tuple([Argument(inner(a.value), a.site) for a in value.positional])
        keywords = tuple([(k, Argument(inner(a.value), a.site)) for k, a in value.keywords])
        return replace(value, positional=positional, keywords=keywords, birth=None)
    if type(value) is External and value.name in STRUCTURES:
        return value
    if type(value) is External and value.name in RECORDS:
        fields = [(k, v if k in STATIC_FIELDS else inner(v)) for k, v in value.fields]
        return External(value.name, fields=tuple(fields))
    if only_arrays and is_unknown(value):
        return MAYBE_TRACED if level is Level.ABSTRACT else UNKNOWN
    if only_arrays or value == NONE:
        return value
    if isinstance(value, Const | Scalar):
        if value.kind is str:
            return UNKNOWN
        return Array(level, Library.JAX, dtypes.of(value), reshape(NO_AXES), active)
    if type(value) is External:
        if is_ref(value) or value.name in _SEQUENTIALS:
            return replace(value, birth=None)
        # A constant of another library may be registered as static.
        is_result = value.name.endswith("()") and not is_jax(value.name)
        return Tree(level, active) if is_result else made_of(Tree(level))
    return Tree(level, active) if is_unknown(value) or type(value) is Member else value


def returned(value: Value, level: Level, *, reshape: Reshape = shapes.forgotten) -> Value:
    """What the caller of a transformed function receives."""
    is_opaque = type(value) is External and value.name not in (*RECORDS, *STRUCTURES)
    return Tree(level) if is_opaque else traced(value, level, reshape=reshape)


def rebuilt(value: Value) -> Value:
    """A transform flattens its arguments, so the function gets containers of its own."""
    if type(value) is not Container or value.kind not in _PYTREES:
        return value
    items = value.items and tuple(map(rebuilt, value.items))
    return replace(value, items=items, element=rebuilt(value.element), depth=None)


def with_parameters(context: Context, parameters: Value) -> Context:
    """The context of a module that is applied to these."""
    if context.tracing is None:
        return context
    return context._replace(tracing=context.tracing._replace(trains=is_active(parameters)))


def cut_gradient(made: Array | Tree) -> None:
    """Completes a new value that has no derivative. Without jit, grad leaves that concrete."""
    made.active = False
    if made.level is Level.DIFFERENTIATED:
        made.level = Level.CONCRETE


def without_gradient(value: Value) -> Value:
    if type(value) is Container:
        items = value.items and tuple(map(without_gradient, value.items))
        return replace(value, items=items, element=without_gradient(value.element))
    if type(value) is Instance and value.level is not None:
        level = Level.CONCRETE if value.level is Level.DIFFERENTIATED else value.level
        return replace(value, level=level, active=False)
    if type(value) is Array or type(value) is Tree:
        cut_gradient(copy := replace(value))
        return copy
    return value


def without_tangent_unless_active(value: Value) -> Value:
    """What a jitted function returns under grad alone: an array with no gradient is concrete."""
    if type(value) is Container and value.items:
        return replace(value, items=tuple(map(without_tangent_unless_active, value.items)))
    return without_gradient(value) if type(value) is Array and not value.active else value
