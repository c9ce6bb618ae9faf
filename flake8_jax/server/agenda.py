"""When each open document is checked: one at a time, and the one being edited first."""

import asyncio
from collections.abc import Callable, Iterable

# Long enough to read the keystrokes that queued up during a check, and to check only the last.
_PAUSE_SECONDS = 0.003
# Documents that an edit may affect wait for a break in the typing.
_BREAK_SECONDS = 0.3


class Agenda:
    def __init__(self, check: Callable[[str], None]) -> None:
        self._check = check
        # Ordered sets of URIs.
        self._urgent: dict[str, None] = {}
        self._waiting: dict[str, None] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, urgent: Iterable[str], waiting: Iterable[str] = ()) -> None:
        self._urgent |= dict.fromkeys(urgent)
        self._waiting |= dict.fromkeys(waiting)
        self._wake_in(_PAUSE_SECONDS if self._urgent else _BREAK_SECONDS)

    def _wake_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        if self._urgent or self._waiting:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._check_next)

    def _check_next(self) -> None:
        was_urgent = bool(self._urgent)
        uri = next(iter(self._urgent or self._waiting))
        self._urgent.pop(uri, None)
        self._waiting.pop(uri, None)
        try:
            self._check(uri)
        finally:
            self._wake_in(_BREAK_SECONDS if was_urgent and not self._urgent else _PAUSE_SECONDS)
