"""Calling a method of an array, a container, a record, a jitted function or a linen module."""

from dataclasses import replace

from flake8_jax.library import arrays, objects
from flake8_jax.library.transforms import LINEN_ENTRIES, LOWERED
from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import element_of, join, widen
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    ANY_SHAPE,
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Callable,
    Container,
    DType,
    Either,
    External,
    Function,
    Instance,
    Library,
    Member,
    Scalar,
    Transformed,
    Tree,
    Value,
    integer,
    is_indexer,
)
from flake8_jax.semantics import array_calls, dtypes, flax, operators, shapes, trees

_DICT_VIEWS = {"keys": "dict_keys", "values": "dict_values", "items": "dict_items"}
REPLACING = ("replace", "_replace")


def of_library(cls: Class, name: str) -> bool:
    """Whether a class gets a method with a known meaning from a library."""
    if name in REPLACING:
        return cls.has_fields
    if name in ("create", "apply_gradients"):
        return cls.inherits(objects.TRAIN_STATE)
    return name in LINEN_ENTRIES and cls.inherits(objects.LINEN_MODULE)


def invoke(
    evaluator: Evaluator, call: Call, method: Member, arguments: Arguments, context: Context
) -> Value:
    owner, name = method.owner, method.name
    if name in REPLACING and isinstance(owner, Instance | Tree):
        return trees.replaced(evaluator, call, owner, arguments, context)
    if type(owner) is Array or type(owner) is Tree:
        return _of_array(call, owner, name, arguments, context)
    if type(owner) is Member and is_indexer(owner):
        result = operators.computed(
            [owner.owner, *arguments.values()], context, dtypes.of(owner.owner)._replace(weak=None)
        )
        result.shape = shapes.shape_of(owner.owner) if name != "get" else ANY_SHAPE
        return result
    if type(owner) is Container:
        return _of_container(call, owner, name, arguments)
    if type(owner) is Class:
        return flax.create_state(evaluator, call, owner, arguments, context)
    if type(owner) is Instance and name == "apply_gradients":
        return flax.next_state(evaluator, call, owner, arguments, context)
    if type(owner) is Instance:
        return flax.run_linen(evaluator, call, owner, name, arguments, context)
    if type(owner) is Function and arguments.positional:
        # defjvp or defvjp, whose last function runs in the differentiated program.
        rule = arguments.positional[-1].value
        evaluator.derivative_rules.setdefault(owner.node, []).append(rule)
        return rule if name == "defjvp" else NONE
    if type(owner) is Transformed and name in ("lower", "trace"):
        evaluator.call(call, owner, arguments, context)
        call.is_ahead_of_time = True
        return External(LOWERED if name == "lower" else "jax.stages.Traced()")
    call.lost_sight = LostSight.UNKNOWN_CALLEE
    return UNKNOWN


def _of_array(
    call: Call, owner: Array | Tree, name: str, arguments: Arguments, context: Context
) -> Value:
    if name == "block_until_ready":
        return owner
    if name == "item":
        return Scalar()
    if name not in arrays.ARRAY_METHODS:
        return Container("list") if name == "tolist" and type(owner) is Tree else UNKNOWN
    if type(owner) is Tree and name in arrays.SHARED_METHODS:
        return owner
    if type(owner) is Array and owner.library is Library.NUMPY:
        is_number = name in arrays.REDUCTIONS or name.startswith("arg") or name in arrays.PRODUCTS
        return UNKNOWN if is_number else Array(library=Library.NUMPY)
    result = array_calls.of_function(name, arguments.after(Argument(owner)), context)
    if type(owner) is Array and owner.library is Library.DECLARED:
        return Array(library=Library.DECLARED, dtype=DType(result.dtype.kind))
    return result


def _of_container(call: Call, owner: Container, name: str, arguments: Arguments) -> Value:
    if name == "copy":
        return replace(owner, depth=call.context.depth)
    if name in _DICT_VIEWS and owner.kind == "dict":
        value = widen(element_of(owner))
        element = {"values": value, "items": Container("tuple", (UNKNOWN, value))}.get(name)
        return Container(_DICT_VIEWS[name], element=element or UNKNOWN, birth=call.birth)
    if name == "get" and owner.kind == "dict":
        entry = operators.subscript(owner, [arguments.value(0)], call.context)
        if isinstance(entry, Callable | Either | Class):
            return join(entry, arguments.value(1)) if arguments.get(1) else entry
        return entry if integer(entry) else UNKNOWN
    is_silent = name in objects.CONTAINER_MUTATORS and name not in ("pop", "setdefault")
    return NONE if is_silent else UNKNOWN
