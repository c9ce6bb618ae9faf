"""What every rule has: the frame it is looking at, and a way to report."""

import enum
from collections.abc import Callable, Hashable, Iterable
from typing import ClassVar, NamedTuple

import libcst as cst

from flake8_jax.catalog import ROWS
from flake8_jax.finding import Fix, Severity
from flake8_jax.model.frames import Call, Context, Frame
from flake8_jax.model.values import Value
from flake8_jax.queries import trails
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.testing import is_test, tests_an_error
from flake8_jax.queries.tracing import branches
from flake8_jax.queries.trails import Stop
from flake8_jax.source.piece import Site

# It runs only when fixes are wanted, and raises NoFixError if there is none.
FixBuilder = Callable[[], Fix]


class Calls(enum.Flag):
    TRANSFORMING = enum.auto()  # applies a transform, or passes through one
    TRACED = enum.auto()  # lies in traced code, or in a function defined there
    OTHER = enum.auto()
    ALL = TRANSFORMING | TRACED | OTHER


class Report(NamedTuple):
    site: Site
    message: str
    level: Severity
    related: list[Stop]
    fixes: list[FixBuilder | str]  # one for each frame that reports it; a string says why not
    cause: Hashable
    # For a site in another module: the calls outside it that lead there from the analysed file.
    calls: list[Site]
    rests_on_callers: bool  # other arguments might not give the mistake
    awaits_callers: bool  # it stands only while no caller is in sight, in any file


class Rule(cst.CSTVisitor):
    """A visitor that is shown each node that evaluation reached, once for each frame."""

    code: ClassVar[str]
    # Why a finding that is reported without a fix has none.
    no_fix: ClassVar[str] = "the right change depends on what the code is meant to do"
    # The mistake raises, so code that expects an exception is making it on purpose.
    raises: ClassVar[bool] = False
    # It is a mistake only in traced code, so a finding shows the way from the transform.
    needs_tracing: ClassVar[bool] = False
    # It assumes the worst of a function that no caller in the file runs. Where an importer does
    # run the function, what the rule says of that run decides.
    callers_decide = False
    # A test may well do this on purpose, or at no cost, so only strict mode reports it there.
    spares_tests: ClassVar[bool] = False
    # By default a file of tests is checked only for what running it would not show.
    checks_test_files: ClassVar[bool] = False
    # Most calls are of no interest, and saying which here saves showing them to the rule.
    calls: ClassVar[Calls] = Calls.ALL
    # If any are given, it is shown only the calls of these library functions.
    callees: ClassVar[frozenset[str]] = frozenset()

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

    def finish(self) -> None:
        """Called after the last visit, in a frame that stands for the whole module."""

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

    def report(
        self,
        at: cst.CSTNode | Site,
        message: str,
        fix: FixBuilder | str | None = None,
        *,
        related: Iterable[Stop] = (),
        level: Severity | None = None,
        strict: bool = False,
        cause: Hashable = None,
    ) -> None:
        """A `strict` report is true but often harmless. Those of one `cause` are one finding."""
        site = at if isinstance(at, Site) else self.site(at)
        strict = strict or self._is_doubtful_here()
        if strict and not self.facts.settings.strict:
            return
        if self.raises and (self.context.expects_error or tests_an_error(self.frame)):
            return
        level = Severity.NOTE if strict else level or ROWS[self.code].level
        known = self.reports.get(site.node)
        if known is None or (known.level is Severity.NOTE and level is not Severity.NOTE):
            stops, calls = list(related), []
            is_elsewhere = site.unit.module is not self.facts.module
            if is_elsewhere and not (calls := self._way_to(site, stops)):
                return
            trail = trails.to_transform(self.frame) if self.needs_tracing else []
            fixes = known.fixes if known else []
            rests = is_elsewhere or trails.is_given_arguments(self.frame)
            awaits = self.callers_decide and not rests and site.unit is self.frame.unit
            known = Report(site, message, level, stops + trail, fixes, cause, calls, rests, awaits)
            self.reports[site.node] = known
        known.fixes.append(fix or self.no_fix)

    @property
    def is_imported(self) -> bool:
        return self.frame.unit.module is not self.facts.module

    def _is_doubtful_here(self) -> bool:
        if self.facts.module.is_test:
            return not self.checks_test_files
        if self.spares_tests and is_test(self.frame):
            return True
        guard = self.context.guard
        return self.needs_tracing and guard is not None and branches.is_a_fallback(guard)

    def _calls_here(self) -> list[Call]:
        """From the checked file to the present frame, if that is in an imported module."""
        module = self.facts.module
        if not self.is_imported:
            return []
        return trails.calls_to(self.frame, lambda call: call.frame.unit.module is module)

    def _way_to(self, site: Site, stops: list[Stop]) -> list[Site]:
        """Empty if nothing in the analysed file is seen to bring the mistake about."""
        if chain := self._calls_here():
            sites = map(trails.site_of, chain)
            return [each for each in sites if each.unit.module is not site.unit.module]
        return [each.site for each in stops if each.site.unit.module is self.facts.module][:1]


def callee_name(call: Call) -> str:
    """The called function, as the code spells it."""
    node = call.node
    return call.frame.site(node.func if type(node) is cst.Call else node).brief
