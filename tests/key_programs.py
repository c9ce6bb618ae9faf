"""Random programs of splits, folds, samplers and loops, and what real JAX does with their keys."""

import itertools
import textwrap
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

import jax
import numpy as np

from flake8_jax.library.samplers import SOURCES

HELPERS = """\
from jax import random


def noise(key):
    return random.normal(key)


def second_half(key):
    return random.uniform(random.split(key)[1])


def child(key, number):
    return random.fold_in(key, number)


def from_state(state):
    return random.normal(state["key"])


def main(root, out):
"""
_DIRECT = [
    "random.normal({})",
    "random.uniform({})",
    "random.randint({}, (), 0, 9)",
    "random.permutation({}, 4)",
]
_THROUGH_HELPERS = ["noise({})", "second_half({})", "from_state({{'key': {}}})"]


class _Writer:
    """Mostly takes a key that has not been used, so that about half of the programs are sound."""

    def __init__(self, seed):
        self._random = Random(seed)
        self._names = (f"k{number}" for number in itertools.count())
        self._unused, self._used = ["root"], []

    def program(self):
        forms = [self._unpack, self._index, self._fold, self._draw, self._draw, self._loop]
        lines = self._unpack()
        for _ in range(self._random.randint(2, 6)):
            lines += self._random.choice(forms)()
        # No key is left unread, since that alone is evidence of a slip.
        lines += [f"out.append(random.normal({key}))" for key in self._unused]
        return HELPERS + textwrap.indent("\n".join(lines), "    ") + "\n"

    def _take(self):
        if not self._unused or (self._used and self._random.random() < 0.25):
            return self._random.choice(self._used)
        self._used.append(self._unused.pop(self._random.randrange(len(self._unused))))
        return self._used[-1]

    def _unpack(self):
        key, names = self._take(), list(itertools.islice(self._names, self._random.randint(2, 4)))
        self._unused += names
        return [f"{', '.join(names)} = random.split({key}, {len(names)})"]

    def _index(self):
        key, name = self._take(), next(self._names)
        self._unused += [f"{name}[{index}]" for index in self._random.sample([0, 1, -1], 2)]
        return [f"{name} = random.split({key}, 3)"]

    def _fold(self):
        key, name = self._take(), next(self._names)
        self._unused.append(name)
        function = self._random.choice(["random.fold_in", "child"])
        return [f"{name} = {function}({key}, {self._random.randrange(4)})"]

    def _sample(self, key):
        return f"out.append({self._random.choice(_DIRECT + _THROUGH_HELPERS).format(key)})"

    def _draw(self):
        return [self._sample(self._take())]

    def _loop(self):
        key, own, sub = self._take(), next(self._names), next(self._names)
        count, step = "for i in range(2):", f"    {own}, {sub} = random.split({own})"
        return self._random.choice(
            [
                [count, f"    {self._sample(key)}"],
                [count, f"    {self._sample(f'random.fold_in({key}, i)')}"],
                [f"for {sub} in random.split({key}, 3):", f"    {self._sample(sub)}"],
                [f"for {sub} in random.split({key}, 3)[1:]:", f"    {self._sample(sub)}"],
                [f"{own} = {key}", count, step, f"    {self._sample(sub)}"],
                [f"{own} = {key}", count, step, *[f"    {self._sample(k)}" for k in (sub, own)]],
            ]
        )


def generated(seed):
    return _Writer(seed).program()


class Outcome(NamedTuple):
    shares_a_key: bool  # two samplers were given the same key data
    shares_bits: bool


def outcome(text):
    """Runs a program with JAX's own split and fold_in, and notes the key of every draw."""
    given, sources = [], []

    def recorder(name):
        def record(key, *_):
            given.append(_data(key))
            sources.extend(_data(_below(key, path)) for path in SOURCES[f"jax.random.{name}"])

        return record

    names = {}
    exec(text, names)
    samplers = {name: recorder(name) for name in ("normal", "uniform", "randint", "permutation")}
    names["random"] = SimpleNamespace(split=_split, fold_in=jax.random.fold_in, **samplers)
    names["main"](jax.random.PRNGKey(0), [])
    return Outcome(len(set(given)) < len(given), len(set(sources)) < len(sources))


def _split(key, count=2):
    return np.asarray(jax.random.split(key, count))  # which is quicker to index


def _below(key, path):
    for step in path:
        key = _split(key)[step]
    return key


def _data(key):
    return np.asarray(key).tobytes()
