"""Whether each repetition needs a program of its own anyway: another model, shape or setting."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.transforms import PARTIALS, TRANSFORMS, Traces
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Store
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Birth,
    Born,
    Const,
    Container,
    Function,
    Partial,
    Scalar,
    Transformed,
    Tree,
    Value,
    is_jax,
    unwrap,
)
from flake8_jax.queries import concretization
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import Repeat, Runs
from flake8_jax.source import syntax

_Expression = tuple[Frame, cst.CSTNode]
_DATA_METHODS = arrays.ARRAY_METHODS | arrays.CONCRETIZING_METHODS | {"get", "items", "values"}


class Sweep:
    """The settings of one repetition: a loop's items, or the arguments that differ by caller."""

    def __init__(self, facts: Facts, repeat: Repeat) -> None:
        self._definitions = facts[Definitions]
        self._runs = facts.program.runs
        self._repeat = repeat
        self._frame = repeat.step.frame
        self._known: dict[tuple[Frame, str], bool] = {}
        self._items: set[str] = set()
        self._parameters: set[tuple[cst.CSTNode, str]] = set()
        if loop := repeat.loop:
            node = loop.node
            self._items = syntax.names_in(node.target) if type(node) is cst.For else loop.assigned
        elif type(repeat.step) is Call:
            for target in repeat.step.targets:
                self._parameters.update(_differing(facts, target.frame))

    def is_listed_in(self, function: Value, birth: Birth) -> bool:
        """Whether a function is built, in the loop itself, from each of a few listed values."""
        if self._repeat.runs is not Runs.SEVERAL or birth.frame is not self._frame:
            return False
        inner = unwrap(function)
        is_captured = type(inner) is Function and self._captures(inner)
        return bool(self._items) and (is_captured or self.varies(birth.frame, birth.node))

    def changes_program(self, use: Call, function: Value, jit: Transformed | None) -> bool:
        if not self._items and not self._parameters:
            return False
        return any(self.varies(*each) for each in self._deciding(use, function, jit))

    def _deciding(
        self, use: Call, function: Value, jit: Transformed | None
    ) -> Iterator[_Expression]:
        """The expressions that a compiled program is specialised to."""
        if birth := getattr(function, "birth", None):
            yield from _wrapped(birth.frame, birth.node)
        if jit and jit.birth:
            yield from ((jit.birth.frame, each.site.node) for _, each in jit.options if each.site)
        for crossing in use.crossings:
            if crossing.transformed.transform.traces is not Traces.ARRAYS:
                settings = [a for a in crossing.static.values() if not isinstance(a.value, Born)]
                yield from _written(use, Arguments(settings, {}))
        if self._repeat.runs is Runs.SEVERAL:
            yield from ((use.frame, guard.test) for guard in flow.guards_of(use) if guard.test)
        steps = self._repeat.loop.steps if self._repeat.loop else ()
        for call in (*steps, *use.frame.calls.values()):
            if type(call) is Call and (call.frame is not use.frame or call.index < use.index):
                yield from _sizes(call)
        for frame in use.frames_reached():
            yield from _fixed_by_tracing(frame)

    def _captures(self, function: Function) -> bool:
        return any(self._varies(function.closure, n) for n in syntax.free_names(function.node))

    def varies(self, frame: Frame, node: cst.CSTNode) -> bool:
        """Whether an expression is computed from a setting, other than through an array."""
        if type(node) is cst.Name:
            return not is_jax(frame.value(node)) and self._varies(frame, node.value)
        if type(node) is cst.Attribute and node.attr.value in arrays.STATIC_ATTRIBUTES:
            return False
        if type(node) is cst.Attribute or type(node) is cst.Arg:
            return self.varies(frame, node.value)
        if isinstance(node, cst.Lambda | cst.FunctionDef):
            return False
        is_length = node in frame.calls and frame.calls[node].name == "builtins.len"
        return not is_length and any(self.varies(frame, each) for each in syntax.children(node))

    def _varies(self, frame: Frame, name: str) -> bool:
        scopes = (each for each in frame.enclosing() if each.function and name in each.variables)
        owner = next(scopes, None if self._frame.function else self._frame)
        if owner is None:
            return False
        if (owner, name) not in self._known:
            self._known[owner, name] = False
            self._known[owner, name] = self._is_fed(owner, name)
        return self._known[owner, name]

    def _is_fed(self, frame: Frame, name: str) -> bool:
        loop, function = self._repeat.loop, frame.function
        stores = self._definitions.stores(frame, name)
        if loop and frame is self._frame:
            stores = [each for each in stores if each.context.within(loop)]
            if name in self._items:
                return not any(is_jax(each.value) for each in stores)
        elif function and (function.node, name) in self._parameters:
            return True
        elif function and name in frame.parameters and not is_jax(frame.parameters[name]):
            for call in [each for run in self._runs[function.node] for each in run.real_callers]:
                bound = [t.bound[name] for t in call.targets if name in t.bound]
                written = _written(call, Arguments(bound, {}))
                if not bound and type(call.node) is cst.Call:  # it follows a `*`
                    written = [(call.frame, each) for each in call.node.args[-1:] if not each.star]
                if any(self.varies(*each) for each in written):
                    return True
        if any(map(_is_carried, stores)):
            return False
        sources = [(s.frame, s.source) for s in stores if s.source and not is_jax(s.value)]
        return any(self.varies(*each) for each in sources)


def _is_carried(store: Store) -> bool:
    """State, such as `state = step(state, batch)`, keeps its kind from pass to pass."""
    return store.source is not None and store.name in syntax.names_in(store.source)


def _differing(facts: Facts, frame: Frame) -> Iterator[tuple[cst.CSTNode, str]]:
    if frame.function:
        runs = [run for run in facts.program.runs[frame.function.node] if run.real_callers]
        for name in frame.parameters:
            values = {run.parameters.get(name, UNKNOWN) for run in runs} - {UNKNOWN}
            if len(values) > 1 and not any(isinstance(each, Array | Tree) for each in values):
                yield frame.function.node, name


def _wrapped(frame: Frame, node: cst.CSTNode) -> list[_Expression]:
    """The `model.apply` of `vmap(partial(model.apply, params))`."""
    while type(node) is cst.Call:
        call = frame.calls.get(node)
        if not node.args or not call or call.name not in PARTIALS.union(TRANSFORMS):
            return []
        node = node.args[0].value
    return [] if isinstance(frame.value(node), Function | Partial) else [(frame, node)]


def _written(call: Call, arguments: Arguments) -> list[_Expression]:
    return [(call.frame, each.site.node) for each in arguments.all() if each.site]


def _sizes(call: Call) -> list[_Expression]:
    written = _written(call, call.arguments)
    return [each for each in written if concretization.is_size(call, each[1])]


def _fixed_by_tracing(frame: Frame) -> Iterator[_Expression]:
    """Sizes, Python branches and loops, and the functions and models that traced code calls."""
    for node, _ in frame.reached:
        if isinstance(node, cst.If | cst.IfExp):
            yield frame, node.test
        elif type(node) is cst.Subscript:
            yield from ((frame, each) for each in node.slice if type(each.slice) is cst.Slice)
        elif type(node) is cst.Call:
            call = frame.calls[node]
            yield from _sizes(call)
            is_data = isinstance(frame.value(call.receiver), Const | Scalar | Container | Array)
            is_known = is_data or isinstance(call.callee, Function | Partial | Transformed)
            if call.name == "builtins.range" or call.method_name == "reshape":
                yield from _written(call, call.arguments)
            elif not is_known and call.method_name not in _DATA_METHODS:
                yield frame, node.func
