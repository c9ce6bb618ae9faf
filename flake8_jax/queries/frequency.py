"""How often code runs, and whether it runs outside any trace."""

import enum
import heapq
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import arrays, timing
from flake8_jax.library.names import words
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Loop, Step, Store, stores_in
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import Const, Container, External, Function, Scalar, is_jax
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS

_SETTING_UP = words("init initialize initialise setup build")
_STEPPING = words("__call__ __next__")
_TRACEABLE = words("jax.debug.print jax.block_until_ready")
_CONVERSIONS = words("builtins.float numpy.array numpy.asarray")
_REASONS = 8  # kept for each function, the strongest first
_RUNNERS = words("pytest hypothesis")
_FIXTURES = words("benchmark capfd caplog capsys monkeypatch recwarn request tmp_path tmpdir")


class Runs(enum.IntEnum):
    ONCE = enum.auto()
    UNKNOWN = enum.auto()  # its callers are elsewhere
    SEVERAL = enum.auto()  # from a few places, or for each of a few listed values
    MANY = enum.auto()


class Repeat(NamedTuple):
    """Why code runs again."""

    runs: Runs
    # The head of a loop, a second call, a store that advances an object, or a function's start.
    step: Step
    loop: Loop | None = None


def is_test(frame: Frame) -> bool:
    """Whether this code belongs to what pytest or unittest would collect and could call."""
    if frame.unit.module.is_test:
        return True
    *_, top = (frame, *[each for each in frame.enclosing() if each.function])
    if top.function is None:
        return False
    owner = top.function.closure.owner
    if owner and any(_is_test_case(base) for cls in owner.lineage for base in cls.node.bases):
        return True
    if not top.function.name.startswith("test"):
        return False
    if owner and (not owner.name.startswith("Test") or owner.defines("__init__")):
        return False
    return _is_test_name(top.function.name) and _runner_can_call(top.function, bool(owner))


def _is_test_case(base: cst.Arg) -> bool:
    return (syntax.dotted(base.value) or "").endswith("TestCase")


def _is_test_name(name: str) -> bool:
    return name.startswith("test") and name[4:5] in "_" + name[4:5].upper()


def _runner_can_call(function: Function, is_method: bool) -> bool:
    """A runner passes only fixtures and listed cases, unlike the caller of `test_step(batch)`."""
    needed = [each for each in named_parameters(function.node)[is_method:] if not each.default]
    imports = function.closure.unit.module.imports.values()
    packages = {each.module.partition(".")[0] for group in imports for each in group}
    return not _RUNNERS.isdisjoint(packages) or all(p.name.value in _FIXTURES for p in needed)


def tests_an_error(frame: Frame) -> bool:
    """A test that expects an exception may define its faulty code outside the `with`."""
    is_named = any(_is_test_name(f.function.name) for f in frame.enclosing() if f.function)
    return (is_named or is_test(frame)) and any("raises" in w.lower() for w in frame.unit.words)


def sets_up(function: Function) -> bool:
    """Whether its name says that a function runs once for each object."""
    return not _SETTING_UP.isdisjoint(function.name.split("_"))


def is_sweep(loop: Loop) -> bool:
    """Whether a loop tries each of some listed settings."""
    iterable = loop.iterable
    if type(iterable) is External:
        return iterable.name == "itertools.product()"
    return type(iterable) is Container and (
        iterable.items is not None or iterable.kind == "dict_items"
    )


def advancing_store(frame: Frame) -> Store | None:
    """Where a public method of a plain class gives an attribute that it reads a new value."""
    function = frame.function
    owner = function.closure.owner if function else None
    if function is None or owner is None or owner.is_pytree or owner.traits.stateful:
        return None
    is_private = function.name.startswith("_") and function.name not in _STEPPING
    if is_private or sets_up(function) or function.name in CONSTRUCTORS:
        return None
    receiver = next(iter(frame.parameters.values()), None)
    first_reads: dict[str, cst.Attribute] = {}
    for instance, node in frame.attribute_reads:
        if instance is receiver:
            first_reads.setdefault(node.attr.value, node)
    for store in stores_in(frame.steps):
        read = first_reads.get(store.attribute or "")
        if read and store.instance is receiver and not store.in_place:
            is_built_on = frame.site(read).range.start <= store.site.range.start or (
                store.source is not None and read in syntax.walk(store.source)
            )
            if is_built_on and type(store.value) is not Const and not is_first_time_only(store):
                return store
    return None


def is_first_time_only(step: Step) -> bool:
    """Whether a test such as `is None`, `not in`, `not ready` or `== 0` stands before a step."""
    return any(_holds_once(step.frame, g.test, g.arm) for g in flow.guards_of(step) if g.test)


def _holds_once(frame: Frame, test: cst.BaseExpression, arm: int) -> bool:
    if type(test) is cst.BooleanOperation:
        return any(_holds_once(frame, each, arm) for each in (test.left, test.right))
    if type(test) is cst.UnaryOperation:
        asked = frame.calls.get(test.expression)
        is_missing = asked is not None and asked.name == "builtins.hasattr"
        return arm == 0 and (is_missing or _is_set_here(frame, test.expression))
    if type(test) is not cst.Comparison:
        return False
    operator, left = type(test.comparisons[0].operator), frame.value(test.left)
    if operator is cst.Equal:
        is_index = type(left) is Scalar and left.varies is not None and type(test.left) is cst.Name
        return arm == 0 and is_index
    if operator in (cst.Is, cst.IsNot):
        return arm == (operator is cst.IsNot) and _is_set_here(frame, test.left)
    is_absent = operator in (cst.In, cst.NotIn) and arm == (operator is cst.In)
    return is_absent and _is_set_here(frame, test.comparisons[0].comparator, is_filled=True)


def _is_set_here(frame: Frame, tested: cst.BaseExpression, *, is_filled: bool = False) -> bool:
    """Whether a function sets, under a test, what that tests: it notes that the work is done."""
    name = syntax.dotted(tested)
    if name is None or (name in frame.parameters and not is_filled):
        return False
    stores = [each for each in stores_in(frame.steps) if each.context.guard]
    nodes = [getattr(each.node, "value", None) if is_filled else each.node for each in stores]
    return name in map(syntax.dotted, nodes)


def repeating_loop(step: Step) -> Loop | None:
    """The innermost loop that comes back to a step: not one that is left straight after it."""
    loop = step.context.loop
    for node in step.site.ancestors() if loop else ():
        if loop is None or node is loop.node:
            break
        if type(node) is cst.IndentedBlock:
            last = syntax.flatten(node.body[-1:])[-1]
            if isinstance(last, cst.Return | cst.Raise | cst.Break):
                return loop.outer if type(last) is cst.Break else None
    return loop


def _needs_the_host(call: Call) -> bool:
    if call.name.startswith("tqdm.") or call.name in timing.CLOCKS | timing.JAX_WAITS - _TRACEABLE:
        return True
    if call.method_name in arrays.CONCRETIZING_METHODS:
        return is_jax(call.frame.value(call.receiver))
    return call.name in _CONVERSIONS and is_jax(call.arguments.value(0))


class Frequency:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._repeats: dict[cst.CSTNode, list[Repeat]] = {}
        self._eager: dict[Frame, bool] = {}
        self._on_host: dict[Frame, bool] = {}
        self._compiled: dict[cst.CSTNode, bool] = {}

    def callers(self, frame: Frame) -> list[Call]:
        """The calls of a frame's function in the checked file, with any arguments."""
        frames = self._program.runs[frame.function.node] if frame.function else []
        calls = [call for each in frames for call in each.real_callers]
        return [call for call in calls if call.frame.unit.module is self._program.module]

    def runs(self, frame: Frame) -> Runs:
        return self.runs_in(frame, None)

    def runs_in(self, frame: Frame, loop: Loop | None) -> Runs:
        return max((each.runs for each in self.repeats(frame, loop)), default=Runs.ONCE)

    def repeats(self, frame: Frame, loop: Loop | None) -> list[Repeat]:
        """Each reason why code in a frame, and in one of its loops, runs more than once."""
        function = frame.function
        if is_test(frame):
            return []
        own = [
            Repeat(Runs.SEVERAL if is_sweep(each) else Runs.MANY, each.steps[0], each)
            for each in (loop.chain() if loop else ())
        ]
        if function is None or function.memoised:
            return own
        if function.node not in self._repeats:
            self._repeats[function.node] = []
            found = dict.fromkeys(self._of_function(frame, function))
            self._repeats[function.node] = heapq.nlargest(_REASONS, found, lambda each: each.runs)
        return own + self._repeats[function.node]

    def _of_function(self, frame: Frame, function: Function) -> Iterator[Repeat]:
        frames = self._program.runs[function.node]
        seen = [call for each in frames for call in each.real_callers]
        calls = [call for call in seen if not call.context.staged and not is_test(call.frame)]
        if not calls and function.name != "main" and function.name not in CONSTRUCTORS:
            advance = advancing_store(frame)
            yield Repeat(Runs.MANY, advance) if advance else Repeat(Runs.UNKNOWN, frame.steps[0])
        for call in calls:
            if not is_first_time_only(call):
                yield from self.repeats(call.frame, repeating_loop(call))
        # Library code that calls a helper twice may itself be compiled by its users.
        places = {c.node: c for c in calls if c.context.guard is None and self.is_on_host(c.frame)}
        if len(places) > 1:
            yield Repeat(Runs.SEVERAL, list(places.values())[1])

    def is_eager(self, frame: Frame) -> bool:
        """Whether this code, or a caller, runs on the host or does what only works there."""
        if frame not in self._eager:
            self._eager[frame] = False
            self._eager[frame] = not frame.context.staged and (
                self.is_on_host(frame)
                or advancing_store(frame) is not None
                or any(map(_needs_the_host, frame.calls.values()))
                or any(self.is_eager(call.frame) for call in frame.real_callers)
            )
        return self._eager[frame]

    def is_on_host(self, frame: Frame) -> bool:
        """Whether module code is seen to reach this frame without entering a trace."""
        if frame not in self._on_host:
            self._on_host[frame] = frame.function is None and frame.owner is None
            calls = frame.real_callers
            if not frame.context.staged and any(self.is_on_host(call.frame) for call in calls):
                self._on_host[frame] = True
        return self._on_host[frame]

    def minds_recompiles(self, frame: Frame) -> bool:
        """Tests recompile on purpose, and compiled code does so only while it is traced."""
        return not is_test(frame) and not self._may_be_compiled(frame)

    def _may_be_compiled(self, frame: Frame) -> bool:
        """Whether this code is compiled, or has no known caller and is compiled somewhere else."""
        if frame.context.staged:
            return True
        if frame.function is None or self.is_on_host(frame):
            return False
        node = frame.function.node
        if node not in self._compiled:
            self._compiled[node] = False
            calls = frame.real_callers
            self._compiled[node] = (
                any(each.context.staged for each in self._program.runs[node])
                or any(self._may_be_compiled(each) for each in list(frame.enclosing())[1:])
                or (bool(calls) and all(self._may_be_compiled(call.frame) for call in calls))
            )
        return self._compiled[node]
