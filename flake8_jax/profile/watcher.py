"""Listens to JAX's compile events, and hands each to the analyses."""

import itertools
import sys
import threading
import time
from collections import deque
from types import FrameType
from typing import Any, NamedTuple

from flake8_jax import limits
from flake8_jax.profile import internals
from flake8_jax.profile.eager import Sampler
from flake8_jax.profile.entry import Entry, Line, Profile
from flake8_jax.profile.recompiles import Recompiles
from flake8_jax.profile.snapshots import Snapshot, Snapshots
from flake8_jax.profile.unrolled import unrolled_loops
from flake8_jax.profile.user_code import UserCode, frames_from

_EVENTS = "/jax/core/compile/"
_LOWERED = _EVENTS + "jaxpr_to_mlir_module_duration"
_COMPILED = _EVENTS + "backend_compile_duration"


class _Span(NamedTuple):
    start: float
    seconds: float
    line: Line | None


class _Pending(threading.local):
    """What a thread has traced and lowered since its last compile."""

    def __init__(self) -> None:
        self.spans: deque[_Span] = deque(maxlen=limits.MAX_PENDING_SPANS)
        self.name = ""
        self.inputs: Snapshot = {}
        self.loops: list[Entry] = []


class Watcher:
    """Watches from when it is made until `stop`."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._recompiles = Recompiles(code)
        self._snapshots = Snapshots()
        self._sampler = Sampler(code)
        self._loops: dict[Line, Entry] = {}
        self._pending = _Pending()
        self._lock = threading.RLock()
        self._compiles = 0
        self._compile_seconds = 0.0
        self._moved: list[str] | None = None
        self._errors: set[str] = set()
        self._monitoring: Any = None
        self._is_stopped = False
        self._start = time.perf_counter()
        sys.meta_path.insert(0, self)
        self.find_spec()

    def find_spec(self, *_: object) -> None:
        """Finds no module, but hears of each import, and so attaches once the program has JAX.

        To import JAX any sooner would fix its settings before the program could choose them.
        """
        monitoring: Any = sys.modules.get("jax.monitoring")
        if not self._monitoring and hasattr(monitoring, "register_event_duration_secs_listener"):
            self._monitoring = monitoring
            monitoring.register_event_duration_secs_listener(self._listen)
            self._sampler.start()

    def stop(self) -> Profile:
        seconds = time.perf_counter() - self._start
        self._is_stopped = True
        self._sampler.stop()
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        # JAX 0.6 cannot take a listener off again.
        if hasattr(self._monitoring, "unregister_event_duration_listener"):
            self._monitoring.unregister_event_duration_listener(self._listen)
        with self._lock:
            # The run may have been stopped in the very compile that a loop made so long.
            self._keep_loops(sum(span.seconds for span in self._pending.spans))
            entries = [*self._recompiles.entries(), *self._loops.values(), *self._sampler.entries()]
        entries.sort(key=lambda entry: -entry.seconds)
        warnings = [f"a compile could not be read: {error}" for error in sorted(self._errors)]
        if moved := internals.moved():
            warnings.append(
                f"this release has changed {', '.join(moved)}, so causes and unrolled loops "
                "may be missing. Lines and counts are still right"
            )
        return Profile(entries, self._compiles, self._compile_seconds, seconds, warnings)

    def _listen(self, event: str, seconds: float, **details: Any) -> None:
        if self._is_stopped or not event.startswith(_EVENTS):
            return
        start = time.perf_counter() - seconds
        caller = sys._getframe(1)
        line = next(self._code.lines(frames_from(caller)), None)
        with self._lock:
            # A trace ends after the traces inside it, whose time it includes.
            spans = self._pending.spans
            while spans and spans[-1].start >= start:
                self._compile_seconds -= spans.pop().seconds
            spans.append(_Span(start, seconds, line))
            self._compile_seconds += seconds
            if event == _LOWERED and line:
                self._lowered(caller)
            elif event == _COMPILED:
                self._compiles += 1
                if line:
                    cost = sum(span.seconds for span in spans if span.line == line)
                    self._compiled(caller, cost, details.get("fun_name", "a function"))
                spans.clear()
        self._sampler.forget_since(start)

    def _split_stack(self, caller: FrameType) -> tuple[list[FrameType], tuple[Line, ...]]:
        """The library frames that may be read, and the user's lines, both innermost first."""
        if self._moved is None:
            self._moved = internals.moved()
        frames = list(frames_from(caller))
        inner = itertools.takewhile(lambda f: not self._code.owns(f.f_code.co_filename), frames)
        is_readable = not any(name.startswith("jax.") for name in self._moved)
        return list(inner) if is_readable else [], tuple(self._code.lines(frames))

    def _lowered(self, caller: FrameType) -> None:
        pending = self._pending
        try:
            frames, stack = self._split_stack(caller)
            if (jaxpr := internals.lowered_jaxpr(frames)) is not None:
                pending.name = internals.jaxpr_name(jaxpr) or ""
                pending.inputs = self._snapshots.of_inputs(jaxpr)
                pending.loops = unrolled_loops(jaxpr, stack, self._code)
        except Exception as error:  # it would surface in the program's own call
            self._errors.add(repr(error))

    def _compiled(self, caller: FrameType, seconds: float, name: str) -> None:
        pending = self._pending
        frames, stack = self._split_stack(caller)
        try:
            call = internals.compiled_call(frames)
            arguments = self._snapshots.of_call(call) if call else {}
        except Exception as error:
            call, arguments = None, {}
            self._errors.add(repr(error))
        call = call or internals.CompilingCall(pending.name or name, None, {}, {})
        # A tree map compiles for each shape of leaf, and then never again.
        is_per_leaf = any(internals.is_tree_map(each.f_code) for each in frames_from(caller))
        if not is_per_leaf or (call.code and self._code.owns(call.code.co_filename)):
            self._recompiles.add(stack, seconds, call, arguments, pending.inputs)
        self._keep_loops(seconds)

    def _keep_loops(self, seconds: float) -> None:
        """Give each pending loop its share of a compile, and add it to its earlier ones."""
        pending = self._pending
        for loop in pending.loops:
            loop.seconds *= seconds
            if earlier := self._loops.get(loop.line):
                total = earlier.seconds + loop.seconds
                loop = max(earlier, loop, key=lambda entry: entry.count)
                loop.seconds = total
            self._loops[loop.line] = loop
        pending.name, pending.inputs, pending.loops = "", {}, []
