"""Which values jit surely cannot trace: they are neither arrays, numbers nor pytrees of those."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.library.transforms import PYTREE_PARTIAL
from flake8_jax.limits import MAX_PARTS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call
from flake8_jax.model.values import (
    Container,
    Function,
    Instance,
    Method,
    Partial,
    Transformed,
    Value,
    is_text,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind

# A class with one of these is, or is meant to be, a pytree or an array.
_PROTOCOLS = words("""
    tree_flatten tree_flatten_with_keys tree_unflatten __jax_array__ __array__ __init_subclass__
    __new__ __getattr__ aval
""")


def untraceable_leaf(facts: Facts, argument: JitArgument) -> Value | None:
    for leaf in _leaves(facts, argument.value):
        if is_text(leaf) or _is_function(leaf) or _is_plain_object(facts, leaf):
            return None if leaf is not argument.value and _may_be_edited(argument) else leaf
    return None


def _leaves(facts: Facts, value: Value) -> Iterator[Value]:
    pending = [value]
    for each in pending:
        yield each
        if type(each) is Instance and each.cls.traits.traced_fields and _is_plain_record(each.cls):
            fields = facts.program.instances.fields(each.cls)
            attributes = hashing.children_of(facts.program, each)
            is_exact = not each.object.is_generic
            pending += [v for k, v in attributes if is_exact and not fields[str(k)].is_static]
        elif type(each) is Container:
            pending += [item for _, item in hashing.children_of(facts.program, each)]
        elif type(each) is Partial and each.maker == PYTREE_PARTIAL:
            pending += [bound.value for bound in (*each.positional, *dict(each.keywords).values())]
        del pending[MAX_PARTS:]


def _is_plain_record(cls: Class) -> bool:
    """Whether its fields are its leaves, as they were given."""
    is_custom = cls.is_registered or any(map(cls.defines, (*_PROTOCOLS, "__post_init__")))
    return cls.is_fully_known and not is_custom


def _is_function(value: Value) -> bool:
    """Equinox's partials, transforms and methods are pytrees, but hold a function as a leaf."""
    if type(value) is Partial:
        return value.maker == "functools.partial"
    if type(value) is Transformed:
        return not value.transform.keeps_methods
    if type(value) is Method:
        return _is_plain_class(value.receiver.cls) if type(value.receiver) is Instance else False
    return type(value) is Function


def _is_plain_class(cls: Class) -> bool:
    is_special = any(each.is_pytree for each in cls.lineage) or any(map(cls.defines, _PROTOCOLS))
    return cls.is_fully_known and not is_special and not cls.inherits("enum.IntEnum")


def _is_plain_object(facts: Facts, value: Value) -> bool:
    if type(value) is not Instance or not _is_plain_class(value.cls):
        return False
    # The `self` of a method that nothing calls may be a subclass's instance.
    return not value.object.is_generic and not _may_be_registered(facts, value.cls)


def _may_be_registered(facts: Facts, cls: Class) -> bool:
    """Statements of other modules are not run, and a helper may register what it is given."""
    for module in {facts.module, *(frame.unit.module for frame in facts.frames)}:
        for unit in module.all_units() if "register" in module.text else ():
            is_about_it = not unit.words.isdisjoint((cls.name, "type", "cls", "__class__"))
            if is_about_it and unit.kind is not Kind.IMPORT and "register" in unit.text:
                return True
    return cls in facts[_classes_handed_on]


def _classes_handed_on(facts: Facts) -> set[Class]:
    calls = [call for frame in facts.frames for call in frame.calls.values()]
    given = [v for c in calls if not c.name.startswith("builtins.") for v in c.arguments.values()]
    parts = [p for v in given for p in ((v.items or ()) if type(v) is Container else (v,))]
    return {each for each in parts if type(each) is Class}


def _may_be_edited(argument: JitArgument) -> bool:
    """Whether a list or dict was first given to other code, which may have taken the leaf out."""
    node, use = argument.site.node, argument.call
    if type(argument.value) is not Container or isinstance(node, cst.Dict | cst.List | cst.Tuple):
        return False
    name = syntax.dotted(node)
    if name is None:
        return type(node) is not cst.Call
    is_local = name in use.frame.variables or use.frame.function is None
    calls = [step for step in use.frame.steps[: use.index] if type(step) is Call]
    written = [each.site.node for call in calls for each in call.arguments.all() if each.site]
    return not is_local or name in map(syntax.dotted, written)
