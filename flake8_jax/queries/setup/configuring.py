"""Code that sets one of JAX's options, and whether doing so late matters."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import call_node, node_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library import jax_config
from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.names import last_part
from flake8_jax.model.frames import Call, Frame, stores_to
from flake8_jax.model.values import Array, Const, Container, External, Library, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.setup.imported_names import ImportedNames, string_of
from flake8_jax.queries.setup.start_up import Moment, StartUp
from flake8_jax.queries.setup.surroundings import modules_around
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.piece import Site, piece_of

_ENVIRON = External("os.environ")
_NARROW = ("float32", "float16", "bfloat16", "complex64")


class Setting(NamedTuple):
    name: str  # of an environment variable, or in lower case of an option
    value: Value
    is_variable: bool = True


def stored_by(frame: Frame, target: cst.BaseExpression, value: cst.CSTNode) -> Iterator[Setting]:
    if type(target) is cst.Subscript and frame.value(target.value) == _ENVIRON:
        yield from _named(frame.value(syntax.sole_index(target)), frame.value(value))


def set_by(call: Call) -> Iterator[Setting]:
    frame, args = call.frame, getattr(call.node, "args", ())
    values = [frame.value(each.value) for each in args]
    if call.name in jax_config.SETTERS:
        yield Setting(jax_config.SETTERS[call.name], values[0] if values else Const(True), False)
    elif call.name in jax_config.CONFIG_UPDATES and len(values) == 2:
        yield from _named(values[0], values[1], is_variable=False)
    elif call.name in ("os.environ.setdefault", "os.putenv") and len(values) == 2:
        yield from _named(values[0], values[1])
    elif call.name == "os.environ.update":
        for argument, value in zip(args, values, strict=True):
            if argument.keyword:
                yield Setting(argument.keyword.value, value)
            elif type(value) is Container and value.keys and value.items:
                for key, item in zip(value.keys, value.items, strict=True):
                    yield from _named(Const(key), item)


def _named(name: Value, value: Value, is_variable: bool = True) -> Iterator[Setting]:
    if type(name) is Const and type(name.value) is str:
        yield Setting(name.value, value, is_variable)


def takes_effect(facts: Facts, setting: Setting, moment: Moment) -> bool:
    """Whether a late setting may still reach a child process, or is also made another way."""
    if setting.is_variable or setting.name == jax_config.XLA_FLAGS:
        calls = facts.program.library_calls
        if any(name.startswith(jax_config.START_PROCESSES) for name in calls):
            return True
    modules = {facts.module, moment.frame.unit.module}
    return setting.is_variable and any(_updates(each, setting.name.lower()) for each in modules)


def _updates(module: Outline, option: str) -> list[Site]:
    """The calls that set an option, in any branch."""
    alike = {option, jax_config.SYNONYMS.get(option, option)}
    setters = {last_part(name) for name, each in jax_config.SETTERS.items() if each in alike}
    return [
        site
        for site in _mentions(module, alike | setters)
        for call in [each for each in site.ancestors()[:2] if type(each) is cst.Call]
        if last_part(syntax.dotted(call.func) or "") in ("update", *setters)
    ]


def _mentions(module: Outline, names: set[str]) -> list[Site]:
    """The strings and identifiers that are exactly one of some names."""
    return [
        Site(node, unit)
        for unit in module.all_units()
        if not names.isdisjoint(unit.words)
        for node in piece_of(unit).parents
        if (node.value if type(node) is cst.Name else string_of(node)) in names
    ]


def single_precision_constant(facts: Facts, moment: Moment) -> tuple[str, Site] | None:
    """A module's float array that is made before 64-bit mode is turned on, and used after."""
    module = facts.module
    if len(_x64_settings(module)) > 1:
        return None  # it is on already, or the code compares the two precisions
    before = facts[StartUp].units_before(moment) if moment.frame.unit.module is module else []
    for unit in before:
        for name in unit.binds if unit.kind in (Kind.STATEMENT, Kind.IMPORT) else ():
            if _is_narrow(facts, unit, name) and _is_used_later(module, name, before):
                others = modules_around(facts, "enable_x64")
                if any(map(_x64_settings, others)):
                    return None
                return name, Site(piece_of(unit).statements[0], unit)
    return None


def _x64_settings(module: Outline) -> list[Site]:
    return _updates(module, jax_config.X64) + _mentions(module, {jax_config.X64.upper()})


def _is_narrow(facts: Facts, unit: Unit, name: str) -> bool:
    module = unit.module
    if len(module.binders[name]) > 1 or name in module.global_names:
        return False
    if unit.kind is not Kind.IMPORT:
        frame = facts.program.run_unit(unit)
        stores = (each for each in stores_to(name, frame.steps) if each.frame is frame)
        made = next((node_of(frame, each.node) for each in stores), None)
        return _loses_precision(frame.variables.get(name), made)
    imported = next(each for each in unit.imports if each.name == name)
    is_ours = isinstance(facts.project.origin(module.path, imported), Path)
    if not imported.attribute or not is_ours:
        return False
    return _loses_precision(facts.program.names.resolve(module, imported), None)


def is_rounded(call: Call) -> bool:
    """Whether a call's result would be more exact if 64-bit mode were on."""
    return _loses_precision(call.result, call_node(call))


def _loses_precision(value: Value | None, node: Node | None) -> bool:
    if type(value) is not Array or value.library is not Library.JAX:
        return False
    if value.dtype.kind != "float" or value.dtype.name in _NARROW:
        return False
    return node is None or not all(map(_is_exact, origins.derivation(node)))


def _is_exact(node: Node) -> bool:
    """Whether a step of a computation loses nothing in float32."""
    if node.op is Op.CALL:
        return node.name in jax_config.EXACT_MAKERS
    number = node.value.value if type(node.value) is Const else None
    if type(number) is float:
        return abs(number) < 2**127 and struct.unpack("f", struct.pack("f", number)) == (number,)
    return type(number) is int or node.op in (Op.CONSTANT, Op.RECORD)


def _is_used_later(module: Outline, name: str, before: list[Unit]) -> bool:
    """Whether a global's numbers are read after the code in `before` has run.

    A function counts, unless only that code mentions it.
    """
    names = ImportedNames(module)
    earlier = {unit for unit in before if unit.kind is Kind.STATEMENT}
    later = [u for u in module.all_units() if u not in earlier and u.kind is not Kind.IMPORT]
    for unit in (each for each in later if name in each.words):
        callers = {u for u in module.all_units() if u is not unit and u.words & {*unit.binds}}
        if unit.kind is Kind.FUNCTION and callers and callers <= earlier:
            continue
        sites = [Site(each, unit) for each in piece_of(unit).variables.get(name, ())]
        parents = [site.parent for site in sites if names.scope_of(name, site) is None]
        attributes = {syntax.dotted(getattr(each, "attr", None)) for each in parents}
        if attributes - STATIC_ATTRIBUTES:
            return True
    return False
