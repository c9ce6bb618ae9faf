"""The one form in which making a static function once is safe.

A function is *closed* if it reads only its own variables, literals, other closed functions, and
functions of jax or `math`. Tracing it once then gives the program that tracing it again would.
This reads the text and not the evaluation, so that branches which were not taken count too.
"""

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import (
    External,
    Function,
    Instance,
    Transformed,
    Value,
    is_jax,
    unwrap,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit.arguments import JitArgument, static_arguments
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.syntax import named_parameters

_LIBRARIES = words("jax math")
_HOST_STATE = words("config load save savez")  # the parts of jax that do more than compute
_OF_ARRAYS = (
    arrays.STATIC_ATTRIBUTES
    | arrays.ARRAY_ATTRIBUTES
    | arrays.ARRAY_METHODS
    | arrays.UPDATE_METHODS
    | {"at"}
)
_ESCAPES = (cst.Global, cst.Nonlocal, cst.Import, cst.ImportFrom, cst.ClassDef)
_LITERAL_NAMES = words("True False None")


def is_safe_to_make_once(facts: Facts, static: JitArgument) -> bool:
    """Whether the argument is a closed lambda or `def`, and so is all that the call runs."""
    function, call = static.value, static.call
    if type(function) is not Function or function.closure is not call.frame:
        return False
    has_defaults = any(each.default for each in named_parameters(function.node))
    if has_defaults or not _is_only_passed(function, static):
        return False
    if call.is_opaque or call.arguments.is_open or not _is_a_plain_function(call.callee):
        return False
    # Compiling again also shows the function any change in its other arguments.
    others = [each for each in static_arguments(call) if each.site != static.site]
    if not all(is_jax(each.value) or is_literal(each.site.node) for each in others):
        return False
    traced = call.frames_reached()
    if any(each.is_opaque for frame in traced for each in frame.calls.values()):
        return False
    if any(type(value) is Instance for frame in traced for value in frame.parameters.values()):
        return False
    pending = [function, *(frame.function for frame in traced if frame.function)]
    return bool(traced) and _are_closed(facts, pending)


def is_literal(node: cst.CSTNode) -> bool:
    """Whether an expression is a number, a string, `None`, or a tuple of those."""
    if type(node) is cst.Tuple:
        return all(is_literal(each.value) for each in node.elements)
    if type(node) is cst.UnaryOperation:
        return is_literal(node.expression)
    is_named = syntax.dotted(node) in _LITERAL_NAMES
    return is_named or isinstance(node, cst.BaseNumber | cst.SimpleString)


def _is_a_plain_function(callee: Value) -> bool:
    """A partial or a method brings arguments that the call does not show."""
    while type(callee) is Transformed:
        callee = callee.function
    return type(callee) is Function


def _is_only_passed(function: Function, static: JitArgument) -> bool:
    """Whether no other code gets the function, and so could notice that there is now one."""
    written, frame = static.site.node, static.call.frame
    if written is function.node:
        return True
    holder = frame.site(function.node).parent
    if type(function.node) is cst.FunctionDef:
        names = [function.name] * (not function.node.decorators)
    else:
        names = [syntax.dotted(each) or "" for each in scopes.targets_of(holder or written)]
    if type(written) is not cst.Name or names != [written.value]:
        return False
    if not frame.function and len(scopes.units_with(frame.unit.module, written.value)) > 1:
        return False
    scope = frame.function.node.body if frame.function else static.site.ancestors()[-1]
    reads = scopes.reads(scope, written.value)
    return [each for each in reads if frame.site(each).parent is not function.node] == [written]


def _are_closed(facts: Facts, pending: list[Function]) -> bool:
    """Each function that one of them names is added to `pending`."""
    seen = set()
    for function in pending:
        if function.node in seen:
            continue
        seen.add(function.node)
        outer = {
            name: _fixed_meaning(facts, function.closure, name)
            for name in _outer_names(function.node)
        }
        if None in outer.values() or not _only_computes(function.node, outer):
            return False
        pending += [each for each in outer.values() if type(each) is Function]
    return True


def _outer_names(node: cst.FunctionDef | cst.Lambda) -> set[str]:
    """What its body and its decorators read. Annotations do not reach the program."""
    names = syntax.free_names(node.body) - syntax.bound_in(node)
    for decorator in getattr(node, "decorators", ()):
        names |= syntax.free_names(decorator)
    return names - _LITERAL_NAMES


def _fixed_meaning(facts: Facts, frame: Frame, name: str) -> Value | None:
    """The `def` or the import of jax or `math` that is the only binding of a name."""
    value = unwrap(facts.program.names.visible(frame, name))
    for scope in (each.function.node for each in frame.enclosing() if each.function):
        if scopes.is_local(scope, name):
            binders = scopes.binders(scope.body, name)
            is_shared = "nonlocal" in frame.unit.words or name in syntax.names_in(scope.params)
            is_defined = type(value) is Function and binders == [value.node]
            return value if is_defined and not is_shared else None
    module = frame.unit.module
    units = module.binders.get(name, [])
    if len(units) != 1 or units[0].binds.count(name) != 1 or name in module.global_names:
        return None
    if type(value) is Function:
        is_defined = value.name == name and units[0] is value.closure.unit
        return value if is_defined else None
    if type(value) is External and units[0].kind is Kind.IMPORT:
        parts = value.name.split(".")
        is_library = parts[0] in _LIBRARIES and _HOST_STATE.isdisjoint(parts)
        return value if is_library or value.name in ("functools", "functools.partial") else None
    return None


def _only_computes(node: cst.FunctionDef | cst.Lambda, outer: dict[str, Value | None]) -> bool:
    """Whether it keeps no state in a default, and reads attributes only of arrays and libraries."""
    for part in syntax.walk(node):
        if isinstance(part, _ESCAPES):
            return False
        if type(part) is cst.Param and part.default and not is_literal(part.default):
            return False
    for root in (node.body, *getattr(node, "decorators", ())):
        for part in syntax.walk(root):
            if type(part) is cst.Attribute and not _is_fixed_attribute(part, outer):
                return False
    return True


def _is_fixed_attribute(node: cst.Attribute, outer: dict[str, Value | None]) -> bool:
    owner = outer.get((syntax.dotted(node) or "").partition(".")[0])
    if type(owner) is not External:
        return owner is None and node.attr.value in _OF_ARRAYS
    if owner.name == "functools":
        return node.attr.value == "partial"
    return node.attr.value not in _HOST_STATE
