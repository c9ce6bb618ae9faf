"""Functions of whole pytrees, and copies of records."""

from collections.abc import Mapping
from dataclasses import replace

from flake8_jax.library import arrays
from flake8_jax.library.objects import NAMED_TUPLE, RECORDS, STRUCTURES, TREE_DEFINITION
from flake8_jax.model.classes import Class, Object
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import element_of, join_all, widen
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Array,
    Callable,
    Const,
    Container,
    Either,
    External,
    Instance,
    Library,
    Tree,
    Value,
    is_active,
    is_jax,
    is_plain,
    is_ref,
    level_of,
    made_of,
    parts_of,
)
from flake8_jax.semantics import functional, operators, tracers
from flake8_jax.semantics.registry import handles

_STRUCTURAL = Callable | External | Class | Instance | Either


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


@handles("jax.tree.leaves", "jax.tree.structure", "jax.tree.flatten")
def _flatten(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    tree = arguments.value(0, "tree")
    leaves = Container("list", element=_leaf(tree, arguments), depth=context.depth)
    structure = External(TREE_DEFINITION, (tree,))
    parts = {"jax.tree.leaves": leaves, "jax.tree.structure": structure}
    return parts.get(callee.name) or Container("tuple", (leaves, structure))


@handles("jax.tree.unflatten", f"{TREE_DEFINITION}.unflatten")
def _unflatten(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    is_method = callee.name.startswith(TREE_DEFINITION)
    structure = External(TREE_DEFINITION, callee.arguments) if is_method else arguments.value(0)
    leaves = arguments.value(0 if is_method else 1, "leaves")
    tree = described_by(structure)
    if isinstance(tree, Instance | Either):
        return refilled(alike(evaluator, tree), Tree(level_of(leaves), is_active(leaves)))
    return made_of(leaves)


@handles("jax.tree.map", "jax.tree.map_with_path")
def _map(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    tree = arguments.value(1, "tree")
    trees = [each.value for each in arguments.positional[1:]]
    leaves = [_leaf(each, arguments) for each in trees]
    if context.staged and not all(map(is_plain, trees)):
        leaves = [MAYBE_TRACED if leaf is UNKNOWN else leaf for leaf in leaves]
    own = given(*[UNKNOWN] * callee.name.endswith("with_path"), *leaves)
    own.is_open = arguments.is_open
    result = evaluator.call(call, arguments.value(0, "f"), own, context, Role.LOOP_BODY)
    if is_ref(result):
        return result
    whole = Tree(level_of(result), is_active(result)) if is_jax(result) else made_of(result)
    leaf = result if type(result) is Array and "is_leaf" not in arguments.keywords else None
    return _with_leaves(evaluator, tree, leaf, whole)


@handles("jax.tree.reduce")
def _reduce(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    leaf = _leaf(arguments.value(1, "tree"), arguments)
    return functional.reduced(evaluator, call, arguments, leaf, context)


def _leaf(tree: Value, arguments: Arguments) -> Value:
    """What stands for every leaf. With `is_leaf`, one may be a whole subtree."""
    if is_ref(tree):
        return tree
    if "is_leaf" in arguments.keywords:
        return made_of(tree)
    if type(tree) is Container and all(map(is_jax, parts_of(tree))):
        return _leaf(element_of(tree), arguments)
    if type(tree) is Tree or (
        type(tree) is Instance and tree.level and tree.cls.traits.traced_fields
    ):
        return Array(level_of(tree), active=tree.active)
    return tree if type(tree) is Array else made_of(tree)


def _with_leaves(evaluator: Evaluator, tree: Value, leaf: Array | None, whole: Value) -> Value:
    """A map keeps the structure and the classes of its tree. `whole` stands for any part."""
    if type(tree) is External and (tree.name in RECORDS or tree.name in STRUCTURES):
        return tracers.traced(tree, level_of(whole))
    if type(tree) is Either:
        return join_all([_with_leaves(evaluator, each, leaf, whole) for each in tree.options])
    if type(tree) is Instance and tree.cls.is_pytree:
        if leaf and tree.cls.traits.traced_fields:
            return Instance(_without_leaves(evaluator, tree), None, leaf.level, leaf.active)
        return refilled(alike(evaluator, tree), Tree(level_of(whole), is_active(whole)))
    if leaf is None:
        return whole
    if type(tree) is Container and tree.kind in ("tuple", "list", "dict"):
        if tree.items is None:
            return Container(tree.kind, element=_with_leaves(evaluator, tree.element, leaf, whole))
        items = tuple([_with_leaves(evaluator, item, leaf, whole) for item in tree.items])
        return Container(tree.kind, items, keys=tree.keys)
    return leaf if type(tree) is Array else NONE if tree == NONE else whole


def described_by(structure: Value) -> Value | None:
    """The tree that a tree definition, a graph or a static half was taken from."""
    if type(structure) is External and structure.name in STRUCTURES and structure.arguments:
        return structure.arguments[0]
    return None


def alike(evaluator: Evaluator, tree: Value) -> Value:
    """A tree of the same class, with the same functions and layers, and other leaves."""
    if type(tree) is Either:
        return join_all([alike(evaluator, each) for each in tree.options])
    if type(tree) is Instance and tree.cls.is_pytree:
        return replace(tree, object=_without_leaves(evaluator, tree), birth=None)
    return tree if type(tree) is Tree else made_of(tree)


def _without_leaves(evaluator: Evaluator, tree: Instance) -> Object:
    def forgotten(value: Value) -> Value:
        if type(value) is Container and value.kind in ("tuple", "list", "dict"):
            items = value.items and tuple(map(forgotten, value.items))
            return replace(value, items=items, element=forgotten(value.element))
        if type(value) is Instance and value.cls.traits.traced_fields:
            return Instance(value.cls.generic)
        return value if isinstance(value, _STRUCTURAL) else UNKNOWN

    known = evaluator.attributes_of(tree.object)
    changes = {name: forgotten(value) for name, value in known.items()}
    return evaluator.copy_of(tree, changes, tree.object.depth)


def refilled(tree: Value, leaves: Tree) -> Value:
    """A module whose arrays are replaced by these."""
    if type(tree) is Either:
        return join_all([refilled(each, leaves) for each in tree.options])
    if type(tree) is Instance:
        return Instance(tree.object, None, leaves.level or None, leaves.active, filtered=True)
    return tree if type(tree) is External else made_of(leaves)


def _untyped(tree: Value) -> Value:
    if type(tree) is Container:
        items = tree.items and tuple(map(_untyped, tree.items))
        return replace(tree, items=items, element=_untyped(tree.element))
    return Array(tree.level, tree.library, active=tree.active) if type(tree) is Array else tree


@handles("collections.namedtuple()")
def _named_tuple(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    spec = callee.arguments[1] if len(callee.arguments) > 1 else UNKNOWN
    listed = parts_of(spec) if type(spec) is Container else (spec,)
    text = " ".join([str(each.value) for each in listed if type(each) is Const])
    fields = dict(zip(text.replace(",", " ").split(), arguments.positional, strict=False))
    known = [(name, each.value) for name, each in (fields | arguments.keywords).items()]
    return External(NAMED_TUPLE, tuple(arguments.values()), call.birth, tuple(known))


@handles("copy.copy", "copy.deepcopy", "dataclasses.replace", "attr.evolve")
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
    if type(original) is Either:
        copies = [with_fields(evaluator, call, o, changes, context) for o in original.options]
        return join_all(copies)
    if type(original) is not Instance:
        return original if type(original) in (Array, Tree) else made_of(original)
    made = evaluator.copy_of(original, changes, context.depth)
    return Instance(made, call.birth, original.level, original.active, original.filtered)
