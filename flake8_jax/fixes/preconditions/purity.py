"""The effects that the code shows some steps to have, if they ran more or less often."""

from collections.abc import Iterator, Sequence

import libcst as cst

from flake8_jax.dataflow import effects
from flake8_jax.library import arrays, transforms
from flake8_jax.library.names import words
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.frames import Call, Step, Store
from flake8_jax.model.values import Array, Container, Library, Member, is_indexer, is_jax
from flake8_jax.semantics import array_calls

_PURE = words(
    "abs len range min max sum int float bool tuple list zip enumerate reversed isinstance",
    "builtins.",
).union(
    arrays.NOT_ARRAYS - words("load save savez set_printoptions", "jax.numpy."),
    arrays.PYTREE_PRESERVING,
    transforms.TRANSFORMS,
    transforms.CONTROL_FLOW,
    transforms.PARTIALS,
    {"jax.tree.map", "jax.tree.leaves"},
    {f"numpy.{name}" for name in arrays.NUMPY_CONCRETIZING | arrays.NUMPY_DELEGATING},
)
# What `append` and `extend` change is known from their stores.
_CONTAINER_METHODS = words("get keys values items index count copy append extend")
_FUNCTIONAL_METHODS = words("apply replace apply_gradients")


def first_effect(steps: Sequence[Step]) -> Step | None:
    """A step, among these or below them, with an effect. Unseen code given arrays has none."""
    for write in effects.writes(steps):
        if write.owner or write.via or _changes_in_place(write.store):
            return write.store
    return next((call for call in doubtful_calls(steps) if not _seems_functional(call)), None)


def doubtful_calls(steps: Sequence[Step]) -> Iterator[Call]:
    """The calls, among these steps or below them, that are not known to do nothing but compute."""
    own = [step for step in steps if type(step) is Call]
    frames = dict.fromkeys(frame for call in own for frame in call.frames_reached())
    below = [call for frame in frames for call in frame.calls.values()]
    return (call for call in (*own, *below) if not _only_computes(call))


def _changes_in_place(store: Store) -> bool:
    """Whether `name += ...` changes a list or a NumPy array, and does not just rebind the name."""
    value = store.frame.value(store.node) if type(store.whole) is cst.AugAssign else None
    if type(value) is Container:
        return value.kind != "tuple"
    return type(value) is Array and value.library is Library.NUMPY


def _only_computes(call: Call) -> bool:
    is_hidden = any(each.frame.is_unread or each.frame.is_generator for each in call.targets)
    if call.is_opaque or is_hidden or "out" in call.arguments.keywords:
        return False
    if type(call.callee) is Member and not call.targets:
        owner, method = call.callee.owner, call.callee.name
        if type(owner) is Container:
            return method in _CONTAINER_METHODS
        return method in arrays.ARRAY_METHODS or is_indexer(owner)
    name = call.name
    return (
        not name or name in _PURE or name.startswith("math.") or array_calls.is_array_function(name)
    )


def _seems_functional(call: Call) -> bool:
    if call.method_name in _FUNCTIONAL_METHODS or call.name.startswith("optax."):
        return True
    is_given_arrays = any(map(is_jax, call.arguments.values()))
    is_mutator = call.method_name in CONTAINER_MUTATORS - {"update"}
    return call.is_opaque and is_given_arrays and not is_mutator
