"""The nodes of the value graph.

A **node** is one value in one frame. A variable is not a node, but a name for one, so spelling
makes no difference. Two nodes that are the same object surely hold the same value.

    def step(state, x):          # state: PARAMETER      x: PARAMETER
        key = state.key          # k: FIELD "key" of state
        new, sub = split(key)    # s: CALL (k)    new: FIELD 0 of s    sub: FIELD 1 of s
        pair = (sub, x)          # RECORD (0: sub, 1: x)
        if x.ndim:
            x = x + 1            # y: OPERATOR Add (x, CONSTANT 1)
        return pair[0], x        # RECORD (0: sub, 1: PHI (y, x))

Following `inputs` never goes round in a circle. What a loop feeds back is in `next` instead.

An **inlined** node is a callee's node as one call sees it, with the arguments in place of the
parameters. It belongs to the caller's graph, which is its **home**, but keeps its own site.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.model.frames import Call, Frame, Loop, Step
from flake8_jax.model.values import UNKNOWN, Value
from flake8_jax.source.outline import Outline
from flake8_jax.source.piece import Site


class Op(enum.Enum):
    """What makes a node's value. Each comment gives its inputs, and then its `detail`."""

    PARAMETER = enum.auto()  # none; its Variable
    OUTER = enum.auto()  # none; a Variable as the frame finds it on entry
    CONSTANT = enum.auto()  # none: a literal, a module, or a name from a library
    DEFINITION = enum.auto()  # none: a def, a lambda or a class
    CALL = enum.auto()  # the arguments by position or keyword, CALLEE and RECEIVER; the Call
    OPERATOR = enum.auto()  # the operands; libcst's class of the operator, or FormattedString
    METHOD = enum.auto()  # the object; the method's name
    FIELD = enum.auto()  # the object; the attribute's name, or the constant key or position
    INDEX = enum.auto()  # the object, then indices and bounds; the `slice`, if it is constant
    ITEM = enum.auto()  # what is iterated or mapped over; the Loop, or the Call of a transform
    STACK = enum.auto()  # what each member or pass returns; the Call of the transform
    RECORD = enum.auto()  # the parts by key, BASE and ANY: a display or a comprehension
    UPDATE = enum.auto()  # BASE and ANY: that container, after an item was put in or taken out
    PHI = enum.auto()  # one for each path, under its last Step; And or Or, for those operators
    CARRY = enum.auto()  # the value before the first pass, if any; the Loop, or a scan's Call
    CHANGED = enum.auto()  # a variable or field before code that may assign it; its Step
    UNKNOWN = enum.auto()  # whatever it is made from


class Slot(enum.Enum):
    """The labels of inputs that have no position or key."""

    CALLEE = enum.auto()
    RECEIVER = enum.auto()  # the `x` of `x.m(...)`
    BASE = enum.auto()  # it gives the parts that no other input does
    ANY = enum.auto()  # a part whose key is not known


Key = int | str
Label = Key | Slot | Step


class Variable(NamedTuple):
    scope: Frame | Outline  # a function's or class body's frame, or a module
    name: str


class Node:
    __slots__ = (
        "_inputs",
        "depth",
        "detail",
        "fed_back",
        "frame",
        "labels",
        "op",
        "original",
        "step",
        "syntax",
        "value",
        "via",
    )

    def __init__(
        self,
        op: Op,
        site: tuple[Frame, cst.CSTNode],
        step: Step,
        value: Value = UNKNOWN,
        inputs: tuple[Node, ...] | Callable[[], tuple[Node, ...]] = (),
        detail: object = None,
        labels: tuple[Label, ...] = (),
    ) -> None:
        self.op = op
        self.frame, self.syntax = site  # where the value is first written
        self.step = step  # the last step before the value exists, or the call that makes it
        self.value = value
        self.detail = detail
        self.labels = labels  # of the inputs, if they are not simply numbered
        self.via: tuple[Call, ...] = ()  # the calls that it is inlined through, outermost first
        self.original: Node | None = None  # the node that it is inlined from, through `via[0]`
        self.fed_back: Callable[[], tuple[Node, ...]] = tuple
        self.depth = 0  # for a CARRY of a field, how far that lies within the carried variable
        self._inputs = inputs

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.site.brief}>"

    @property
    def inputs(self) -> tuple[Node, ...]:
        if not isinstance(self._inputs, tuple):
            self._inputs = self._inputs()
        return self._inputs

    @property
    def next(self) -> tuple[Node, ...]:
        """What a CARRY holds on the next pass, for each path that goes round."""
        return self.fed_back()

    @property
    def site(self) -> Site:
        return self.frame.site(self.syntax)

    @property
    def anchor(self) -> Step:
        """Its step in its home: its own, or the call that it is inlined through."""
        return self.via[0] if self.via else self.step

    @property
    def home(self) -> Frame:
        return self.anchor.frame

    @property
    def call(self) -> Call | None:
        """The call whose result this is."""
        return self.detail if self.op is Op.CALL and type(self.detail) is Call else None

    @property
    def name(self) -> str:
        """The library function whose result this is, such as "jax.numpy.sum", or ""."""
        return call.name if (call := self.call) else ""

    @property
    def key(self) -> Key | None:
        """A FIELD's attribute, key or position. `x.a` and `x["a"]` are one field."""
        return self.detail if self.op is Op.FIELD and isinstance(self.detail, int | str) else None

    @property
    def variable(self) -> Variable | None:
        """That of a PARAMETER or an OUTER."""
        return self.detail if type(self.detail) is Variable else None

    @property
    def loop(self) -> Loop | None:
        """The Python loop of an ITEM or a CARRY."""
        return self.detail if type(self.detail) is Loop else None

    def labelled(self) -> Iterator[tuple[Label, Node]]:
        """Each input, after its label or its number."""
        return zip(self.labels or range(len(self.inputs)), self.inputs, strict=True)

    def input(self, *labels: Label | None) -> Node | None:
        """The input with the first of these labels that it has, as in `input(0, "key")`."""
        found = dict(self.labelled())
        return next((found[label] for label in labels if label in found), None)


def root_and_path(node: Node) -> tuple[Node, tuple[Key, ...]]:
    """`state` and `("rngs", 0)` for `state.rngs[0]`; the node itself if it is no FIELD."""
    path: list[Key] = []
    while (key := node.key) is not None:
        path.append(key)
        node = node.inputs[0]
    return node, tuple(reversed(path))


def is_from_outside(node: Node) -> bool:
    """Whether a frame is given this: a parameter, an outer variable, or a field of one."""
    root, _ = root_and_path(node)
    return root.op in (Op.PARAMETER, Op.OUTER) and not root.via
