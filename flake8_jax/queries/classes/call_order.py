"""Whether jitted code is called, what it read is changed, and it is called again.

A small state machine runs over the flow graphs, and steps into the calls that lead to an event.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.state import CACHE_CLEARING_METHODS, CLEAR_CACHES
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import Transformed
from flake8_jax.queries.classes.retracing import retraces
from flake8_jax.queries.facts import Facts

_MAX_HISTORIES = 8  # that reach one step


class History(NamedTuple):
    """What has happened on one path since the program was compiled."""

    first: Call | None = None
    change: Step | None = None
    second: Call | None = None


_State = tuple[History, ...]
_UNCOMPILED: _State = (History(),)


class JitCalls:
    """Where host code makes, calls and clears compiled functions."""

    def __init__(self, facts: Facts) -> None:
        self.calls: dict[cst.CSTNode, list[tuple[Call, Transformed]]] = defaultdict(list)
        self.makers: dict[cst.CSTNode, list[Call]] = defaultdict(list)
        self.clears: list[Call] = []
        for frame in facts.frames:
            for call in () if frame.context.compiled else frame.calls.values():
                made = call.result
                if type(made) is Transformed and made.site.node is call.node:
                    self.makers[call.node].append(call)
                if call.crossings and not call.is_ahead_of_time:
                    for jit in (crossing.transformed for crossing in call.compilers()):
                        self.calls[jit.site.node].append((call, jit))
                elif call.name == CLEAR_CACHES or call.method_name in CACHE_CLEARING_METHODS:
                    self.clears.append(call)


class CallOrder:
    """`callers` gives the steps that run an event's function."""

    def __init__(
        self,
        calls: Iterable[Call],
        changes: Iterable[Step],
        resets: Iterable[Step],
        callers: Callable[[Frame], Iterable[Step]],
    ) -> None:
        self._calls, self._changes, self._resets = (
            dict.fromkeys(each) for each in (calls, changes, resets)
        )
        self._inside: dict[Step, list[Frame]] = defaultdict(list)
        self._events: dict[int, list[Step]] = defaultdict(list)  # by flow graph
        self._after: dict[tuple[Frame, _State], _State] = {}
        self._histories: dict[History, None] = {}
        self._frames: list[Frame] = []
        queue: list[Step] = [*self._calls, *self._changes, *self._resets]
        for step in queue:
            events = self._events[id(step.frame.steps)]
            events.append(step)
            if len(events) == 1:
                self._frames.append(step.frame)
                for caller in callers(step.frame):
                    if not caller.context.compiled:
                        self._inside[caller].append(step.frame)
                        queue.append(caller)

    def histories(self, is_repeated: Callable[[Frame], bool] | None = None) -> list[History]:
        """Each way in which a change follows a call; those with a second call come first."""
        for frame in self._frames if self._calls and self._changes else ():
            state = self._run(frame, _UNCOMPILED)
            if is_repeated and is_repeated(frame):
                self._run(frame, state)
        return sorted(self._histories, key=lambda each: each.second is None)

    def _run(self, frame: Frame, entry: _State) -> _State:
        if (frame, entry) not in self._after:
            self._after[frame, entry] = entry
            self._after[frame, entry] = self._flow(self._stretch(frame), entry)
        return self._after[frame, entry]

    def _stretch(self, frame: Frame) -> list[Step]:
        """The steps from the first event to the last, with the whole of any loop around them."""
        bounds = []
        for event in self._events[id(frame.steps)]:
            loops = list(event.context.loop.chain()) if event.context.loop else []
            bounds += [loops[-1].steps[0], loops[-1].steps[-1]] if loops else [event]
        indices = [step.index for step in bounds]
        return frame.steps[min(indices) : max(indices) + 1]

    def _flow(self, steps: list[Step], entry: _State) -> _State:
        states: dict[Step, _State] = dict.fromkeys(steps, ())
        has_loop, is_settled = any(step.context.loop for step in steps), False
        while not is_settled:
            is_settled = True
            for step in steps:
                arriving = _merged([states.get(each, entry) for each in step.before] or [entry])
                state = _merged([states[step], self._past(step, arriving)])
                is_settled &= not has_loop or state == states[step]
                states[step] = state
        followed = {earlier for step in steps for earlier in step.before} - {steps[-1]}
        return _merged([states[step] for step in steps if step not in followed])

    def _past(self, step: Step, state: _State) -> _State:
        if step in self._resets:
            return _UNCOMPILED
        if type(step) is Call and step in self._calls:
            return _merged([self._called(step, history) for history in state])
        if step in self._changes:
            state = tuple(h._replace(change=h.change or step) if h.first else h for h in state)
            self._histories.update(dict.fromkeys(each for each in state if each.first))
            return state
        frames = self._inside.get(step, [])
        if frames and type(step) is Call:
            return _merged([self._run(frame, state) for frame in frames])
        for definition in sorted(frames, key=lambda frame: frame.unit.first):
            state = self._run(definition, state)
        return state

    def _called(self, call: Call, history: History) -> _State:
        if history.first is None:
            return (History(call),)
        if retraces(history.first, call):
            return history, History(call)
        if history.change:
            self._histories[history._replace(second=call)] = None
        return (history,)


def _merged(states: list[_State]) -> _State:
    if len(states) == 1:
        return states[0]
    return tuple(dict.fromkeys(each for state in states for each in state))[:_MAX_HISTORIES]
