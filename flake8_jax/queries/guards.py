"""Code that runs only for some arguments, when the caller's are not known."""

import libcst as cst

from flake8_jax.model.frames import Call, Context, Frame, Guard, stores_to
from flake8_jax.model.values import UNKNOWN, External, Scalar
from flake8_jax.source import syntax


def may_be_skipped(way: list[Call], frame: Frame, context: Context) -> bool:
    """Whether a flag that the first call sets may steer the rest of the way past this code."""
    places = [*[(call.frame, call.context) for call in way[1:]], (frame, context)]
    for call in way[1:]:
        # The flag may also choose which function a variable holds.
        choices = stores_to(syntax.dotted(getattr(call.node, "func", None)), call.frame.steps)
        places += [(call.frame, store.context) for store in choices]
    return any(_passed_flags(f, guard) for f, c in places for guard in _guards(c))


def is_a_fallback(frame: Frame, context: Context) -> bool:
    """Under `if key is None`, where every caller passes something that cannot be seen."""
    return any(_asks_if_given(guard) and _passed_flags(frame, guard) for guard in _guards(context))


def _guards(context: Context) -> list[Guard]:
    return list(context.guard.chain()) if context.guard else []


def is_none_arm(guard: Guard) -> bool:
    if type(guard.test) is not cst.Comparison:
        return False
    operator, other = guard.test.comparisons[0].operator, guard.test.comparisons[0].comparator
    return syntax.dotted(other) == "None" and isinstance(operator, cst.Is) == (guard.arm == 0)


def _asks_if_given(guard: Guard) -> bool:
    return is_none_arm(guard) and type(getattr(guard.test, "left", None)) is cst.Name


def _passed_flags(frame: Frame, guard: Guard) -> set[str]:
    """The parameters that a test reads, and that callers give values which are not known."""
    names = syntax.names_in(guard.test) if guard.test else set()
    targets = [t for call in frame.real_callers for t in call.targets if t.frame is frame]
    values = {name: frame.parameters[name] for name in names & frame.parameters.keys()}
    return {
        name
        for name, value in values.items()
        if (value is UNKNOWN or type(value) in (Scalar, External) or _asks_if_given(guard))
        and targets
        and all(name in target.bound for target in targets)
    }
