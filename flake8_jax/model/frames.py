"""What evaluation records. A frame is one run of a function over abstract arguments."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import libcst as cst

from flake8_jax.library.transforms import ControlFlow
from flake8_jax.model.sight import LostSight
from flake8_jax.model.values import UNKNOWN, Argument, Birth, Function, Instance, Transformed, Value
from flake8_jax.source import syntax
from flake8_jax.source.outline import Unit
from flake8_jax.source.piece import Site

if TYPE_CHECKING:
    from flake8_jax.model.classes import Class
    from flake8_jax.model.signatures import Arguments


class Tracing(NamedTuple):
    label: str
    staged: bool  # every jnp result is a tracer
    compiled: bool
    depth: int
    is_ours: bool  # it began in the checked file
    staged_at: int = 0  # the depth of the innermost transform that stages
    trains: bool = False  # the parameters of layers, which are out of sight, are differentiated


@dataclass(eq=False, slots=True)
class Loop:
    node: syntax.Loop
    outer: Loop | None
    guard: Guard | None
    assigned: set[str]
    header: cst.BaseExpression | None = None  # what it iterates over; None for `while`
    iterable: Value = UNKNOWN
    length: Value = UNKNOWN
    steps: list[Step] = field(default_factory=list)  # those of inner loops too
    entry: dict[str, Value] = field(default_factory=dict)  # what it assigns, before the first pass
    exit: dict[str, Value] = field(default_factory=dict)  # and after it
    has_break: bool = False

    @property
    def head(self) -> Step:
        """The step at which each pass starts."""
        return self.steps[0]

    def chain(self) -> Iterator[Loop]:
        loop: Loop | None = self
        while loop:
            yield loop
            loop = loop.outer


class Context(NamedTuple):
    tracing: Tracing | None = None
    expects_error: bool = False
    loop: Loop | None = None
    guard: Guard | None = None

    @property
    def staged(self) -> bool:
        return self.tracing is not None and self.tracing.staged

    @property
    def compiled(self) -> bool:
        return self.tracing is not None and self.tracing.compiled

    @property
    def depth(self) -> int:
        return self.tracing.depth if self.tracing else 0

    def within(self, loop: Loop | None) -> bool:
        return self.loop is not None and any(each is loop for each in self.loop.chain())


class Step:
    """A point in a frame's control-flow graph. `before` holds the steps that lead to it."""

    __slots__ = ("before", "context", "evaluated", "frame", "index", "node")

    def __init__(self, node: cst.CSTNode, frame: Frame, context: Context) -> None:
        self.node = node
        self.frame = frame
        self.context = context
        self.index = -1
        self.evaluated = 0  # how many of the frame's expressions had a value by then
        self.before: Steps = ()

    @property
    def site(self) -> Site:
        return Site(self.node, self.frame.unit)


Steps = tuple[Step, ...]


class Guard(Step):
    """The start of one arm of a branch. The steps in the arm have it in their context."""

    arm = 0
    test: cst.BaseExpression | None = None
    size = 0  # how many steps the arm holds
    is_check = False  # every other arm raises

    @property
    def branch(self) -> cst.CSTNode:
        return self.node

    def chain(self) -> Iterator[Guard]:
        """This arm, and each one around it."""
        guard: Guard | None = self
        while guard:
            yield guard
            guard = guard.context.guard

    def holds(self, step: Step) -> bool:
        """Whether a step of the same flow lies in this arm."""
        return self.index <= step.index <= self.index + self.size


class Merge(Step):
    """The paths through a branch or a loop meet again."""

    start: Step  # the first step of that branch or loop


class Read(Step):
    """A statement starts to evaluate this expression."""


class Return(Step):
    """This expression is returned."""


class Yield(Step):
    """A generator hands control back."""


class Operation(Step):
    """An operator is applied to a JAX array."""


class Duration(Step):
    """One clock reading is subtracted from another."""


class Force(Step):
    """Python needs this expression's concrete value, to test or format it."""


class Store(Step):
    """This target is assigned, or changed in place."""

    value: Value = UNKNOWN
    whole: cst.CSTNode | Loop | None = None  # the expression assigned, or the loop that gives items
    path: tuple[int | slice, ...] = ()  # the part of that which is unpacked into the target
    owner: Value = UNKNOWN  # the object whose attribute or item is stored
    in_place: bool = False  # the target keeps its object, whose contents change

    @property
    def name(self) -> str | None:
        """The target, if it is a variable or a chain of attributes."""
        return syntax.dotted(self.node)

    @property
    def mutator(self) -> Call | None:
        """The call of `append` or the like that makes it."""
        call = self.frame.steps[self.index - 1]
        return call if self.in_place and type(call) is Call else None

    @property
    def instance(self) -> Instance | None:
        """The `obj` of a store to `obj.a`, or into it."""
        node = self._outside_subscripts()
        owner = self.frame.value(node.value) if type(node) is cst.Attribute else None
        return owner if type(owner) is Instance else None

    @property
    def attribute(self) -> str | None:
        """The `a` of a store to `obj.a`, or into it."""
        node = self._outside_subscripts()
        return node.attr.value if type(node) is cst.Attribute and self.instance else None

    def _outside_subscripts(self) -> cst.CSTNode:
        node = self.node
        while type(node) is cst.Subscript:
            node = node.value
        return node


def stores_in(steps: Iterable[Step]) -> list[Store]:
    return [step for step in steps if type(step) is Store]


def stores_to(name: str | None, steps: Iterable[Step]) -> list[Store]:
    return [step for step in steps if name and type(step) is Store and step.name == name]


class Role(enum.Enum):
    CALLED = enum.auto()
    LOOP_BODY = enum.auto()
    BRANCH = enum.auto()


class Target(NamedTuple):
    frame: Frame
    bound: dict[str, Argument]
    role: Role


class Crossing(NamedTuple):
    """A call's passage through a transform."""

    transformed: Transformed
    context: Context
    static: dict[str, Argument]
    donated: list[Argument]
    arguments: Arguments  # before they are traced
    output: Value = UNKNOWN  # what the function returns inside the transform


class Call(Step):
    """A call. A decorator, a property and an overloaded operator or index make one too."""

    def __init__(
        self, node: cst.CSTNode, frame: Frame, context: Context, callee: Value, arguments: Arguments
    ) -> None:
        super().__init__(node, frame, context)
        self.callee = callee
        self.arguments = arguments  # for a library function, with those that partials added
        self.result = UNKNOWN
        self.name = ""  # of the library function that it reaches
        self.targets: list[Target] = []
        self.crossings: list[Crossing] = []
        self.control_flow: tuple[ControlFlow, list[Value]] | None = None
        self.lost_sight: LostSight | None = None  # why some code that it runs was not followed
        self.imagined_at: Site | None = None  # for an imagined call whose node lies in another unit
        self.is_ahead_of_time = False  # `.lower(...)`, which traces but does not run
        self.is_statement = False  # its result is dropped, so it is made for its effect
        self.has_setup = False  # a timeit call that runs a function first

    @property
    def site(self) -> Site:
        return self.imagined_at or Site(self.node, self.frame.unit)

    def aside(self) -> Call:
        """A call from the same place, of code that may run because of this one."""
        call = Call(self.node, self.frame, self.context, UNKNOWN, self.arguments)
        call.index = len(self.frame.steps) - 1
        return call

    @property
    def birth(self) -> Birth:
        """That of what it returns."""
        return Birth(self.frame, self.context.loop, self.node)

    @property
    def is_opaque(self) -> bool:
        """Whether it runs code that cannot be seen, and that has no library's name either."""
        return self.lost_sight is not None and self.lost_sight is not LostSight.OUTSIDE_LIBRARY

    @property
    def is_imagined(self) -> bool:
        """Whether it stands for callers that cannot be seen."""
        return self.index < 0

    @property
    def method_name(self) -> str:
        """The `m` of `x.m(...)`, whatever x is."""
        function = self.node.func if type(self.node) is cst.Call else None
        return function.attr.value if type(function) is cst.Attribute else ""

    @property
    def receiver(self) -> cst.BaseExpression | None:
        """The `x` of `x.m(...)`."""
        function = self.node.func if type(self.node) is cst.Call else None
        return function.value if type(function) is cst.Attribute else None

    @property
    def is_transforming(self) -> bool:
        """Whether it applies a transform, or passes through one."""
        return bool(self.crossings or self.control_flow) or type(self.result) is Transformed

    def frames_reached(self) -> list[Frame]:
        return [frame for target in self.targets for frame in target.frame.reachable()]

    def compilers(self) -> list[Crossing]:
        return [each for each in self.crossings if each.transformed.transform.compiles]


class Block(NamedTuple):
    """A `with` statement's body, as a range of steps."""

    item: cst.BaseExpression
    manager: Value
    opening: Step
    closing: Step


class Frame:
    """One evaluation of a function, or of a unit of module or class code."""

    def __init__(
        self,
        unit: Unit,
        context: Context,
        function: Function | None = None,
        owner: Class | None = None,
        parent: Frame | None = None,
        by_unit: dict[Unit, list[Frame]] | None = None,
    ) -> None:
        self.unit = unit
        self.context = context
        self.function = function
        self.owner = owner  # the class whose body this is
        self.position = 0  # how many definitions of that body come before it
        self.parent = function.closure if function else parent
        # Every frame of the evaluation. All of them share this one dict.
        self.by_unit: dict[Unit, list[Frame]] = (
            self.parent.by_unit if self.parent else {} if by_unit is None else by_unit
        )
        self.by_unit.setdefault(unit, []).append(self)
        self.script: Sequence[Frame] = ()  # the checked file's top-level frames, if it is one
        self.memo: dict[object, Any] = {}  # for `dataflow.memo`
        self.parameters: dict[str, Value] = {}
        self.variables: dict[str, Value] = {}
        self.abandoned: dict[str, Value] = {}  # bound on paths that ended; closures still see them
        self.outer_names: set[str] = set()  # declared global or nonlocal
        self.result = UNKNOWN
        self.values: dict[cst.CSTNode, Value] = {}
        self.reached: list[tuple[cst.CSTNode, Context]] = []
        self.steps: list[Step] = []  # a script's statements end up sharing one list
        self.exits: list[Step] = []
        self.tested: dict[cst.CSTNode, Step] = {}  # Python needs its truth, after that step
        self.calls: dict[cst.CSTNode, Call] = {}
        self.loops: dict[cst.CSTNode, Loop] = {}
        self.functions: list[Function] = []  # those that it defines
        self.durations: dict[cst.CSTNode, Step] = {}
        self.annotated: list[cst.AnnAssign] = []
        self.blocks: dict[cst.CSTNode, list[Block]] = {}
        self.callers: list[Call] = []
        self.is_pruned = False  # constants ruled out part of the code
        self.is_unread = False  # the code lies past a limit
        self.is_generator = False

    def value(self, node: cst.CSTNode | None) -> Value:
        return self.values.get(node, UNKNOWN) if node else UNKNOWN

    def site(self, node: cst.CSTNode) -> Site:
        return Site(node, self.unit)

    def mark(self) -> list[int]:
        """How much has been recorded, for `rewind`."""
        return [len(record) for record in self._records()]

    def rewind(self, mark: list[int], loop: Loop) -> None:
        """Forget what was recorded since a mark, which was made in `loop`."""
        dropped = self.steps[mark[0] :]
        for each in loop.chain():
            del each.steps[len(each.steps) - len(dropped) :]
        for call in (step for step in dropped if type(step) is Call):
            for target in call.targets:
                target.frame.callers = [each for each in target.frame.callers if each is not call]
        for record, size in zip(self._records(), mark, strict=True):
            while len(record) > size:
                record.popitem() if isinstance(record, dict) else record.pop()

    def _records(self) -> list[list[Any] | dict[Any, Any]]:
        return [
            self.steps,
            self.exits,
            self.values,
            self.tested,
            self.reached,
            self.calls,
            self.loops,
            self.functions,
            self.durations,
            self.annotated,
            self.blocks,
        ]

    def enclosing(self) -> Iterator[Frame]:
        """This frame, and those of the code around it."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    @property
    def real_callers(self) -> list[Call]:
        return [call for call in self.callers if not call.is_imagined]

    @property
    def method_of(self) -> Class | None:
        """The class whose body holds this code, at any depth."""
        return next((frame.owner for frame in self.enclosing() if frame.owner), None)

    def reachable(self, follow: Callable[[Call], bool] = lambda _: True) -> list[Frame]:
        """This frame, and every frame that its calls lead to."""
        found, seen = [self], {self}
        for frame in found:
            for call in filter(follow, frame.calls.values()):
                for target in call.targets:
                    if target.frame not in seen:
                        seen.add(target.frame)
                        found.append(target.frame)
        return found
