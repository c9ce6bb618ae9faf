"""The tables of timers and waits, against the libraries."""

import pkgutil
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import pytest

from flake8_jax.library import timing


def installed(names):
    """quantecon brings numba with it, which is too much for three names."""
    return sorted(name for name in names if not name.startswith(("quantecon.", "builtins.")))


def made(name):
    return pkgutil.resolve_name(name.removesuffix("()"))()


def slow_work():
    matrix = jnp.ones((400, 400))
    return lambda: jax.lax.fori_loop(0, 100, lambda _, v: jnp.tanh(v @ v), matrix)


def has_timed(capsys, timer=None):
    """Each of these prints its figure, or keeps it."""
    return bool(capsys.readouterr().out) or timer.elapsed > 0


@pytest.mark.parametrize("name", installed(timing.STOPWATCHES))
def test_a_stopwatch_times_its_block(name, capsys):
    with (timer := made(name)):
        time.sleep(0.001)
    assert has_timed(capsys, timer)


@pytest.mark.parametrize("name", installed(timing.DECORATORS))
def test_a_decorator_times_each_call_and_returns_its_result(name, capsys):
    result = object()
    assert made(name)(lambda: result)() is result
    assert has_timed(capsys)


@pytest.mark.parametrize("stop", installed(timing.STARTED_BY))
def test_a_started_stopwatch_can_be_read(stop, capsys):
    maker, _, read = stop.rpartition(".")
    timer = made(maker)
    getattr(timer, timing.STARTED_BY[stop].removeprefix(f"{maker}."))()
    assert getattr(timer, read)() or has_timed(capsys)


@pytest.mark.parametrize("label", sorted(timing.WAITING_TRANSFORMS))
def test_a_waiting_transform_returns_a_finished_result(label):
    work = getattr(eqx, label)(slow_work())
    assert all(work().is_ready() for _ in range(3))


def test_a_program_compiled_ahead_does_not_wait():
    lowered = jax.jit(slow_work()).lower()
    assert isinstance(lowered, pkgutil.resolve_name(timing.COMPILED_AHEAD.partition("()")[0]))
    compiled = lowered.compile()
    # A busy machine can pause this thread until the work is over, so allow a few tries.
    assert not all(compiled().is_ready() for _ in range(5))
