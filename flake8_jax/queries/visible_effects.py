"""The effects that the code shows a call to have. Unsafe fixes go by these, and not by proof."""

from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.frames import Call, Step, stores_in
from flake8_jax.model.values import Member, is_jax
from flake8_jax.queries import purity


def first_effect(call: Call) -> Step | None:
    """None if all that is not shown to be pure is unseen code, which is given arrays."""
    calls, seen = [call], set()
    for each in calls:
        if purity.is_pure_call(each) or _is_functional(each):
            continue
        if not each.targets:
            return each
        for frame in {target.frame: None for target in each.targets if target.frame not in seen}:
            seen.add(frame)
            changes = filter(purity.changes_an_object, stores_in(frame.steps))
            if frame.outer_names or frame.is_generator or next(changes, None):
                return each
            calls += frame.calls.values()
    return None


def _is_functional(call: Call) -> bool:
    if type(call.callee) is Member and call.callee.name in ("apply", "replace", "apply_gradients"):
        return True
    if call.targets or call.method_name in CONTAINER_MUTATORS - {"update"}:
        return False
    values = call.arguments.values()
    is_unseen = call.is_opaque or call.name.startswith("optax.")
    return is_unseen and (any(map(is_jax, values)) or not call.is_opaque)
