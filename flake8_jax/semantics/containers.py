"""Makes and changes containers, and keeps them small enough to hash and compare cheaply."""

from dataclasses import replace

from flake8_jax.model.lattice import element_of, join, join_all, widen
from flake8_jax.model.values import Const, Container, Value

_MAX_ITEMS = 24
_MAX_NESTING = 3


def container(
    kind: str,
    items: tuple[Value, ...] | None,
    depth: int | None = None,
    keys: tuple[object, ...] | None = None,
) -> Container:
    if items is None:
        return Container(kind, depth=depth)
    items = tuple([_shallow(item, _MAX_NESTING) for item in items])
    if len(items) > _MAX_ITEMS:
        return Container(kind, element=join_all(items), length=Const(len(items)), depth=depth)
    return Container(kind, items, keys=keys, depth=depth)


def _shallow(value: Value, levels: int) -> Value:
    if type(value) is not Container:
        return value
    if not levels:
        return Container(value.kind, depth=value.depth)
    if value.items is None:
        return replace(value, element=_shallow(value.element, levels - 1))
    return replace(value, items=tuple([_shallow(item, levels - 1) for item in value.items]))


def with_item(owner: Container, added: Value) -> Container:
    element = added if owner.items == () else join(element_of(owner), added)
    return Container(owner.kind, element=_shallow(widen(element), 1), depth=owner.depth)


def with_entry(owner: Container, key: Value, added: Value) -> Container:
    if type(key) is not Const or owner.keys is None or owner.items is None:
        return with_item(owner, added)
    entries = dict(zip(owner.keys, owner.items, strict=True)) | {key.value: added}
    return container("dict", tuple(entries.values()), owner.depth, tuple(entries))
