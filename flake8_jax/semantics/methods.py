"""Calling a method of an array, a container, a jitted function or a linen module."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import libcst as cst

from flake8_jax.evaluation import attributes, calls
from flake8_jax.library import arrays, objects
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import element_of, widen
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Const,
    Container,
    External,
    Function,
    Instance,
    Library,
    Member,
    Transformed,
    Tree,
    Value,
    is_indexer,
)
from flake8_jax.semantics import builtin_calls, operators

if TYPE_CHECKING:
    from flake8_jax.evaluation.program import Program

_LINEN_OPTIONS = ("rngs", "method", "mutable", "capture_intermediates")
_DICT_VIEWS = {"keys": "dict_keys", "values": "dict_values", "items": "dict_items"}


def invoke(
    program: Program, call: Call, method: Member, arguments: Arguments, context: Context
) -> Value:
    owner = method.owner
    if type(owner) is Array or type(owner) is Tree:
        return _of_array(call, owner, method.name, arguments, context)
    if type(owner) is Member and is_indexer(owner):
        return operators.computed([owner.owner, *arguments.values()], context)
    if type(owner) is Container:
        return _of_container(call, owner, method.name)
    if type(owner) is Instance:
        return _linen_entry(program, call, owner, arguments, context)
    if type(owner) is Transformed and method.name in ("lower", "trace"):
        calls.invoke(program, call, owner, arguments, context)
        call.is_ahead_of_time = True
        return UNKNOWN
    call.is_opaque = True
    return UNKNOWN


def _of_array(
    call: Call, owner: Array | Tree, name: str, arguments: Arguments, context: Context
) -> Value:
    if name == "block_until_ready":
        return owner
    if name == "item":
        return builtin_calls.converted(call, None, UNKNOWN)
    if name not in arrays.ARRAY_METHODS:
        return Container("list") if name == "tolist" and type(owner) is Tree else UNKNOWN
    if type(owner) is Tree and name in arrays.SHARED_METHODS:
        return owner
    if type(owner) is Array and owner.library is Library.NUMPY:
        return (
            UNKNOWN
            if name in arrays.REDUCTIONS or name.startswith("arg")
            else Array(library=Library.NUMPY)
        )
    result = operators.unary(cst.Plus, owner, context)
    if type(result) is Array:
        keeps_dtype = name in ("reshape", "ravel", "flatten", "squeeze", "copy", "transpose")
        dtype = "bool" if arguments.value(0) == External("builtins.bool") else None
        return replace(result, dtype=result.dtype if keeps_dtype else dtype)
    return result


def _of_container(call: Call, owner: Container, name: str) -> Value:
    if name == "copy":
        return replace(owner, depth=call.context.depth)
    if name in _DICT_VIEWS and owner.kind == "dict":
        value = widen(element_of(owner))
        element = {"values": value, "items": Container("tuple", (UNKNOWN, value))}.get(name)
        birth = calls.birth_at(call)
        return Container(_DICT_VIEWS[name], element=element or UNKNOWN, birth=birth)
    return (
        NONE
        if name in objects.CONTAINER_MUTATORS and name not in ("pop", "setdefault")
        else UNKNOWN
    )


def _linen_entry(
    program: Program, call: Call, module: Instance, arguments: Arguments, context: Context
) -> Value:
    """`module.apply(variables, ...)` and `module.init(key, ...)` run a method of the module."""
    chosen = arguments.keywords.get("method", Argument(Const("__call__"))).value
    keywords = {k: v for k, v in arguments.keywords.items() if k not in _LINEN_OPTIONS}
    rest = Arguments(arguments.positional[1:], keywords, arguments.is_open)
    if type(chosen) is Const:
        chosen = attributes.lookup(program, module, str(chosen.value))
    elif type(chosen) is Function:
        rest = rest.after(Argument(module))
    result = calls.invoke(program, call, chosen, rest, context)
    is_plain_apply = (
        getattr(call.callee, "name", "") == "apply" and "mutable" not in arguments.keywords
    )
    return result if is_plain_apply else UNKNOWN
