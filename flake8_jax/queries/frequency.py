"""How often code runs, and whether it runs outside any trace."""

import enum

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.model.frames import Call, Frame, Loop
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import Container, External, Function
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS

_SETTING_UP = words("init initialize initialise setup build")
_RUNNERS = words("pytest hypothesis")
_FIXTURES = words("benchmark capfd caplog capsys monkeypatch recwarn request tmp_path tmpdir")


class Runs(enum.IntEnum):
    ONCE = enum.auto()
    UNKNOWN = enum.auto()  # its callers are elsewhere
    SEVERAL = enum.auto()  # from a few places, or for each of a few listed values
    MANY = enum.auto()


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


class Frequency:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._runs: dict[cst.CSTNode, Runs] = {}
        self._on_host: dict[Frame, bool] = {}
        self._compiled: dict[cst.CSTNode, bool] = {}

    def callers(self, frame: Frame) -> list[Call]:
        """The calls of a frame's function in the checked file, with any arguments."""
        frames = self._program.runs[frame.function.node] if frame.function else []
        calls = [call for each in frames for call in each.real_callers]
        return [call for call in calls if call.frame.unit.module is self._program.module]

    def runs(self, frame: Frame) -> Runs:
        function = frame.function
        if function is None or function.memoised or is_test(frame):
            return Runs.ONCE
        if function.node not in self._runs:
            self._runs[function.node] = Runs.UNKNOWN
            self._runs[function.node] = self._count(frame, function.name)
        return self._runs[function.node]

    def _count(self, frame: Frame, name: str) -> Runs:
        calls = [c for c in self.callers(frame) if not c.context.staged and not is_test(c.frame)]
        if not calls:
            return Runs.ONCE if name == "main" or name in CONSTRUCTORS else Runs.UNKNOWN
        found = [self.runs_in(call.frame, call.context.loop) for call in calls]
        # Library code that calls a helper twice may itself be compiled by its users.
        places = {c.node for c in calls if c.context.guard is None and self.is_on_host(c.frame)}
        return max(*found, Runs.SEVERAL if len(places) > 1 else Runs.ONCE)

    def runs_in(self, frame: Frame, loop: Loop | None) -> Runs:
        if loop is None or is_test(frame):
            return self.runs(frame)
        return (
            max(self.runs(frame), Runs.SEVERAL) if all(map(is_sweep, loop.chain())) else Runs.MANY
        )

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
