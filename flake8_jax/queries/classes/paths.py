"""The part of a variable or attribute that an expression reads, or that a store changes."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.objects import STATIC_FIELDS
from flake8_jax.library.state import MEASURING, REPORTING
from flake8_jax.model.frames import Frame, Store
from flake8_jax.model.values import Const, Container
from flake8_jax.queries import liveness
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

# What follows the variable: (".options", "['gain']").
Path = tuple[str, ...]
_ANY_ITEM = "[*]"
_NEW_ITEM = "[+]"
_WHOLE = arrays.ARRAY_ATTRIBUTES | {"at"}
# A new array or train state nearly always has the same of these as the old one.
_LASTING = arrays.STATIC_ATTRIBUTES.union(STATIC_FIELDS)
_MAX_HOPS = 4  # through variables and helpers


class Reading(NamedTuple):
    path: Path
    site: Site


def surroundings(site: Site) -> tuple[cst.CSTNode | None, cst.CSTNode | None]:
    """A node's parent, and that one's."""
    parent = site.parent
    return parent, parent and Site(parent, site.unit).parent


def readings(
    frame: Frame, node: cst.CSTNode, path: Path = (), hops: int = _MAX_HOPS
) -> Iterator[Reading]:
    """The parts of a value that can reach a result: not its shape, nor what is only logged."""
    site = frame.site(node)
    parent, above = surroundings(site)
    if type(parent) is cst.Attribute and parent.attr.value in _LASTING:
        return
    if type(parent) is cst.Attribute and type(above) is cst.Call and above.func is parent:
        if parent.attr.value == "get" and above.args:
            yield from readings(frame, above, (*path, _item(frame, above.args[0].value)), hops)
        elif not _is_only_shown(frame, site):
            yield Reading(path, site)
    elif type(parent) is cst.Attribute and parent.attr.value not in _WHOLE:
        yield from readings(frame, parent, (*path, f".{parent.attr.value}"), hops)
    elif type(parent) is cst.Subscript:
        yield from readings(frame, parent, (*path, _item(frame, syntax.sole_index(parent))), hops)
    elif (onward := _handed_on(frame, node, parent, above) if hops else None) is not None:
        for inner, name in onward:
            for each in readings(inner, name, path, hops - 1):
                yield each if each.path != path else Reading(path, site)
    elif not _is_only_shown(frame, site):
        yield Reading(path, site)


def _handed_on(
    frame: Frame, node: cst.CSTNode, parent: cst.CSTNode | None, above: cst.CSTNode | None
) -> list[tuple[Frame, cst.Name]] | None:
    """The reads of the variable or parameter that takes over a value."""
    if type(parent) is cst.Assign and frame.function:
        target = parent.targets[0].target
        if type(target) is cst.Name:
            return [(frame, n) for n in liveness.reads(frame.function.node.body, target.value)]
    call = frame.calls.get(above) if type(parent) is cst.Arg and above else None
    if call is None:
        return None
    reads = [] if call.name in MEASURING else list(liveness.parameter_reads(call, node))
    return None if None in reads else list(filter(None, reads))


def _is_only_shown(frame: Frame, site: Site) -> bool:
    for node in site.ancestors():
        if type(node) is cst.Expr:
            call = frame.calls.get(node.value)
            return call is not None and call.name.startswith(REPORTING)
        if isinstance(node, cst.Assert | cst.Lambda | cst.BaseStatement):
            return type(node) is cst.Assert
    return False


def _item(frame: Frame, index: cst.BaseExpression | None) -> str:
    value = frame.value(index)
    return f"[{value.value!r}]" if type(value) is Const else _ANY_ITEM


def changed_paths(store: Store, root: cst.CSTNode) -> list[Path]:
    """What a store changes, counted from a node that its target starts with."""
    path: Path = ()
    node = store.node
    while node is not root and isinstance(node, cst.Attribute | cst.Subscript):
        if isinstance(node, cst.Attribute):
            path = (f".{node.attr.value}", *path)
        else:
            path = (_item(store.frame, syntax.sole_index(node)), *path)
        node = node.value
    if not store.in_place:
        return [path]
    if type(store.owner) is not Container or store.owner.kind != "dict":
        return [(*path, _NEW_ITEM if _appends(store) else _ANY_ITEM)]
    call = store.frame.calls.get(store.site.ancestors()[1])
    if call is None or call.method_name != "update":
        return []
    given = call.arguments.value(0)
    keys = (given.keys or ()) if type(given) is Container else ()
    return [(*path, f"[{key!r}]") for key in (*keys, *call.arguments.keywords)]


def _appends(store: Store) -> bool:
    method = store.site.parent
    return type(method) is cst.Attribute and method.attr.value in ("append", "extend")


def overlaps(read: Path, changed: Path) -> bool:
    """Whether a change reaches what is read. Handing an object on reads none of its attributes."""
    if not all(map(_is_same_part, read, changed)):
        return False
    return len(changed) <= len(read) or changed[len(read)].startswith("[")


def _is_same_part(read: str, changed: str) -> bool:
    if changed == _NEW_ITEM:
        return read in (_ANY_ITEM, "[-1]")
    is_keyed = "'" in read + changed  # a key that is not known is probably another one
    return read == changed or (
        _ANY_ITEM in (read, changed) and read[0] == changed[0] and not is_keyed
    )
