"""Each slow program gets its kind, line, count and cause, and a healthy one gets nothing."""

import gc
import inspect
import re
import sys
import time
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import slow_programs as programs

from flake8_jax.profile import internals
from flake8_jax.profile.user_code import UserCode
from flake8_jax.profile.watcher import Watcher

PROGRAMS = [
    function
    for function in vars(programs).values()
    if inspect.isfunction(function)
    and function.__module__ == programs.__name__
    and not function.__code__.co_argcount
]


def watch(program):
    watcher = Watcher(UserCode())
    try:
        program()
    finally:
        profile = watcher.stop()
    return profile


def spend(seconds):
    """Loop for this much CPU time, so that a test costs the same on any machine."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        yield from range(200)  # a busy system switches threads at the clock, and samples land there


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_program(program):
    lines, first = inspect.getsourcelines(program)
    marks = {
        row: mark.groups()
        for row, line in enumerate(lines, first)
        if (mark := re.search(r"# slow: (\S+) (\d+) (.*)", line))
    }
    profile = watch(program)
    assert profile.warnings == []
    assert profile.compiles > 0
    found = [(each.line.row, each.kind, str(each.count)) for each in profile.entries]
    assert found == [(row, kind, count) for row, (kind, count, _) in marks.items()]
    for entry in profile.entries:
        assert marks[entry.line.row][2] in entry.cause
        assert ";" not in entry.cause  # nothing else is blamed


EAGER_STEPS = {
    "operators": lambda x: x * x + 1,
    "functions": lambda x: jnp.sin(jnp.tanh(x)),
    "grad": jax.grad(lambda x: jnp.sin(x).sum()),
}


@pytest.mark.parametrize("step", EAGER_STEPS.values(), ids=EAGER_STEPS)
def test_an_eager_loop_is_reported_at_the_call_in_the_long_loop(step):
    x = step(jnp.ones(3))

    def program():
        for _ in range(2):
            for _ in spend(0.4):
                step(step(step(x)))

    (entry,) = watch(program).entries
    assert (entry.kind, entry.line.row) == ("eager-loop", program.__code__.co_firstlineno + 3)


@pytest.mark.parametrize(
    "step",
    [jax.jit(lambda x: x * x + 1), lambda x: np.sin(x) * x, lambda x: jnp.asarray(x)],
    ids=["jit", "numpy", "transfer"],
)
def test_other_hot_loops_are_not_eager(step):
    def program():
        for _ in spend(0.6):
            step(programs.X)

    assert watch(program).entries == []


def test_a_loop_is_reported_though_its_compile_never_ended():
    def run(x):
        for _ in range(60):
            x = x * x + 1
        return x

    (entry,) = watch(lambda: jax.jit(run).lower(1.0)).entries
    assert (entry.kind, entry.count) == ("unrolled-loop", 60)


def test_watching_keeps_nothing_alive():
    step = jax.jit(lambda x, model: x * 2, static_argnums=1)
    watcher = Watcher(UserCode())
    model, x = programs.Model(), jnp.ones(3)
    references = [weakref.ref(model), weakref.ref(x)]
    step(x, model)
    step.clear_cache()
    del model, x, step
    jax.clear_caches()
    gc.collect()
    alive = [reference() for reference in references]
    assert watcher.stop().compiles > 0
    assert alive == [None, None]


def test_a_stopped_watcher_hears_nothing():
    finders = list(sys.meta_path)
    watcher = Watcher(UserCode())
    watcher.stop()
    programs.new_lambda()
    assert watcher._compiles == 0
    assert sys.meta_path == finders


def test_lines_and_counts_outlive_a_renamed_frame(monkeypatch):
    monkeypatch.setattr(internals, "_EXPECTED", [("jax._src.pjit", "renamed", set())])
    profile = watch(programs.dtype)
    (entry,) = profile.entries
    assert (entry.line.row, entry.count) == (programs.dtype.__code__.co_firstlineno + 3, 4)
    assert "dtype" not in entry.cause
    assert "jax._src.pjit.renamed" in profile.warnings[0]


def test_an_object_that_cannot_be_read_does_not_stop_the_program():
    class Shy(frozenset):
        def __repr__(self):
            raise RuntimeError("no peeking")

    step = jax.jit(lambda x, shy: x * 2, static_argnums=1)
    profile = watch(lambda: step(programs.X, Shy()))
    assert profile.compiles == 1
    assert "no peeking" in profile.warnings[0]
