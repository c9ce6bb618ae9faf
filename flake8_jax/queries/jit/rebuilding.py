"""Whether a function that jit or control flow compiles is made anew each time, and then dropped."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import timing
from flake8_jax.library.names import KNOWN_LIBRARIES, last_part, words
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Loop, Step, Store
from flake8_jax.model.values import (
    FEW,
    Birth,
    Const,
    Container,
    Function,
    Member,
    Transformed,
    Value,
    integer,
    options_of,
    parts_of,
    transforms_of,
    unwrap,
)
from flake8_jax.queries import frequency, trails
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import Frequency, Repeat, Runs
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.hashing import Part
from flake8_jax.queries.jit.sweeps import Sweep
from flake8_jax.queries.trails import Stop
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site, piece_of

# A function of such a name is a whole run, unless a loop is seen to call it.
_JOBS = words("main run train fit learn optimize optimise demo example plot benchmark experiment")
_HOLDERS = words("append setdefault setattr replace _replace create register")
_NOT_CALLING = words("builtins functools timeit pytest_benchmark")
_TIMERS = timing.CLOCKS | timing.TIMING_CALLS
_REPORTING = ("builtins.print", "matplotlib.", "tqdm.", "time.", "timeit.")


class Rebuilt(NamedTuple):
    fresh: Part
    repeat: Repeat
    way: list[Call]  # from the code that makes it to its use
    is_reused: bool  # each new one serves several calls
    is_costly: bool = True  # false if it is true, but there is reason to think that it is harmless

    @property
    def when(self) -> str:
        birth = self.fresh.birth
        is_looped = birth and birth.loop and self.repeat.step.frame is birth.frame
        return "on each pass" if is_looped and self.repeat.loop else "on each call"

    @property
    def stops(self) -> list[Stop]:
        step = self.repeat.step
        if self.repeat.loop:
            return [Stop(head_of(self.repeat.loop), "this loop repeats it")]
        if type(step) is Store:
            return [Stop(step.site, "this advances the object, so the method runs again")]
        return [Stop(step.site, "it runs again from here")] if type(step) is Call else []


class Rebuilding:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._frequency = facts[Frequency]
        self._kept: dict[int, set[cst.CSTNode]] = {}
        self._uses: dict[Frame, Counter[cst.CSTNode]] = {}
        self._sweeps: dict[Repeat, Sweep] = {}

    def under_jit(self, use: Call, jit: Transformed) -> Rebuilt | None:
        """`use` calls the jit, or hands it to code that cannot be seen."""
        fresh = hashing.fresh_function(jit)
        # `inline` says that it is written for use inside another trace.
        if not fresh or not jit.birth or jit.option("inline"):
            return None
        if self._is_kept(jit.birth.frame, jit) or use.is_ahead_of_time:
            return None
        return self.rebuilt(use, fresh, jit)

    def in_control_flow(self, use: Call) -> Rebuilt | None:
        """Library code is usually jitted by its callers, so this needs a sign that it is not."""
        if use.control_flow is None or not self._frequency.is_eager(use.frame):
            return None
        row, functions = use.control_flow
        parts = list(filter(None, map(hashing.as_cache_key, functions)))
        if row.always_recompiles:
            parts = [Part(functions[0], Birth(use.frame, use.context.loop, use.node))]
        return next(filter(None, (self.rebuilt(use, part) for part in parts)), None)

    def rebuilt(self, use: Call, fresh: Part, jit: Transformed | None = None) -> Rebuilt | None:
        """The best evidence that `use` meets a new `fresh` again and again."""
        birth = fresh.birth
        way = _way(birth, use) if birth else None
        if not birth or not way or any(map(frequency.is_first_time_only, way)):
            return None
        if (made := birth.frame.calls.get(birth.node)) and frequency.is_first_time_only(made):
            return None
        loop, inner = birth.loop, frequency.repeating_loop(way[0])
        while loop and not (inner and loop in inner.chain()):
            loop = loop.outer
        # Each one is at least compiled for a whole loop, or for whatever it is handed to.
        is_reused = inner is not loop or any(each.context.loop for each in way[1:])
        is_reused |= not use.crossings and not use.control_flow
        is_reused |= jit is not None and self._calls_through(birth.frame)[jit.site.node] > 1
        repeats = self._frequency.repeats(birth.frame, loop)
        found = [Rebuilt(fresh, each, way, is_reused) for each in repeats]
        weighed = [self._weigh(each, jit) for each in found if self._counts(each, birth)]
        return max(weighed, key=lambda each: (each.is_costly, each.repeat.runs), default=None)

    def _counts(self, rebuilt: Rebuilt, birth: Birth) -> bool:
        repeat, frame = rebuilt.repeat, rebuilt.repeat.step.frame
        if frame.method_of and frame.method_of.traits.stateful and frame is not birth.frame:
            return False  # a model's loop over its layers, which its users compile
        if self._sweep(repeat).is_listed_in(rebuilt.fresh.value, birth):
            return False
        is_imported = birth.frame.unit.module is not self._facts.module
        if rebuilt.is_reused or is_imported:
            return repeat.runs is Runs.MANY and not (repeat.loop and _is_short(repeat.loop))
        if repeat.runs is Runs.UNKNOWN:
            if birth.loop or any(c.name in _TIMERS for c in birth.frame.calls.values()):
                return False
            return _could_be_made_once(rebuilt.fresh, birth) and self._is_left_to_callers(frame)
        return True

    def _weigh(self, rebuilt: Rebuilt, jit: Transformed | None) -> Rebuilt:
        repeat, maker, use = rebuilt.repeat, rebuilt.way[0].frame, rebuilt.way[-1]
        if repeat.runs is Runs.UNKNOWN:
            # A solver that passes its own functions as static arguments is made to be run again.
            is_solver = jit is None and not use.control_flow and maker.method_of is not None
            is_harmless = not is_solver and (_is_job(maker) or _is_job(repeat.step.frame))
        elif type(repeat.step) is Store:
            is_harmless = _is_job(repeat.step.frame)
        else:
            is_imported = maker.unit.module is not self._facts.module
            is_few = repeat.loop is None or (is_imported and _is_over_a_dict(repeat.loop))
            is_harmless = (is_imported and is_few) or (
                _is_job(maker) and (is_few or (is_imported and rebuilt.is_reused))
            )
        is_needed = self._sweep(repeat).changes_program(use, rebuilt.fresh.value, jit)
        return rebuilt._replace(is_costly=not is_harmless and not is_needed)

    def _sweep(self, repeat: Repeat) -> Sweep:
        if repeat not in self._sweeps:
            self._sweeps[repeat] = Sweep(self._facts, repeat)
        return self._sweeps[repeat]

    def _is_left_to_callers(self, frame: Frame) -> bool:
        """Not set-up, and not a function that this file hands to code which may compile it."""
        function = frame.function
        if function is None or frequency.sets_up(function) or function.closure.function:
            return False
        return function.node not in self._facts[_handed_on]

    def _is_kept(self, holder: Frame, jit: Transformed) -> bool:
        """Whether the code that holds a jit, or the builder that made it, saves it for later."""
        made = holder.calls.get(jit.birth.node) if jit.birth else None
        builders = made.frames_reached() if made and made.node is not jit.site.node else []
        is_returned = jit.site.node in _jits_in(holder.result) and holder.function is not None
        return is_returned or any(jit.site.node in self._saved(f) for f in (holder, *builders))

    def _calls_through(self, frame: Frame) -> Counter[cst.CSTNode]:
        """How many calls in a frame pass through each jit."""
        if frame not in self._uses:
            crossings = [each for call in frame.calls.values() for each in call.compilers()[:1]]
            self._uses[frame] = Counter(each.transformed.site.node for each in crossings)
        return self._uses[frame]

    def _saved(self, frame: Frame) -> set[cst.CSTNode]:
        if id(frame.steps) not in self._kept:
            values = [value for step in frame.steps for value in _saved_by(step)]
            self._kept[id(frame.steps)] = {node for value in values for node in _jits_in(value)}
        return self._kept[id(frame.steps)]


def head_of(loop: Loop) -> Site:
    """What a loop runs over, or its test."""
    node = loop.node
    if isinstance(node, cst.While):
        return loop.steps[0].frame.site(node.test)
    return loop.steps[0].frame.site(node.iter if isinstance(node, cst.For) else node.for_in.iter)


def jits_used_by(call: Call) -> list[Transformed]:
    """The outermost jit that a call passes through, or those that it hands to unseen code."""
    if compilers := call.compilers():
        return [compilers[0].transformed]
    package = call.name.partition(".")[0]
    is_foreign = package and package not in KNOWN_LIBRARIES | _NOT_CALLING
    found = []
    for value in call.arguments.values() if call.is_opaque or is_foreign else ():
        around = [each for option in options_of(value) for each in transforms_of(option)]
        found += [each for each in around if each.transform.compiles][:1]
    return found


def _saved_by(step: Step) -> list[Value]:
    if type(step) is Store:
        name = step.name if type(step.node) is cst.Name and not step.in_place else None
        return [step.value] if name is None or name in step.frame.outer_names else []
    if type(step) is not Call:
        return []
    name = last_part(syntax.dotted(getattr(step.node, "func", None)) or "")
    is_container = type(step.callee) is Member and type(step.callee.owner) is Container
    is_holder = type(step.callee) is Class or name[:1].isupper() or name in _HOLDERS
    return step.arguments.values() if is_container or is_holder else []


def _jits_in(value: Value) -> Iterator[cst.CSTNode]:
    if type(value) is Container:
        for part in parts_of(value):
            yield from _jits_in(part)
    for option in options_of(value):
        yield from (each.site.node for each in transforms_of(option))


def _way(birth: Birth, use: Call) -> list[Call] | None:
    """The calls from the code that makes a function to its use."""
    if use.frame is birth.frame or not (use.frame.function or birth.frame.function):
        return [use]
    chain = trails.calls_to(use.frame, lambda call: call.frame is birth.frame)
    is_real = chain and not any(call.is_imagined for call in chain)
    return [*chain, use] if is_real else None


def _is_over_a_dict(loop: Loop) -> bool:
    """A dict holds a few named models or data sets."""
    head = head_of(loop)
    call = loop.steps[0].frame.calls.get(head.node)
    return call is not None and call.method_name in ("items", "keys", "values")


def _is_short(loop: Loop) -> bool:
    return type(loop.length) is Const and (integer(loop.length) or 0) <= FEW


def _could_be_made_once(fresh: Part, birth: Birth) -> bool:
    """With no caller in sight, the evidence is that nothing in it belongs to this call."""
    if type(birth.node) is cst.Attribute and birth.node.attr.value == "init":
        return False
    frame, used = birth.frame, syntax.free_names(birth.node)
    if frame.function is None or frequency.sets_up(frame.function):
        return False
    if type(inner := unwrap(fresh.value)) is Function and inner.closure is frame:
        used |= syntax.free_names(inner.node) - {inner.name}
    local = {name: frame.variables[name] for name in used - {"self"} if name in frame.variables}
    is_given = not frame.parameters.keys().isdisjoint(local)
    return not is_given and all(type(each) is Const or each is inner for each in local.values())


def _is_job(frame: Frame) -> bool:
    """Whether a function is a whole run: it reports on its work, or its name says so."""
    name = frame.function.name.split("_") if frame.function else []
    calls = [call for call in frame.calls.values() if call.context.guard is None]
    reports = any(call.name.startswith(_REPORTING) for call in calls)
    return "step" not in name and (reports or not _JOBS.isdisjoint(name))


def _handed_on(facts: Facts) -> set[cst.CSTNode]:
    """The functions that the file names without calling them."""
    found: set[cst.CSTNode] = set()
    for frame in facts.frames:
        if frame.unit.module is facts.module:
            parents = piece_of(frame.unit).parents
            for node, value in frame.values.items():
                if type(function := unwrap(value)) is Function and type(node) is not cst.Call:
                    parent = parents.get(node)
                    if not isinstance(parent, cst.Call | cst.FunctionDef | cst.Decorator):
                        found.add(function.node)
    return found
