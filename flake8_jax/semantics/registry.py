"""Which function gives the meaning of each library call."""

from collections.abc import Callable, Iterable

from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import External, Value

# It returns None for a call that has no special meaning after all.
Handler = Callable[[Evaluator, Call, External, Arguments, Context], Value | None]
HANDLERS: dict[str, Handler] = {}


def handles(*names: str | Iterable[str]) -> Callable[[Handler], Handler]:
    """A name that ends in `.*` stands for everything else in that library."""

    def register(handler: Handler) -> Handler:
        for group in names:
            HANDLERS.update(dict.fromkeys([group] if isinstance(group, str) else group, handler))
        return handler

    return register
