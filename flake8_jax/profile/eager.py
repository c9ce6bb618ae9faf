"""Loops that dispatch operations one by one, found by sampling the stack.

JAX has no event for an operation that is already compiled. Samples are weighed by the thread's
CPU time, so an operation that waits for earlier work is not blamed for it.
"""

import ast
import itertools
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import NamedTuple

from flake8_jax import limits
from flake8_jax.profile import internals
from flake8_jax.profile.entry import Entry, Line
from flake8_jax.profile.user_code import UserCode, UserLoop, frames_from


class _Sample(NamedTuple):
    time: float
    seconds: float
    stack: tuple[Line, ...]
    is_operation: bool


class Sampler:
    """Samples the thread that makes it."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._watched = threading.get_ident()
        self._samples: list[_Sample] = []
        self._process_seconds = 0.0  # imports aside
        self._jax_calls: dict[tuple[CodeType, int], bool] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="flake8-jax profile", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def forget_since(self, start: float) -> None:
        """Drop the samples of a span that the calling thread turns out to have spent compiling."""
        if threading.get_ident() == self._watched:
            with self._lock:
                while self._samples and self._samples[-1].time >= start:
                    self._samples.pop()

    def _thread_seconds(self) -> float:
        if sys.platform == "linux":
            return time.clock_gettime(time.pthread_getcpuclockid(self._watched))
        return time.perf_counter()  # other systems cannot read another thread's clock

    def _run(self) -> None:
        thread, process = self._thread_seconds(), time.process_time()
        for taken in itertools.count():
            if self._stopped.wait(limits.SAMPLE_SECONDS * (1 + taken // limits.SAMPLES_PER_RATE)):
                return
            before = thread, process
            thread, process = self._thread_seconds(), time.process_time()
            self._sample(thread - before[0], process - before[1])

    def _sample(self, seconds: float, process_seconds: float) -> None:
        now = time.perf_counter()
        frames = list(frames_from(sys._current_frames().get(self._watched)))
        inner = list(
            itertools.takewhile(lambda f: not self._code.owns(f.f_code.co_filename), frames)
        )
        if len(inner) == len(frames) or any(f.f_code.co_name == "<module>" for f in inner):
            return
        self._process_seconds += process_seconds
        is_operation = internals.is_operation(inner) if inner else self._is_calling_jax(frames[0])
        sample = _Sample(now, seconds, tuple(self._code.lines(frames)), is_operation)
        with self._lock:
            self._samples.append(sample)

    def _is_calling_jax(self, frame: FrameType) -> bool:
        """Whether it is in a call such as `jnp.sin(x)`, which runs with no frame of its own."""
        code, offset = key = frame.f_code, frame.f_lasti
        if key not in self._jax_calls:
            _, row, _, column = next(
                itertools.islice(code.co_positions(), max(offset, 0) // 2, None)
            )
            calls = (
                ast.unparse(node.func).split(".")
                for node in self._code.nodes_around(Line(code.co_filename, row or 0))
                if isinstance(node, ast.Call)
                and (node.end_lineno, node.end_col_offset) == (row, column)
            )
            names = next(calls, [""])
            root = frame.f_globals.get(names[0])
            module = root.__name__ if isinstance(root, ModuleType) else ""
            is_jax = module.partition(".")[0] == "jax" and names[-1].isidentifier()
            is_jit = any(name.startswith(("jit", "pmap")) for name in names)
            self._jax_calls[key] = is_jax and not is_jit and not internals.is_transfer(names[-1])
        return self._jax_calls[key]

    def entries(self) -> Iterator[Entry]:
        by_loop: dict[UserLoop, list[tuple[Line, _Sample]]] = defaultdict(list)
        for sample in self._samples:
            if loops := self._code.loops(sample.stack):
                # The outermost, but not a few epochs or seeds around the loop that does the work.
                long = (each for each in loops if not _is_short(each))
                loop = next(long, None) or max(loops, key=lambda each: each.passes or 0)
                by_loop[loop].append((loops[loop], sample))
        needed = max(limits.MIN_EAGER_SECONDS, limits.MIN_EAGER_SHARE * self._process_seconds)
        for loop, samples in by_loop.items():
            eager = [(line, sample) for line, sample in samples if sample.is_operation]
            seconds = sum(sample.seconds for _, sample in eager)
            if seconds >= needed and 2 * seconds >= sum(sample.seconds for _, sample in samples):
                line = Counter(line for line, _ in eager).most_common(1)[0][0]
                cause = (
                    f"the loop at line {loop.line.row} runs JAX operations one by one, with no jit"
                )
                remedy = "jit the loop's body as one function, or the whole loop with `lax.scan`"
                yield Entry("eager-loop", line, len(eager), seconds, cause, remedy, ("JAX202",))


def _is_short(loop: UserLoop) -> bool:
    return loop.passes is not None and loop.passes < limits.MIN_UNROLLED_PASSES
