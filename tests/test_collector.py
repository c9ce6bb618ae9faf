"""The host's cycle collector is left as it was found, and what was frozen is freed in the end."""

import gc
import weakref

import pytest

from flake8_jax import collector


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture(autouse=True)
def restored(monkeypatch):
    monkeypatch.setattr(collector, "_frozen", 0)
    yield
    gc.unfreeze()
    gc.enable()


@pytest.mark.parametrize("is_on", [True, False])
def test_it_is_paused_and_put_back(is_on):
    (gc.enable if is_on else gc.disable)()
    with collector.paused():
        assert not gc.isenabled()
    assert gc.isenabled() is is_on


def test_frozen_garbage_is_collected_once_there_is_too_much(monkeypatch):
    monkeypatch.setattr(collector, "_MOST_FROZEN", 10_000)
    with collector.paused():
        kept = [Cycle() for _ in range(20_000)]
    witness = weakref.ref(kept[0])
    del kept
    gc.collect()
    assert witness() is not None
    with collector.paused():
        pass
    assert witness() is None
