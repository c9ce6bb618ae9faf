"""Evaluates a small program, and finds its nodes and steps by the text that they are written as."""

import textwrap

from flake8_jax.dataflow.building import graph_of
from flake8_jax.project.project import Project
from flake8_jax.queries.facts import Facts
from flake8_jax.settings import Settings
from flake8_jax.source import outlining

HEADER = """\
import dataclasses, time
from typing import NamedTuple
import jax, jax.numpy as jnp
from jax import lax
from jax.random import normal, split
"""


def evaluated(text, path=None):
    module = outlining.outline(text, path)
    facts = Facts(module, set(module.all_units()), Settings(strict=True), Project())
    assert facts.failures == []
    return facts


class Program:
    def __init__(self, text):
        self.facts = evaluated(HEADER + textwrap.dedent(text))
        # Real callers come before imagined ones.
        self.frames = sorted(self.facts.frames, key=lambda frame: not frame.callers)

    def call(self, text):
        calls = (call for frame in self.frames for call in frame.calls.values())
        return next(call for call in calls if call.site.text == text)

    def node(self, text):
        """The node of the first expression with this text."""
        for frame in self.frames:
            for expression in frame.values:
                if frame.site(expression).text == text:
                    return graph_of(frame).expressions[expression]
        raise LookupError(text)

    def revealed(self):
        """The arguments of the program's `reveal(...)`."""
        calls = (call for frame in self.frames for call in frame.calls.values())
        call = next(call for call in calls if call.site.text.startswith("reveal("))
        return [graph_of(call.frame).expressions[each.value] for each in call.node.args]

    def loop(self):
        """The outermost loop of the first function that has one."""
        return next(loop for frame in self.frames for loop in frame.loops.values())


def shown(node):
    """A node's operation and where it is written, and for a part what it is a part of."""
    if node.key is not None:
        return f"{shown(node.inputs[0])}.{node.key}"
    if node.op.name in ("ITEM", "STACK", "CARRY", "CHANGED"):
        return f"{node.op.name}({', '.join(map(shown, node.inputs))})"
    return node.site.text
