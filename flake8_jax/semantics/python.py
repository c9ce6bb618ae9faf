"""What Python's builtins, and a few of its modules, return."""

from __future__ import annotations

from dataclasses import replace

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.library.names import is_jax as is_jax_name
from flake8_jax.limits import MAX_FOLDED_NUMBER
from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import as_setting, join_all, shown_length
from flake8_jax.model.signatures import Arguments, declared_signature
from flake8_jax.model.values import (
    BOOL,
    NONE,
    UNKNOWN,
    Array,
    Const,
    Container,
    Descriptor,
    External,
    Instance,
    Method,
    Scalar,
    Super,
    Tree,
    Value,
    integer,
    is_jax,
    is_number,
    is_plain,
)
from flake8_jax.semantics import containers, iteration, operators, shapes
from flake8_jax.semantics.registry import handles

_CONVERSIONS = {"int": int, "float": float, "bool": bool, "str": str, "repr": str, "round": int}
_COLLECTIONS = ("tuple", "list", "set", "frozenset")


@handles("builtins.*")
def _builtin(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    name, first, values = (
        callee.name.removeprefix("builtins."),
        arguments.value(0),
        arguments.values(),
    )
    if name in _CONVERSIONS and (name != "round" or is_plain(first)):
        return _converted(_CONVERSIONS[name], first)
    if name == "next" and type(first) is Instance and (method := first.cls.lookup("__next__")):
        call.name = ""
        return evaluator.call(call, method, Arguments(arguments.positional[:1], {}), context)
    if name in _COLLECTIONS:
        return _collection(name, arguments, context)
    match name:
        case "len":
            length = iteration.length_of(first)
            is_fixed = type(first) is Array or getattr(first, "kind", "") in ("tuple", "range")
            if is_fixed and length is not UNKNOWN:
                return length
            return Scalar(
                int,
                usual=integer(shown_length(first)) if type(first) is Container else None,
            )
        case "range":
            return iteration.counting(UNKNOWN if arguments.is_open else iteration.span(values))
        case "enumerate":
            return _zipped([iteration.counting(UNKNOWN), first], [first], context)
        case "zip" if not arguments.is_open:
            given = [each.value for each in arguments.positional]
            return _zipped(given, given, context)
        case "reversed" | "iter" | "sorted":
            item, length = iteration.item_of(first, context), iteration.steps_in(first)
            return Container(
                "list" if name == "sorted" else "iterator",
                None,
                item,
                length=length,
                depth=context.depth,
            )
        case "next":
            return iteration.item_of(first, context) if len(values) == 1 else UNKNOWN
        case "dict":
            if arguments.positional or arguments.is_open:
                return Container("dict", depth=context.depth)
            keys = tuple(arguments.keywords)
            return containers.container("dict", tuple(values), context.depth, keys)
        case "isinstance" | "issubclass" | "hasattr" | "callable" | "any" | "all":
            return BOOL
        case "round" if is_jax(first):
            return operators.computed([first], context)
        case "abs":
            return operators.unary(cst.Plus, first, context)
        case "sum":
            item = iteration.item_of(first, context)
            if type(first) is Array:
                item = replace(first, shape=shapes.without_axis(0, first.shape))
            return operators.unary(cst.Plus, item, context) if type(item) is not Tree else UNKNOWN
        case "min" | "max" if len(values) > 1 and all(map(is_number, values)):
            return Scalar(getattr(join_all(values), "kind", None))
        case "staticmethod" | "classmethod" | "property":
            return Descriptor(name, first)
        case "super":
            return _super(call)
        case "getattr":
            return _getattr(evaluator, arguments)
        case "print":
            return NONE
    return None


@handles("math.*")
def _math(*_: object) -> Value:
    return Scalar()


@handles("typing.cast")
def _cast(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return arguments.value(1, "val")


@handles("types.SimpleNamespace", "argparse.Namespace")
def _namespace(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    changed = evaluator.module.changed_attributes | call.frame.unit.module.changed_attributes
    kept = [(name, each) for name, each in arguments.keywords.items() if name not in changed]
    fields = tuple([(name, as_setting(each.value)) for name, each in kept])
    return External(f"{callee.name}()", (), call.birth, fields)


@handles("tqdm.*")
def _progress_bar(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    if callee.name.endswith(".trange"):
        return iteration.counting(iteration.span([each.value for each in arguments.positional]))
    is_wrapping = callee.name.endswith(".tqdm") and type(arguments.value(0)) in (Container, Array)
    return arguments.value(0) if is_wrapping else None


@handles("pytest.importorskip", "importlib.import_module")
def _import(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    name = arguments.value(0)
    is_known = type(name) is Const and is_jax_name(str(name.value))
    return External(str(name.value)) if type(name) is Const and is_known else None


def _converted(kind: type | None, value: Value) -> Value:
    """The result of `int(value)`, `float(value)` and their kin."""
    if type(value) is Const and kind is value.kind:
        return value
    if kind is bool:
        return BOOL
    if isinstance(value, Const | Scalar):
        return Scalar(kind, usual=_whole(value) if kind is int else None)
    return Scalar(kind)


def _whole(value: Const | Scalar) -> int | None:
    if type(value) is Const and type(value.value) is float and abs(value.value) < MAX_FOLDED_NUMBER:
        return int(value.value)
    return integer(value)


def _collection(kind: str, arguments: Arguments, context: Context) -> Value:
    source, depth = arguments.value(0), None if kind == "tuple" else context.depth
    if not arguments.all() and not arguments.is_open:
        return Container(kind, (), depth=depth)
    if type(source) is Container and source.items is not None and source.kind != "dict":
        return Container(kind, source.items, depth=depth)
    item, length = iteration.item_of(source, context), iteration.length_of(source)
    return Container(kind, element=item, length=length, depth=depth)


def _zipped(parts: list[Value], measured: list[Value], context: Context) -> Value:
    lengths = [iteration.steps_in(part) for part in measured]
    known = [length for length in lengths if integer(length) is not None]
    length = min(known, key=lambda each: integer(each) or 0) if known else join_all(lengths)
    length = UNKNOWN if UNKNOWN in lengths else length
    item = Container("tuple", tuple([iteration.item_of(part, context) for part in parts]))
    return Container("iterator", element=item, length=length)


def _super(call: Call) -> Value:
    for frame in call.frame.enclosing():
        if frame.function and (cls := frame.function.closure.owner):
            names = declared_signature(frame.function.node).positional
            receiver = frame.parameters.get(names[0]) if names else None
            return Super(receiver, cls) if isinstance(receiver, Instance | Class) else UNKNOWN
    return UNKNOWN


def _getattr(evaluator: Evaluator, arguments: Arguments) -> Value:
    owner, name = arguments.value(0), arguments.value(1)
    if owner == External("jax.random") and type(name) is not Const:
        return External(randomness.ANY_SAMPLER)
    names = [str(name.value)] if type(name) is Const else _names_matching(owner, arguments)
    found = [evaluator.attribute(owner, each) for each in names]
    known = [e for e in found if not (type(e) is Method and type(e.function) is Descriptor)]
    is_sure = type(name) is Const and len(arguments.positional) == 2 and known
    return join_all(known if is_sure else [*known, UNKNOWN])


def _names_matching(owner: Value, arguments: Arguments) -> list[str]:
    """The methods that `getattr(self, f"render_{kind}")` may pick."""
    written = arguments.get(1)
    node = written.site.node if written and written.site else None
    if type(owner) is not Instance or type(node) is not cst.FormattedString or not node.parts:
        return []
    if type(first := node.parts[0]) is not cst.FormattedStringText:
        return []
    names = dict.fromkeys(name for cls in owner.cls.lineage for name in cls.members)
    return [name for name in names if name.startswith(first.value) and first.value.strip("_")]


@handles("builtins.setattr", "builtins.object.__setattr__")
def _setattr(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """The constructor of a frozen class stores its attributes in this way."""
    owner, name, value = map(arguments.value, range(3))
    if type(owner) is Instance and owner.object.is_building and type(name) is Const:
        known, key = owner.object.attributes, str(name.value)
        is_certain = context.guard is None and context.loop is None
        known[key] = value if is_certain else join_all([known.get(key, value), value])
    return NONE
