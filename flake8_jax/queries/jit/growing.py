"""Whether each pass of a loop makes a list or an array longer."""

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library.names import last_part, words
from flake8_jax.model.frames import Loop, Store
from flake8_jax.model.values import Container

_LIBRARIES = ("jax.", "numpy.")
_JOINING = words("append concatenate concat hstack vstack column_stack")
_GROWING = words("append extend")


def lengthened_by(node: Node, loop: Loop) -> Node | None:
    """The node that makes this one longer on every pass."""
    node = origins.resolve(node)
    if is_appended_to(node):
        return lengthened_by(node.inputs[0], loop)
    steps = [_growth(each, node) for each in node.next] if node.loop is loop else []
    return steps[0] if steps and all(steps) else None


def _growth(new: Node, old: Node) -> Node | None:
    """The node that makes the next pass's value by adding to the whole of this pass's."""
    new = origins.resolve(new)
    parts: list[Node] = []
    if is_appended_to(new) or (new.detail is cst.Add and type(new.value) is Container):
        parts = list(new.inputs)
    elif new.op is Op.RECORD:
        parts = [each.inputs[0] for each in new.inputs if each.op is Op.ITEM and not each.loop]
    elif is_one_of(new, _JOINING):
        first = origins.resolve(new.inputs[0])
        parts = list(first.inputs) if first.op is Op.RECORD else [first]
    is_longer = any(origins.resolve(each) is old or _growth(each, old) for each in parts)
    return new if is_longer else None


def is_appended_to(node: Node) -> bool:
    """Whether this is a list after `append` or `extend`."""
    if node.op is not Op.UPDATE or getattr(node.inputs[0].value, "kind", "") != "list":
        return False
    call = node.step.mutator if type(node.step) is Store else None
    return call is not None and call.method_name in _GROWING


def is_one_of(node: Node, functions: frozenset[str]) -> bool:
    """Whether a node is the result of one of these functions, in JAX or in NumPy."""
    return node.name.startswith(_LIBRARIES) and last_part(node.name) in functions
