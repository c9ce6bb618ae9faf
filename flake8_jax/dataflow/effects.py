"""What a piece of code reads, writes and does, with all that it calls.

    def bump(counter): counter.n += 1
    for x in xs:
        bump(self.stats)        # writes(loop.steps): the field "n" of `self.stats`
        log(time.time())        # kinds(loop.steps): HOST_STATE, and UNSEEN for `log`

Each question takes steps of one frame: all of them, a loop's, or one call. Objects and values come
back as nodes of that frame. What a callee does to objects that it made itself is left out.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, origins
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.graph import Mention
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Key, Node, Slot, Variable
from flake8_jax.dataflow.variables import variable_of
from flake8_jax.library import randomness, timing
from flake8_jax.library.names import JAX_LIBRARIES, words
from flake8_jax.library.state import REPORTING
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Step, Store, Yield
from flake8_jax.model.values import External, Function, Module

_COMPUTING_LIBRARIES = JAX_LIBRARIES | words(
    "builtins collections copy dataclasses einops functools itertools math numpy operator typing"
)
_HOST_STATE = (
    timing.CLOCKS
    | randomness.HOST_DRAWS
    | randomness.GENERATOR_DRAWS
    | words("builtins.next builtins.open builtins.input numpy.load numpy.loadtxt os.getenv")
)
_FORMATTING = words("builtins.str builtins.repr builtins.format")
_REFLECTING = words("setattr delattr exec eval globals locals vars", "builtins.")
_SAVING = ("numpy.save", "jax.numpy.save")


class Effect(enum.Flag):
    NONE = 0
    SHOWS = enum.auto()  # it prints, logs or formats
    HOST_STATE = enum.auto()  # it reads a clock, a file, an iterator or the host's random numbers
    DONATES = enum.auto()
    UNSEEN = enum.auto()  # it runs code that is out of sight, which may do anything


class Write(NamedTuple):
    owner: Node | None  # the object that changes; None if a variable is rebound
    key: Key | Variable | Slot  # ANY for an item whose key is not constant
    value: Node
    store: Store
    via: tuple[Call, ...]  # the calls that lead down to the store, outermost first

    @property
    def step(self) -> Step:
        """The step, among those asked about, in which it happens."""
        return self.via[0] if self.via else self.store


class Access(NamedTuple):
    """A read of a field, or of a variable of another scope."""

    owner: Node | None
    key: Key | Variable
    mention: Mention  # in the frame that does the reading
    via: tuple[Call, ...]


def of_library(call: Call) -> Effect:
    """What a call does, apart from what the project's functions that it reaches do."""
    name, found = call.name, Effect.NONE
    if any(crossing.donated for crossing in call.crossings):
        found |= Effect.DONATES
    if name in _HOST_STATE:
        return found | Effect.HOST_STATE
    if name in _FORMATTING or name.startswith(REPORTING):
        return found | Effect.SHOWS
    is_foreign = bool(name) and name.partition(".")[0] not in _COMPUTING_LIBRARIES
    if call.is_opaque or is_foreign or name in _REFLECTING or name.startswith(_SAVING):
        found |= Effect.UNSEEN
    return found


def kinds(steps: Iterable[Step]) -> Effect:
    """Every effect of some steps."""
    found = Effect.NONE
    for step in steps:
        if type(step) is Call:
            found |= of_library(step)
            for target in step.targets:
                found |= _kinds_of(target.frame)
        elif type(step) is Yield:
            found |= Effect.UNSEEN
    return found


@memoised(meanwhile=Effect.UNSEEN)
def _kinds_of(frame: Frame) -> Effect:
    return kinds(frame.steps) | (Effect.UNSEEN if frame.is_unread else Effect.NONE)


def writes(steps: Iterable[Step]) -> Iterator[Write]:
    """Each store that these steps make, to a variable, a field or a container, in order."""
    for step in steps:
        if type(step) is Store:
            if assignment := graph_of(step.frame).assignments.get(step):
                yield Write(assignment.owner, assignment.key, assignment.value, step, ())
        elif type(step) is Call:
            for frame in dict.fromkeys(target.frame for target in step.targets):
                for owner, key, value, store, via in outer_writes(frame):
                    owner = owner and calls.inline(owner, step)
                    yield Write(owner, key, calls.inline(value, step), store, (step, *via))


@memoised(meanwhile=())
def outer_writes(frame: Frame) -> Sequence[Write]:
    """A function's writes to what was there before its call, once for each store and object."""
    found: dict[object, Write] = {}
    for write in writes(filterfalse(_binds_a_local, frame.steps)):
        if isinstance(write.key, Variable):
            if write.key.scope is not frame:
                found.setdefault(write.store, write)
        elif write.owner:
            for owner in filter(origins.holders, origins.containers(write.owner)):
                found.setdefault((write.store, owner), write._replace(owner=owner))
    return list(found.values())


def _binds_a_local(step: Step) -> bool:
    """A test that needs no graph. Most functions store nothing else, and so never get one."""
    if type(step) is not Store or step.in_place or type(step.node) is not cst.Name:
        return False
    return variable_of(step.frame, step.node.value).scope is step.frame


def reads(steps: Sequence[Step]) -> Iterator[Access]:
    """Each read of a field, or of a variable of another scope, in a run of steps or its callees."""
    if not steps:
        return
    frame, first, last = steps[0].frame, steps[0].index, steps[-1].index
    for mention in graph_of(frame).mentions:
        is_local = isinstance(mention.key, Variable) and mention.key.scope is frame
        if first <= mention.step.index <= last and not is_local:
            yield Access(mention.owner, mention.key, mention, ())
    for step in steps:
        if type(step) is Call:
            yield from reads_in_callees(step)


def reads_in_callees(call: Call) -> Iterator[Access]:
    """The reads of the functions that a call reaches, without those of its arguments."""
    for frame in dict.fromkeys(target.frame for target in call.targets):
        for owner, key, mention, via in outer_reads(frame):
            yield Access(owner and calls.inline(owner, call), key, mention, (call, *via))


@memoised(meanwhile=())
def outer_reads(frame: Frame) -> Sequence[Access]:
    """A function's reads of what was there before it was called, once for each place and object."""
    found: dict[object, Access] = {}
    for access in reads(frame.steps):
        owner, key, mention, _ = access
        if isinstance(key, Variable):
            if key.scope is not frame and not _is_settled(key, mention.node):
                found.setdefault(mention.syntax, access)
        elif owner and origins.holders(owner := origins.resolve(owner)):
            found.setdefault((mention.syntax, owner), access._replace(owner=owner))
    return list(found.values())


def _is_settled(variable: Variable, node: Node) -> bool:
    """Whether it is a built-in, or a module's name for a library, function or class, bound once."""
    module, name = variable
    if isinstance(module, Frame) or name in module.global_names:
        return False
    value = node.value
    is_code = isinstance(value, Function | Class | Module)
    is_library = type(value) is External and "()" not in value.name
    return (is_code or is_library) and len(module.binders.get(name, ())) <= 1
