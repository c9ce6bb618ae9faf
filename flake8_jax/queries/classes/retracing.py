"""Whether two calls of one jitted function are known to need different programs."""

from flake8_jax.model.flow import own_arguments
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Const, Container, Function, Scalar, Value
from flake8_jax.semantics import shapes


def retraces(first: Call, second: Call) -> bool:
    ours, theirs = first.compilers()[0], second.compilers()[0]
    for name, argument in theirs.static.items():
        earlier, value = ours.static.get(name), argument.value
        if type(value) is Scalar and value.varies:
            return True
        if type(value) is Function and value.birth and value.birth.node in own_arguments(second):
            return True  # a lambda that is made for this call
        if earlier and type(earlier.value) is type(value) is Const and earlier.value != value:
            return True
    others = dict(theirs.arguments.items())
    return any(
        key in others and _differ_in_shape(each.value, others[key].value)
        for key, each in ours.arguments.items()
    )


def _differ_in_shape(a: Value, b: Value) -> bool:
    if type(a) is Container and type(b) is Container and a.items and b.items:
        return len(a.items) != len(b.items) or any(map(_differ_in_shape, a.items, b.items))
    ours, theirs = shapes.numbers(a), shapes.numbers(b)
    if ours is None or theirs is None:
        return False
    return len(ours) != len(theirs) or any(
        None not in sizes and sizes[0] != sizes[1] for sizes in zip(ours, theirs, strict=True)
    )
