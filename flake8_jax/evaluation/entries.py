"""Runs all of a file's code that matters, real callers before imagined ones."""

from collections import Counter, deque
from collections.abc import Callable, Set
from functools import partial
from typing import TypeVar

import libcst as cst

from flake8_jax.evaluation import entry_points
from flake8_jax.evaluation.program import Program
from flake8_jax.model.classes import Class, Definition
from flake8_jax.model.frames import Context, Frame, Step
from flake8_jax.model.signatures import Arguments, given, signature_of, static_keys
from flake8_jax.model.values import (
    ANY_OR_DEFAULT,
    UNKNOWN,
    Argument,
    Descriptor,
    Function,
    Method,
    Transformed,
    Value,
    options_of,
    transforms_of,
    unwrap,
)
from flake8_jax.semantics.outside import wrapped_function
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS, Unit
from flake8_jax.source.piece import Site

_Result = TypeVar("_Result")


def evaluate(program: Program, units: Set[Unit]) -> list[tuple[Unit, Exception]]:
    """Returns what failed, and where. One failure does not stop the rest."""
    agenda = _Agenda(program, units)
    chosen = [unit for unit in program.module.units if unit in units]
    frames = [agenda.attempt(unit, partial(program.run_unit, unit)) for unit in chosen]
    script = [frame for frame in frames if frame and frame.steps]
    _join_into_one_flow(script)
    agenda.work()
    return agenda.failures


def _join_into_one_flow(script: list[Frame]) -> None:
    """Give a script's statements, which are evaluated one by one, one control-flow graph."""
    steps: list[Step] = []
    tails: list[Step] = []
    for frame in script:
        frame.steps[0].before += tuple(tails)
        for step in frame.steps:
            step.index = len(steps)
            steps.append(step)
        frame.steps, frame.script, tails = steps, script, frame.exits or tails


class _Agenda:
    """A function that the file calls is best seen with the arguments it really gets."""

    def __init__(self, program: Program, units: Set[Unit]) -> None:
        self._program = program
        self._units = units
        names = program.module.defined_words | {"lambda"}
        self._mentions = Counter(
            name for u in program.module.all_units() for name in u.words & names
        )
        self._classes_seen = 0
        self._tried: set[object] = set()
        self._methods: list[tuple[Class, str]] = []
        self._inherited: list[tuple[Class, str]] = []
        self._modules: list[Class] = []
        self._helpers: deque[Function] = deque()
        self.failures: list[tuple[Unit, Exception]] = []

    def attempt(self, unit: Unit, task: Callable[[], _Result]) -> _Result | None:
        try:
            return task()
        except Exception as error:
            self.failures.append((unit, error))
            self._program.recover()
            return None

    def work(self) -> None:
        while task := self._next():
            self.attempt(*task)

    def _next(self) -> tuple[Unit, Callable[[], None]] | None:
        program = self._program
        if self._classes_seen < len(program.classes):
            cls = program.classes[self._classes_seen]
            self._classes_seen += 1
            return cls.frame.unit, partial(self._open, cls)
        if self._inherited:
            cls, name = self._inherited.pop()
            return cls.frame.unit, partial(self._trace_method, cls, name)
        if program.functions:
            function = program.functions.popleft()
            return function.closure.unit, partial(self._sort, function)
        if self._methods:
            cls, name = self._methods.pop()
            return cls.frame.unit, partial(self._trace_method, cls, name)
        if program.transformed:
            transformed, frame = program.transformed.pop()
            return frame.unit, partial(self._trace, transformed, frame)
        if self._helpers:
            function = self._helpers.popleft()
            return function.closure.unit, partial(self._run, function)
        if self._modules:
            # A model comes after its layers, and shows what they are given.
            cls = self._modules.pop()
            return cls.frame.unit, partial(entry_points.trace_module, program, cls)
        return None

    def _open(self, cls: Class) -> None:
        for definition in cls.definitions:
            if definition.unit in self._units:
                definition.evaluate()
        if cls.frame.unit in self._units:
            self._modules.append(cls)
            inherited = _affected_by(cls, bool(self._program.settings.traced))
            self._trace_entry_points(cls, inherited)
            definitions = [*cls.definitions, *inherited]
            names = [name for d in definitions if d.may_be_wrapped for name in d.names]
            for name in reversed(dict.fromkeys(names)):
                (self._methods if name in cls.members else self._inherited).append((cls, name))

    def _trace_entry_points(self, cls: Class, inherited: list[Definition]) -> None:
        settings = self._program.settings
        for definition in inherited if settings.traced else ():
            for function in definition.evaluate().functions:
                is_kept = function.name not in cls.members
                if is_kept and entry_points.is_named(settings, function, cls):
                    entry_points.trace(self._program, function, cls)

    def _sort(self, function: Function) -> None:
        if function.closure.unit not in self._units:
            return
        if entry_points.is_named(self._program.settings, function):
            entry_points.trace(self._program, function)
        is_nested = any(frame.function for frame in function.closure.enclosing())
        is_decorated = type(function.node) is cst.FunctionDef and function.node.decorators
        if (
            is_nested
            or self._mentions[function.name] > 1
            or (is_decorated and _is_traced(function))
        ):
            self._helpers.append(function)
        else:
            self._run(function)

    def _run(self, function: Function) -> None:
        runs = self._program.runs.get(function.node, ())
        if function.node not in self._tried and all(frame.is_pruned for frame in runs):
            self._tried.add(function.node)
            self._program.run_generic(function)

    def _trace_method(self, cls: Class, name: str) -> None:
        """A base class's jitted method may call this class's overrides."""
        member = cls.lookup(name) or UNKNOWN
        if transforms := transforms_of(member):
            is_own = name in cls.members
            if is_own and self._is_covered(transforms[0]):
                return
            receiver = self._program.instances.generic(cls)
            method = self._program.attribute(receiver, name)
            if type(method) is Method and type(method.function) is Descriptor:
                method = Method(method.function.function, receiver)
            self._tried.add(transforms[0].site.node)
            # An inherited method is traced on behalf of the class, which may be in another file.
            site = transforms[0].site if is_own else cls.frame.site(cls.node.name)
            self._call(method, cls.frame, transforms[0], site)

    def _trace(self, transformed: Transformed, frame: Frame) -> None:
        function = unwrap(transformed)
        is_ours = transformed.site.unit in self._units or (
            type(function) is Function and function.closure.unit in self._units
        )
        if is_ours and not frame.owner and transformed.site.node not in self._tried:
            self._tried.add(transformed.site.node)
            if not self._is_covered(transformed):
                self._call(transformed, frame, transformed, transformed.site)

    def _is_covered(self, transformed: Transformed) -> bool:
        frames = self._program.traces.get(transformed.site.node)
        if frames is None:
            return False
        # Another static value may take a branch that the calls in this file do not.
        return not transformed.options or not all(frame.is_pruned for frame in frames)

    def _call(self, callee: Value, frame: Frame, transformed: Transformed, site: Site) -> None:
        call = self._program.imagined_call(frame, transformed.site.node)
        call.imagined_at = site
        self._program.call(call, callee, _likely_arguments(callee, transformed), Context())


def _likely_arguments(callee: Value, transformed: Transformed) -> Arguments:
    """The required arguments, and the optional ones that are static or default to None."""
    innermost = transforms_of(transformed)[-1].function
    known = [wrapped_function(each) or each for each in options_of(innermost)]
    signature = signature_of(callee)
    if signature is None and callee is transformed:
        signature = next(filter(None, map(signature_of, known)), None)
    if signature is None:
        return Arguments([], {}, is_open=True)
    required = [name for name in signature.positional if name not in signature.optional]
    likely = {*(static_keys(transformed, given()) or ()), *_defaulting_to_none(unwrap(callee))}
    keywords = {
        name: Argument(ANY_OR_DEFAULT if name in signature.optional else UNKNOWN)
        for name in (*signature.positional[len(required) :], *signature.keyword_only)
        if name in likely or name not in signature.optional
    }
    is_open = bool(signature.star or signature.double_star)
    return Arguments([Argument(UNKNOWN)] * len(required), keywords, is_open)


def _defaulting_to_none(function: Value) -> list[str]:
    parameters = syntax.named_parameters(function.node) if type(function) is Function else []
    return [each.name.value for each in parameters if syntax.dotted(each.default) == "None"]


def _affected_by(cls: Class, any_may_be_traced: bool) -> list[Definition]:
    """What a class inherits that may use something that the class itself defines or stores."""
    inherited = [each for base in cls.lineage[1:] for each in base.definitions]
    if not any_may_be_traced and not any(each.may_be_wrapped for each in inherited):
        return []
    found: list[Definition] = []
    words = _names_given(cls.definitions) - CONSTRUCTORS
    while reached := [each for each in inherited if not words.isdisjoint(each.unit.words)]:
        inherited = [each for each in inherited if words.isdisjoint(each.unit.words)]
        found += reached
        words = _names_given(reached)
    return found


def _names_given(definitions: list[Definition]) -> set[str]:
    return {name for each in definitions for name in (*each.names, *each.unit.stored_attributes)}


def _is_traced(function: Function) -> bool:
    return any(type(call.result) is Transformed for call in function.closure.calls.values())
