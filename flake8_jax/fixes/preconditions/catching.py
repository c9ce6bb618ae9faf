"""Code that can only raise is part of a working program, if the error is caught."""

import libcst as cst

from flake8_jax.model.frames import Call
from flake8_jax.model.values import External

CAUGHT = "which code runs, since the error may be caught"


def may_be_caught(call: Call) -> bool:
    """Whether a call, or one that leads to it, is under `try` or a `with` that may suppress."""
    calls, frames = [call], {call.frame}
    for each in calls:
        if _is_guarded(each):
            return True
        calls += each.frame.real_callers if each is call or each.frame not in frames else []
        frames.add(each.frame)
    return False


def _is_guarded(call: Call) -> bool:
    ancestors = call.site.ancestors()
    for child, node in zip([call.node, *ancestors], ancestors, strict=False):
        if isinstance(node, cst.Try | cst.TryStar) and child is node.body:
            return True
        if type(node) is cst.With and child is node.body:
            managers = [call.frame.value(each.item) for each in node.items]
            if not all(
                type(each) is External and each.name.startswith("jax.") for each in managers
            ):
                return True
    return False
