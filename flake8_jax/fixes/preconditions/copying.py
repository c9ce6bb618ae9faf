"""Whether an object can keep a function: not if the file pickles or copies it."""

from flake8_jax.finding import NoFixError
from flake8_jax.library.names import words
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Instance, Value
from flake8_jax.queries.facts import Facts

_COPIERS = words("pickle.dump pickle.dumps joblib.dump copy.copy copy.deepcopy")


def require_uncopied(facts: Facts, this: Value) -> None:
    """A kept function cannot be pickled, and in a copy it would still read the original."""
    for call in facts[_copies]:
        copied = call.arguments.value(0, "obj")
        if type(copied) is Instance and type(this) is Instance and copied.cls is this.cls:
            raise NoFixError(f"`{call.site.brief}` would take the kept function along")


def _copies(facts: Facts) -> list[Call]:
    return [c for frame in facts.frames for c in frame.calls.values() if c.name in _COPIERS]
