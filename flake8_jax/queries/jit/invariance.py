"""Whether a function that is made again and again may be made once, somewhere earlier.

Tracing it once freezes all that it reads. So it may not move if the code shows any of these:

- a variable that it uses, or that the code which it traces uses, is rebound in between;
- an object or attribute that they use is changed in between, under any name or by any helper;
- they read a clock, a file, an iterator or a generator of NumPy's;
- making it can fail, and it would now be made where it was not before.
"""

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.library import randomness, timing, transforms
from flake8_jax.library.names import words
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Loop, stores_in
from flake8_jax.model.values import (
    Callable,
    Const,
    External,
    Instance,
    Module,
    Transformed,
)
from flake8_jax.queries import liveness, purity
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import captures
from flake8_jax.queries.jit.changes import Changes, is_immutable
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Unit
from flake8_jax.source.piece import Site, piece_of

_NEW_EACH_TIME = (
    timing.CLOCKS
    | randomness.HOST_DRAWS
    | randomness.GENERATOR_DRAWS
    | words("builtins.next builtins.open builtins.input numpy.load numpy.loadtxt os.getenv")
)
_CAPTURED = "it captures `{}`, which would have to become an argument"
_WRAPPERS = transforms.PARTIALS.union(transforms.TRANSFORMS)
_BUILDERS = ("optax.", "jax.nn.initializers.", "jax.sharding.", "flax.linen.", "haiku.transform")
_BYPASSES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Try, cst.TryStar, cst.Match, cst.CompIf)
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
        self, facts: Facts, frame: Frame, moved: dict[cst.CSTNode, str], traced: list[Frame]
    ) -> None:
        """`moved` names the function, after any local definitions that go with it."""
        self._facts, self._frame, self._moved = facts, frame, moved
        self._changes = facts[Changes]
        self._own = set(moved.values())
        at_once = [node for made in moved for node in captures.evaluated_at_once(made)]
        self._at_once = [node for node in at_once if syntax.dotted(node) not in self._own]
        calls = [frame.calls[node] for node in self._at_once if node in frame.calls]
        frames = [*traced, *(each for call in calls for each in call.frames_reached())]
        variables, self._objects = captures.captures_of(facts, frame, moved, frames)
        self._variables = [each for each in variables if each.name not in self._own]
        self._ancestors = frame.site(list(moved)[-1]).ancestors()
        for call in (*calls, *(call for each in frames for call in each.calls.values())):
            if call.name in _NEW_EACH_TIME:
                raise NoFixError(f"`{call.site.brief}` gives a new value each time")
        for node in self._at_once:
            is_seen = node in frame.calls and _only_builds(frame.calls[node])
            if (
                isinstance(node, cst.Call | cst.Decorator | cst.NamedExpr | cst.Yield | cst.Await)
                and not is_seen
            ):
                raise NoFixError(f"`{frame.site(node).brief}` may not give the same each time")

    def before(self, loop: Loop) -> None:
        changed = self._changes.of_steps(loop.steps)
        rebound = self._shared(loop.assigned) | {v.name for v in self._variables} & (
            changed.rebound | loop.assigned & self._frame.outer_names
        )
        self._refuse(rebound, "the loop gives `{}` a new value")
        self._refuse(self._used() & changed.words, "the loop changes `{}`")
        between = self._ancestors[: self._ancestors.index(loop.node)]
        loops = [loop, *(self._frame.loops[n] for n in between if n in self._frame.loops)]
        is_guarded = _has_exit(loop) or any(isinstance(each, _BYPASSES) for each in between)
        if is_guarded or not all(map(_has_a_pass, loops)):
            self._refuse_failure(self._frame.site(loop.node), is_guarded)

    def _refuse_failure(self, loop: Site, is_guarded: bool) -> None:
        """For a loop that may never get as far as making it."""
        for node in self._at_once:
            if type(node) is cst.Name and not self._is_defined(node.value):
                if not liveness.is_bound_before(loop, node.value):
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
        parts = [part for each in self._moved for part in syntax.walk(each)]
        names = {part.value for part in parts if type(part) is cst.Name}
        if "super" in names or any(n.startswith("__") and not n.endswith("__") for n in names):
            raise NoFixError("it only has a meaning inside its class")
        self._refuse_any_change()
        for node in self._at_once:
            if type(node) is cst.Name and not self._is_defined(node.value, top.first):
                raise NoFixError(f"`{node.value}` may not be defined by then")
            # Flags, settings and devices may not be ready when the module is imported.
            is_setting = type(node) is cst.Attribute and not is_immutable(self._frame.value(node))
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
        self._refuse(
            {f".{name}" for name in cls.changed_attributes} & self._objects, "`{}` changes"
        )
        self._refuse_any_change()

    def _refuse_any_change(self) -> None:
        self._refuse(
            self._used() & self._changes.anywhere() - self._own, "`{}` changes between calls"
        )
        for each in self._variables:
            if not each.owner and not purity.is_bound_once(each.scope.unit.module, each.name):
                raise NoFixError(f"`{each.name}` changes between calls")

    def _used(self) -> set[str]:
        """The words of all that it may read and that can change, itself included."""
        holders = {each.name for each in self._variables if isinstance(each.value, Callable)}
        return self._changes.with_aliases(self._frame, self._objects | self._own | holders)

    def _refuse(self, culprits: set[str], reason: str) -> None:
        if culprits:
            raise NoFixError(reason.format(min(culprits).removeprefix(".")))

    def _shared(self, assigned: set[str]) -> set[str]:
        """Those that it uses. A function's variable is not its namesake in another function."""
        owner = self._frame if self._frame.function else None
        return assigned & {each.name for each in self._variables if each.owner is owner}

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
            is_plain = all(map(purity.is_constant, call.arguments.values()))
            is_building = call.name.startswith(_BUILDERS) or type(call.callee) is Class
            return not is_wrapping and not (is_building or (bool(call.targets) and is_plain))
        return not isinstance(node, _INERT) and not self._is_constant(node)

    def _is_constant(self, node: cst.CSTNode) -> bool:
        return type(self._frame.value(node)) is Const and not syntax.names_in(node)


def top_unit(frame: Frame) -> Unit:
    return frame.unit.owner or frame.unit


def _only_builds(call: Call) -> bool:
    if call.name.startswith(_BUILDERS) or call.name in _WRAPPERS or purity.is_pure_call(call):
        return True
    frames = call.frames_reached()
    inner = [each for frame in frames for each in frame.calls.values()]
    stores = [store for frame in frames for store in stores_in(frame.steps)]
    fills_itself = all(s.instance or not purity.changes_an_object(s) for s in stores)
    return type(call.callee) is Class and fills_itself and all(map(_only_builds, inner))


def _has_exit(loop: Loop) -> bool:
    exits = (cst.Break, cst.Continue, cst.Return, cst.Raise, cst.CompIf)
    return any(isinstance(node, exits) for node in syntax.walk(loop.node, into_scopes=False))


def _has_a_pass(loop: Loop) -> bool:
    """As its own header shows: a caller may pass another count."""
    header = getattr(loop.node, "iter", None) or getattr(loop.node, "for_in", None)
    header = header.iter if type(header) is cst.CompFor else header
    is_stated = header is not None and syntax.names_in(header) <= {"range"}
    is_script = loop.steps[0].frame.function is None
    return (is_stated or is_script) and type(loop.length) is Const and bool(loop.length.value)


def _surely_binds(unit: Unit) -> bool:
    plain = (cst.Assign, cst.AnnAssign)
    return unit.kind is not Kind.STATEMENT or all(
        isinstance(each, plain) for each in piece_of(unit).statements
    )
