"""Whether a function that is made again and again may be made once, somewhere earlier.

Tracing it once freezes all that it reads. So it may not move if the code shows any of these:

- a variable that it uses, or that the code which it traces uses, is rebound in between;
- the code in between may write, pass on or call a method of an object that they use;
- they read a clock, a file, an iterator or a generator of NumPy's;
- making it can fail, and it would now be made where it was not before.
"""

from collections.abc import Collection, Iterator

import libcst as cst

from flake8_jax.dataflow import conditions, effects, origins
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.effects import Effect
from flake8_jax.dataflow.variables import assigned_by
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.preconditions import captures
from flake8_jax.library import transforms
from flake8_jax.library.names import JAX_LIBRARIES
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Loop, Step
from flake8_jax.model.values import Const, External, Instance, Module, Transformed, Value, is_jax
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit.arguments import static_arguments
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import CONSTRUCTORS, Kind, Outline, Unit
from flake8_jax.source.piece import Site, piece_of

_CAPTURED = "it captures `{}`, which would have to become an argument"
_WRAPPERS = transforms.PARTIALS.union(transforms.TRANSFORMS)
_BUILDERS = ("optax.", "jax.nn.initializers.", "jax.sharding.", "flax.linen.", "haiku.transform")
_CODE = (*JAX_LIBRARIES, "builtins", "functools", "math", "numpy", "operator")
_INERT = (
    cst.Name,
    cst.Attribute,
    cst.BaseNumber,
    cst.SimpleString,
    cst.Tuple,
    cst.Element,
    cst.Arg,
    cst.Lambda,
    cst.FunctionDef,
)


class Invariance:
    """Each method raises NoFixError if the code may not move to that place."""

    def __init__(
        self, facts: Facts, frame: Frame, moved: dict[cst.CSTNode, str], use: Call
    ) -> None:
        """`moved` names the function, after any local definitions that go with it."""
        self._facts, self._frame, self._moved, self._use = facts, frame, moved, use
        self._own = set(moved.values())
        at_once = [node for made in moved for node in _evaluated_at_once(made)]
        self._at_once = [node for node in at_once if syntax.dotted(node) not in self._own]
        self._making = [frame.calls[node] for node in self._at_once if node in frame.calls]
        self._run = [f for call in (use, *self._making) for f in call.frames_reached()]
        self._ancestors = frame.site(list(moved)[-1]).ancestors()
        read = captures.variables_read(facts, frame, moved, self._run)
        self._variables = [each for each in read if each.name not in self._own]
        self._objects = {
            each.name: captures.objects_in(origins.definitions(frame, each))
            for each in read
            if not captures.is_immutable(read[each])
        }
        for static in static_arguments(use):
            if static.node and static.site.node not in moved and static.name not in self._objects:
                self._objects[static.name] = captures.objects_in([static.node])
        self._refuse_new_values()

    def _refuse_new_values(self) -> None:
        for call in (*self._making, *(call for f in self._run for call in f.calls.values())):
            if Effect.HOST_STATE in effects.of_library(call):
                raise NoFixError(f"`{call.site.brief}` gives a new value each time")
        unsure = [call.node for call in self._making if Effect.UNSEEN in effects.kinds([call])]
        unsure += [n for n in self._at_once if isinstance(n, cst.NamedExpr | cst.Yield | cst.Await)]
        unsure += [n for n in self._at_once if type(n) is cst.Call and n not in self._frame.calls]
        if unsure:
            raise NoFixError(
                f"`{self._frame.site(unsure[0]).brief}` may not give the same each time"
            )

    def before(self, loop: Loop) -> None:
        rebound = set(assigned_by(loop.steps)).intersection(self._variables)
        names = {each.name for each in self._variables if each in rebound}
        self._refuse(names | self._captured() & loop.assigned, "the loop gives `{}` a new value")
        called = {f for step in loop.steps if type(step) is Call for f in step.frames_reached()}
        steps = [*loop.steps, *(step for frame in called for step in frame.steps)]
        self._refuse(self._changed_by(steps), "the loop may change `{}`")
        made = node_of(self._frame, list(self._moved)[-1])
        inner = self._ancestors[: self._ancestors.index(loop.node)]
        loops = [loop, *(self._frame.loops[n] for n in inner if n in self._frame.loops)]
        is_guarded = made is None or not conditions.on_every_pass(made.step, loop)
        is_guarded |= any(isinstance(each, cst.Try | cst.TryStar) for each in inner)
        if is_guarded or not all(map(_has_a_pass, loops)):
            self._refuse_failure(self._frame.site(loop.node), is_guarded)

    def _changed_by(self, steps: Collection[Step]) -> set[str]:
        """The names of the objects that it reads, and that these steps may change."""
        if not self._objects:
            return set()
        touched, run = [], set(self._run)
        for step in steps:
            function = step.frame.function
            if not (function and function.name in CONSTRUCTORS and step.frame in run):
                touched += captures.written_by(step)
            if step.frame not in run and step not in self._making and not self._leads_to_use(step):
                touched += captures.handed_over_by(step)
        changed = captures.objects_in(touched)
        return {name for name, objects in self._objects.items() if not objects.isdisjoint(changed)}

    def _leads_to_use(self, step: Step) -> bool:
        return step is self._use or (
            type(step) is Call and self._use.frame in step.frames_reached()
        )

    def _refuse_failure(self, loop: Site, is_guarded: bool) -> None:
        """For a loop that may never get as far as making it."""
        for node in self._at_once:
            if type(node) is cst.Name and not self._is_defined(node.value):
                if not scopes.is_bound_before(loop, node.value):
                    raise NoFixError(f"`{node.value}` may not be defined before the loop")
                continue
            owner = self._frame.value(node.value) if type(node) is cst.Attribute else None
            may_lack_it = owner and not isinstance(owner, External | Module | Instance | Class)
            if self._may_fail(node) or (is_guarded and may_lack_it):
                text = self._frame.site(node).brief
                raise NoFixError(f"`{text}` could fail where the loop does not reach it")

    def at_module_level(self) -> None:
        top = top_unit(self._frame)
        self._refuse(self._captured(), _CAPTURED)
        if any(map(syntax.needs_its_class, self._moved)):
            raise NoFixError("it only has a meaning inside its class")
        self._refuse_any_change()
        for node in self._at_once:
            if type(node) is cst.Name and not self._is_defined(node.value, top.first):
                raise NoFixError(f"`{node.value}` may not be defined by then")
            # Flags, settings and devices may not be ready when the module is imported.
            is_setting = type(node) is cst.Attribute and not _is_code(self._frame.value(node))
            if is_setting or self._may_fail(node, builds=True):
                raise NoFixError(f"`{self._frame.site(node).brief}` would run on import")

    def on_instance(self) -> None:
        """Made when a method first needs it, and then kept."""
        function, parameters = self._frame.function, list(self._frame.parameters.items())
        this = parameters[0][1] if parameters else None
        if not function or not function.closure.owner or type(this) is not Instance:
            raise NoFixError("it is not made in a method")
        self._refuse(self._captured() - {parameters[0][0]}, _CAPTURED)
        cls = this.cls
        if cls.is_pytree or cls.traits.stateful or cls.traits.frozen or cls.defines("__slots__"):
            raise NoFixError(f"a `{cls.name}` has no place to keep it")
        code = [*self._moved, *(each.function.node for each in self._run if each.function)]
        parts = [part for each in code for part in syntax.walk(each)]
        read = {part.attr.value for part in parts if type(part) is cst.Attribute}
        self._refuse(read & cls.changed_attributes, "`{}` changes between calls")
        self._objects.pop(parameters[0][0], None)
        self._refuse_any_change()

    def _refuse_any_change(self) -> None:
        for scope, name in self._variables:
            if isinstance(scope, Outline) and not _is_bound_once(scope, name):
                raise NoFixError(f"`{name}` changes between calls")
        steps = {step for frame in self._facts.frames for step in frame.steps}
        self._refuse(self._changed_by(steps), "`{}` may change between calls")

    def _refuse(self, culprits: set[str], reason: str) -> None:
        if culprits:
            raise NoFixError(reason.format(min(culprits)))

    def _captured(self) -> set[str]:
        local = set().union(*map(syntax.bound_in, self._ancestors)) - self._frame.outer_names
        parts = [part for each in self._moved for part in syntax.walk(each)]
        declared = [syntax.names_in(part) for part in parts if type(part) is cst.Nonlocal]
        return set().union(*map(syntax.free_names, self._moved), *declared) & local - self._own

    def _is_defined(self, name: str, line: int | None = None) -> bool:
        """Whether a name is a built-in, or a global that is surely set, and set before `line`."""
        if any(f.function and name in f.variables for f in self._frame.enclosing()):
            return False
        module = self._frame.unit.module
        line = line or (None if self._frame.function else self._frame.unit.first)
        units = module.binders.get(name, [])
        if not units:
            return type(self._facts.program.names.visible(self._frame, name)) in (External, Const)
        return any(_surely_binds(unit) and (not line or unit.last < line) for unit in units)

    def _may_fail(self, node: cst.CSTNode, *, builds: bool = False) -> bool:
        if call := self._frame.calls.get(node):
            is_wrapping = call.name in _WRAPPERS or type(call.result) is Transformed
            if call.arguments.is_open or (call.targets and not builds):
                return True
            is_plain = all(map(captures.is_immutable, call.arguments.values()))
            is_building = call.name.startswith(_BUILDERS) or type(call.callee) is Class
            return not is_wrapping and not (is_building or (bool(call.targets) and is_plain))
        return not isinstance(node, _INERT) and not self._is_constant(node)

    def _is_constant(self, node: cst.CSTNode) -> bool:
        return type(self._frame.value(node)) is Const and not syntax.names_in(node)


def _is_code(value: Value) -> bool:
    """A name from another library may be a flag, which has no value until it is parsed."""
    is_foreign = type(value) is External and not value.name.startswith(_CODE)
    return captures.is_immutable(value) and not is_foreign and not is_jax(value)


def top_unit(frame: Frame) -> Unit:
    return frame.unit.owner or frame.unit


def _evaluated_at_once(root: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The parts of an expression or a definition that run where it stands, unlike a body."""
    yield root
    parts = syntax.children(root)
    if isinstance(root, cst.Lambda | cst.FunctionDef):
        parameters = [node for node in syntax.children(root.params) if type(node) is cst.Param]
        parts = [each.default for each in parameters if each.default]
        if type(root) is cst.FunctionDef:
            notes = [root.returns, *(each.annotation for each in parameters)]
            parts += root.decorators
            parts += [name for note in notes if note for name in syntax.variables(note)]
    elif type(root) is cst.Attribute or type(root) is cst.Arg:
        parts = [root.value]
    for part in parts:
        yield from _evaluated_at_once(part)


def _is_bound_once(module: Outline, name: str) -> bool:
    """Whether a global keeps its first value. A built-in does."""
    units = module.binders.get(name, [])
    may_repeat = any(u.kind is Kind.STATEMENT and u.words & {"for", "while"} for u in units)
    count = sum(unit.binds.count(name) for unit in units)
    return count <= 1 and not may_repeat and name not in module.global_names


def _has_a_pass(loop: Loop) -> bool:
    """As its own header shows: a caller may pass another count."""
    is_stated = loop.header is not None and syntax.names_in(loop.header) <= {"range"}
    is_script = loop.head.frame.function is None
    return (is_stated or is_script) and type(loop.length) is Const and bool(loop.length.value)


def _surely_binds(unit: Unit) -> bool:
    plain = (cst.Assign, cst.AnnAssign)
    return unit.kind is not Kind.STATEMENT or all(
        isinstance(each, plain) for each in piece_of(unit).statements
    )
