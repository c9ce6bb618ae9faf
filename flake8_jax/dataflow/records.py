"""The parts of tuples, dicts, dataclasses and their copies, wherever the code spells them out."""

from flake8_jax.dataflow.nodes import Key, Label, Node, Op, Slot
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import stores_in
from flake8_jax.model.values import Container, Instance, Member

_REPLACING = ("replace", "_replace")


def parts_of(node: Node) -> list[tuple[Label, Node]] | None:
    """Each part of a record under its key, BASE or ANY. None if the node makes no record."""
    if node.op is Op.RECORD or node.op is Op.UPDATE:
        return list(node.labelled())
    call = node.call
    if call is None:
        return None
    is_replacing = call.method_name in _REPLACING and not call.arguments.positional
    if is_replacing and (type(call.callee) is Member or call.is_opaque):
        return _keywords_over(node, Slot.RECEIVER)
    if call.name in ("dataclasses.replace", "builtins.dict"):
        return _keywords_over(node, 0)
    cls = call.callee
    if type(cls) is Class and cls.traits.fields and not cls.defines("__init__"):
        names = _field_names(node)
        given = [
            (names[label] if type(label) is int and label < len(names) else label, each)
            for label, each in node.labelled()
            if label not in (Slot.CALLEE, Slot.RECEIVER)
        ]
        # `__post_init__` may put something else in a field.
        stored = {s.attribute for each in call.targets for s in stores_in(each.frame.steps)}
        return [(Slot.ANY if label in stored else label, each) for label, each in given]
    return None


def _keywords_over(node: Node, base: Label) -> list[tuple[Label, Node]]:
    kept = [(k, each) for k, each in node.labelled() if type(k) is str or k in (base, Slot.ANY)]
    return [(Slot.BASE if label == base else label, each) for label, each in kept]


def _field_names(node: Node) -> list[str]:
    return list(node.value.object.attributes) if type(node.value) is Instance else []


def canonical_key(owner: Node, key: Key) -> Key:
    """One spelling for a part that has two: a NamedTuple's name, a position from the front."""
    value = owner.value
    if type(key) is int and type(value) is Instance and value.cls.inherits("typing.NamedTuple"):
        names = _field_names(owner)
        return names[key] if -len(names) <= key < len(names) else key
    if type(key) is int and key < 0 and type(value) is Container and value.kind != "dict":
        return key + len(value.items) if value.items else key
    return key


def part(owner: Node, key: Key) -> Node | tuple[Node, Key] | None:
    """A record's part, or the field of another object that it is. None if it is not known."""
    key = canonical_key(owner, key)
    if owner.op is Op.INDEX and type(bounds := owner.detail) is slice and type(key) is int:
        start = bounds.start or 0
        is_plain = bounds.step is None and start >= 0 and key >= 0
        return (owner.inputs[0], start + key) if is_plain else None
    parts = dict(parts_of(owner) or ())
    if key in parts:
        return parts[key]
    # Of a NamedTuple whose class is not known, any position may be the field that was replaced.
    is_position = type(key) is int and owner.op is Op.CALL
    if (
        Slot.BASE in parts
        and Slot.ANY not in parts
        and owner.op is not Op.UPDATE
        and not is_position
    ):
        return parts[Slot.BASE], key
    return None
