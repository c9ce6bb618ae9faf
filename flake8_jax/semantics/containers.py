"""Makes and changes containers, and keeps them small enough to hash and compare cheaply."""

from flake8_jax.limits import MAX_ITEMS, MAX_PARTS
from flake8_jax.model.lattice import bounded, element_of, join, join_all, widen
from flake8_jax.model.values import Const, Container, Value


def container(
    kind: str,
    items: tuple[Value, ...] | None,
    depth: int | None = None,
    keys: tuple[object, ...] | None = None,
) -> Container:
    if items is None:
        return Container(kind, depth=depth)
    if len(items) > MAX_ITEMS:
        return Container(kind, element=join_all(items), length=Const(len(items)), depth=depth)
    if any(type(item) is Container for item in items):
        items = tuple([bounded(item, MAX_PARTS // len(items)) for item in items])
    return Container(kind, items, keys=keys, depth=depth)


def with_item(owner: Container, added: Value) -> Container:
    element = added if owner.items == () else join(element_of(owner), added)
    return Container(owner.kind, element=bounded(widen(element), MAX_ITEMS), depth=owner.depth)


def with_entry(owner: Container, key: Value, added: Value) -> Container:
    if type(key) is not Const or owner.keys is None or owner.items is None:
        return with_item(owner, added)
    entries = dict(zip(owner.keys, owner.items, strict=True)) | {key.value: added}
    return container("dict", tuple(entries.values()), owner.depth, tuple(entries))
