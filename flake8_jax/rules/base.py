"""What every rule has: the frame it is looking at, and a way to report."""

import enum
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Call, Context, Frame
from flake8_jax.analysis.repetition import tests_an_error
from flake8_jax.analysis.values import Value
from flake8_jax.finding import Fix
from flake8_jax.source.piece import Site

FixBuilder = Callable[[], Fix | None]


class Calls(enum.Flag):
    TRANSFORMING = enum.auto()  # applies a transform, or passes through one
    TRACED = enum.auto()  # lies in traced code, or in a function defined there
    OTHER = enum.auto()
    ALL = TRANSFORMING | TRACED | OTHER


class Report(NamedTuple):
    site: Site
    message: str
    fixes: list[FixBuilder | None]  # one for each frame that reports it


class Rule(cst.CSTVisitor):
    """A visitor that is shown each node that evaluation reached, once for each frame."""

    code: ClassVar[str]
    # The mistake raises, so code that expects an exception is making it on purpose.
    raises: ClassVar[bool] = False
    # Also look at imported functions that this file traces, and report at this file's call.
    follows_imports: ClassVar[bool] = False

    # Most calls are of no interest, and saying which here saves showing them to the rule.
    calls: ClassVar[Calls] = Calls.ALL

    frame: Frame
    context: Context

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self.facts = facts
        self.reports: dict[cst.CSTNode, Report] = {}

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        """False if the file as a whole cannot hold the mistake."""
        return True

    def value(self, node: cst.CSTNode | None) -> Value:
        return self.frame.value(node)

    def call(self, node: cst.CSTNode) -> Call:
        return self.frame.calls[node]

    def site(self, node: cst.CSTNode) -> Site:
        return self.frame.site(node)

    @property
    def transform(self) -> str:
        """The name of the transform that traces this code."""
        contexts = [self.context, *[frame.context for frame in self.frame.enclosing()]]
        return next((each.tracing.label for each in contexts if each.tracing), "tracing")

    def line(self, site: Site) -> str:
        """How a message refers to another place."""
        module, number = site.unit.module, site.range.start.line
        if module is self.facts.module or module.path is None:
            return f"line {number}"
        return f"{module.path.name}:{number}"

    def report(self, at: cst.CSTNode | Site, message: str, fix: FixBuilder | None = None) -> None:
        site = at if isinstance(at, Site) else self.site(at)
        if self.raises and (self.context.expects_error or tests_an_error(self.frame)):
            return
        if site.unit.module is not self.facts.module:
            call = self._entry_call() if self.follows_imports else None
            if call is None:
                return
            site, message, fix = call.site, f"in {self.line(site)}, {message}", None
        self.reports.setdefault(site.node, Report(site, message, [])).fixes.append(fix)

    def _entry_call(self) -> Call | None:
        """The call in the checked file that leads to the present frame."""
        frames = [self.frame]
        for frame in frames:
            for call in frame.callers:
                if call.frame.unit.module is self.facts.module:
                    return None if call.is_imagined else call
                if call.frame not in frames:
                    frames.append(call.frame)
        return None


def callee_name(call: Call) -> str:
    """The called function, as the code spells it."""
    node = call.node
    return call.frame.site(node.func if type(node) is cst.Call else node).brief
