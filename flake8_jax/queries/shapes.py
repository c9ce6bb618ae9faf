"""What the stated shapes of two values show."""

from flake8_jax.model.values import Value
from flake8_jax.semantics import shapes


def shapes_differ(one: Value, other: Value) -> bool:
    """False unless the code states both, in the axis where they differ."""
    ours, theirs = shapes.numbers(one), shapes.numbers(other)
    if ours is None or theirs is None:
        return False
    sizes = zip(ours, theirs, strict=False)
    return len(ours) != len(theirs) or any(a != b and None not in (a, b) for a, b in sizes)
