"""What a jitted method takes from self, so that a free function can be given it instead.

The conditions:
1. The method is under a plain jit, and nothing uses it as a jit object, as `.lower` does.
2. It mentions self only to read a few attributes: it calls no other method and stores nothing.
3. Each of those can be traced, or is a hashable setting. An object would only hide static self.
4. Reading it before the call cannot fail: it is always set, or the method always reads it.
5. A parameter's default, which jit did not see before, works when it is traced or hashed.
"""

from itertools import pairwise
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions
from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.preconditions.attribute_roles import (
    AttributeRole,
    always_set,
    held_by,
    role_of,
)
from flake8_jax.fixes.preconditions.tracer_uses import demands
from flake8_jax.library import arrays
from flake8_jax.library.state import JIT_METHODS, STATIC_OPTIONS
from flake8_jax.limits import MAX_METHOD_INPUTS
from flake8_jax.model.frames import Frame, stores_in
from flake8_jax.model.signatures import declared_signature, given, static_keys
from flake8_jax.model.values import UNKNOWN, Instance, Method
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jitted_methods import JittedMethod, JittedMethods
from flake8_jax.source import scopes, syntax
from flake8_jax.source.syntax import named_parameters

_OF_ARRAYS = arrays.ARRAY_ATTRIBUTES | arrays.STATIC_ATTRIBUTES | {"at"}


class Input(NamedTuple):
    name: str  # of the attribute or key that is read last
    spelling: str
    reads: list[cst.CSTNode]
    is_static: bool


class Inputs(NamedTuple):
    attributes: list[Input]
    static: list[str]  # the method's own static parameters


def _used_as_jits(facts: Facts) -> set[str]:
    receivers = (call.receiver for call in facts.calls if call.method_name in JIT_METHODS)
    return {each.attr.value for each in receivers if type(each) is cst.Attribute}


def inputs_of(facts: Facts, method: JittedMethod) -> Inputs:
    """Raises NoFixError if a condition is not shown to hold."""
    if not method.is_plain_jit:
        raise NoFixError(f"`{method.name}` is not under `jax.jit` alone, with plain options")
    if method.name in facts[_used_as_jits]:
        raise NoFixError(f"other code needs `{method.name}` itself to be a jitted function")
    if syntax.needs_its_class(method.node.body) or method.node.asynchronous:
        raise NoFixError(f"the names in `{method.name}` would mean other things outside its class")
    frames = facts.program.traced_by(method.jit)
    groups: dict[str, list[cst.CSTNode]] = {}
    for this in scopes.mentions(method.node.body, declared_signature(method.node).positional[0]):
        read = _read_at(method, _evaluating(frames, this), this)
        groups.setdefault(_spelling(read), []).append(read)
    if len(groups) > MAX_METHOD_INPUTS:
        raise NoFixError(f"`{method.name}` reads too many attributes to pass them one by one")
    if groups and method.node.params.star_kwarg:
        raise NoFixError(f"a keyword given to `{method.name}` could clash with a new parameter")
    attributes = [_input(facts, method, frames, label, reads) for label, reads in groups.items()]
    static = _static_parameters(method)
    for parameter in named_parameters(method.node):
        default, name = parameter.default, parameter.name.value
        if name in static and isinstance(default, cst.List | cst.Dict | cst.Set | cst.Call):
            raise NoFixError(f"the default of `{name}` would have to be hashed")
        if default and name not in static and syntax.dotted(default) != "None":
            runs = [each for each in frames if each.function and each.function.node is method.node]
            parameters = [graph_of(run).parameters[name] for run in runs]
            used = demands(parameters, is_numeric=type(default) is cst.Float)
            if not isinstance(default, cst.Float | cst.Integer) or not used.takes_a_tracer:
                raise NoFixError(f"the default of `{name}` would be traced")
    return Inputs(attributes, static)


def _evaluating(frames: list[Frame], expression: cst.CSTNode) -> list[Frame]:
    """None of them, if it lies in code that was not followed."""
    return [frame for frame in frames if expression in frame.values]


def _read_at(method: JittedMethod, frames: list[Frame], this: cst.Name) -> cst.CSTNode:
    """The longest chain of plain attributes and keys, as in `self.config["rate"]`."""
    node: cst.CSTNode = this
    ancestors = method.frame.site(this).ancestors()
    if not frames or any(type(frame.value(this)) is not Instance for frame in frames):
        raise NoFixError(f"`{method.name}` uses self in code that cannot be followed")
    if any(type(each) is cst.FormattedString for each in ancestors):
        raise NoFixError(f"`{method.name}` puts self in a string")
    for parent, above in pairwise(ancestors):
        if type(parent) is cst.Attribute:
            is_called = type(above) is cst.Call and above.func is parent
            if node is this and type(frames[0].value(parent)) is Method:
                raise NoFixError(f"`{method.name}` calls `{this.value}.{parent.attr.value}`")
            if node is not this and (is_called or parent.attr.value in _OF_ARRAYS):
                break
        elif type(parent) is not cst.Subscript or not _has_literal_key(parent):
            break
        node = parent
    if node is this:
        raise NoFixError(f"`{method.name}` hands on the whole of self")
    if any(each in frame.calls for frame in frames for each in syntax.walk(node)):
        raise NoFixError(f"`{method.frame.site(node).brief}` is computed each time it is read")
    stores = [s.node for f in frames for s in stores_in(f.steps)]
    if any(
        isinstance(s, cst.Attribute | cst.Subscript) and syntax.root_of(s) is this for s in stores
    ):
        raise NoFixError(f"`{method.name}` stores to self")
    return node


def _spelling(read: cst.CSTNode) -> str:
    """Without the parentheses and comments that it may be written with."""
    if type(read) is cst.Attribute:
        return f"{_spelling(read.value)}.{read.attr.value}"
    if type(read) is cst.Subscript:
        key = cst.ensure_type(syntax.sole_index(read), cst.SimpleString).value
        key = key if '"' in key else key.replace("'", '"')
        return f"{_spelling(read.value)}[{key}]"
    return cst.ensure_type(read, cst.Name).value


def _has_literal_key(node: cst.Subscript) -> bool:
    return type(syntax.sole_index(node)) is cst.SimpleString


def _input(
    facts: Facts, method: JittedMethod, frames: list[Frame], label: str, reads: list[cst.CSTNode]
) -> Input:
    first = reads[0]
    chain = [first]
    while type(inner := getattr(chain[-1], "value", None)) is not cst.Name and inner:
        chain.append(inner)
    attribute = cst.ensure_type(chain[-1], cst.Attribute).attr.value
    values, changes = held_by(facts, method.cls, attribute)
    evaluated = [(frame, read) for read in reads for frame in _evaluating(frames, read)]
    if len(chain) > 1:
        values = [frame.value(read) for frame, read in evaluated]
    is_sure = len(chain) == 1 and _is_always_set(facts, method, attribute)
    if not is_sure and not any(_is_always_read(method, *each) for each in evaluated):
        raise NoFixError(f"`{label}` may not exist when `{method.name}` does not need it")
    nodes = [node for frame, read in evaluated if (node := node_of(frame, read))]
    role = role_of(label, values, nodes, changes=changes)
    key = syntax.sole_index(first) if type(first) is cst.Subscript else None
    name = first.attr.value if type(first) is cst.Attribute else attribute
    name = key.value[1:-1] if type(key) is cst.SimpleString else name
    return Input(name, label, reads, role is not AttributeRole.TRACED)


def _is_always_set(facts: Facts, method: JittedMethod, name: str) -> bool:
    cls = method.cls
    if cls.lookup(name) is not None or name in facts.program.instances.fields(cls):
        return True
    return all(name in always_set(facts, each) for each in facts[JittedMethods].family(cls))


def _is_always_read(method: JittedMethod, frame: Frame, read: cst.CSTNode) -> bool:
    is_own = frame.function is not None and frame.function.node is method.node
    steps = [each.step for each in graph_of(frame).mentions if each.syntax is read]
    return is_own and not frame.is_pruned and any(map(conditions.always_runs, steps))


def _static_parameters(method: JittedMethod) -> list[str]:
    signature = declared_signature(method.node)
    if all(method.jit.option(name) for name in STATIC_OPTIONS):
        raise NoFixError(f"`{method.name}` marks arguments as static both by number and by name")
    keys = static_keys(method.jit, given(*[UNKNOWN] * len(signature.positional))) or set()
    names = {signature.name_of(key) for key in keys} - {signature.positional[0]}
    if not names.issubset(signature.keywords):
        raise NoFixError(f"a static argument of `{method.name}` has no name")
    return [name for name in signature.keywords if name in names]
