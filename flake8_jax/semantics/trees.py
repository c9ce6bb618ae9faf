"""Functions of whole pytrees, and copies of records."""

from collections.abc import Mapping
from dataclasses import replace

from flake8_jax.library import arrays
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import element_of, widen
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Container,
    External,
    Instance,
    Library,
    Tree,
    Value,
    is_active,
    is_jax,
    level_of,
    parts_of,
)
from flake8_jax.semantics import operators, tracers
from flake8_jax.semantics.registry import handles


@handles(arrays.PYTREE_PRESERVING)
def _preserving(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    tree = widen(arguments.value(0))
    if callee.name == "jax.lax.stop_gradient":
        return tracers.without_gradient(tree)
    return _untyped(tree) if callee.name.startswith(("optax", "equinox", "jax.lax.p")) else tree


@handles(arrays.COLLECTIVES, "jax.device_put")
def _moving(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    tree = arguments.value(0)
    return tracers.traced(tree, operators.computed([tree], context).level)


@handles("jax.device_get")
def _device_get(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return Array(library=Library.NUMPY) if type(arguments.value(0)) is Array else UNKNOWN


@handles("jax.tree.leaves")
def _leaves(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return Container("list", element=_leaf(arguments.value(0)), depth=context.depth)


@handles("jax.tree.map")
def _map(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    leaves = [_leaf(each.value) for each in arguments.positional[1:]]
    has_own_leaves = "is_leaf" in arguments.keywords
    own = given(*[UNKNOWN] * len(leaves) if has_own_leaves else leaves)
    own.is_open = arguments.is_open
    result = evaluator.call(call, arguments.value(0, "f"), own, context, Role.LOOP_BODY)
    if not is_jax(result):
        return UNKNOWN
    whole = Tree(level_of(result), is_active(result))
    if type(result) is not Array or has_own_leaves:
        return whole
    return _with_leaves(arguments.value(1), result, whole)


def _leaf(tree: Value) -> Value:
    if type(tree) is Container:
        return _leaf(element_of(tree)) if all(map(is_jax, parts_of(tree))) else UNKNOWN
    if type(tree) is Tree or (
        type(tree) is Instance and tree.level and tree.cls.traits.traced_fields
    ):
        return Array(level_of(tree), active=tree.active)
    return tree if type(tree) is Array else UNKNOWN


def _with_leaves(tree: Value, leaf: Array, unknown: Tree) -> Value:
    if type(tree) is Container and tree.kind in ("tuple", "list", "dict"):
        if tree.items is None:
            return Container(tree.kind, element=_with_leaves(tree.element, leaf, unknown))
        items = tuple([_with_leaves(item, leaf, unknown) for item in tree.items])
        return Container(tree.kind, items, keys=tree.keys)
    if type(tree) is Instance and tree.cls.traits.traced_fields:
        return Instance(tree.cls.generic, None, leaf.level, leaf.active)
    return leaf if type(tree) is Array else NONE if tree == NONE else unknown


def _untyped(tree: Value) -> Value:
    if type(tree) is Container:
        items = tree.items and tuple(map(_untyped, tree.items))
        return replace(tree, items=items, element=_untyped(tree.element))
    return Array(tree.level, tree.library, active=tree.active) if type(tree) is Array else tree


@handles("copy.copy", "copy.deepcopy", "dataclasses.replace")
def _copy(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return replaced(evaluator, call, arguments.value(0), arguments, context)


def replaced(
    evaluator: Evaluator, call: Call, original: Value, arguments: Arguments, context: Context
) -> Value:
    """A copy of a record, with the fields that the keywords give."""
    changes = {name: each.value for name, each in arguments.keywords.items()}
    if arguments.is_open and type(original) is Instance:
        original = replace(original, object=original.cls.generic)
    return with_fields(evaluator, call, original, changes, context)


def with_fields(
    evaluator: Evaluator,
    call: Call,
    original: Value,
    changes: Mapping[str, Value],
    context: Context,
) -> Value:
    if type(original) is Container:
        return replace(original, depth=context.depth)
    if type(original) is External and original.fields:
        return replace(original, fields=tuple({**dict(original.fields), **changes}.items()))
    if type(original) is not Instance:
        return original if type(original) in (Array, Tree) else UNKNOWN
    made = evaluator.copy_of(original, changes, context.depth)
    return Instance(made, call.birth, original.level, original.active, original.filtered)
