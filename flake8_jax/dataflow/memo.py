"""Answers that are worked out once, and are freed with the frame that they are about."""

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from flake8_jax.model.frames import Frame


class _InFrame(Protocol):
    @property
    def frame(self) -> Frame: ...


_Question = TypeVar("_Question", bound=Callable[..., Any])
_UNASKED = object()


def memoised(meanwhile: object = None) -> Callable[[_Question], _Question]:
    """Decorate a function of hashable arguments, the first a frame, a step or a node.

    A question that comes up again while it is being answered gets `meanwhile`, so cycles end.
    Answers that rest on it are kept too, so it must be the cautious one.
    """

    def decorate(question: _Question) -> _Question:
        @functools.wraps(question)
        def ask(subject: Frame | _InFrame, *others: object) -> object:
            memo = (subject if isinstance(subject, Frame) else subject.frame).memo
            key = (question, subject, others)
            answer = memo.get(key, _UNASKED)
            if answer is _UNASKED:
                memo[key] = meanwhile
                try:
                    answer = memo[key] = question(subject, *others)
                except BaseException:
                    del memo[key]
                    raise
            return answer

        return cast("_Question", ask)

    return decorate
