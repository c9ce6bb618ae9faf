"""Whether an expression gives the same function wherever it is moved to."""

import libcst as cst

from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library import randomness, timing
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Loop, Step, stores_in
from flake8_jax.model.values import Container, Function, Partial, unwrap
from flake8_jax.queries import purity
from flake8_jax.queries.jit.static_arguments import StaticArgument, static_arguments
from flake8_jax.source import syntax
from flake8_jax.source.outline import Unit

_NEW_EACH_TIME = timing.CLOCKS | randomness.HOST_DRAWS | randomness.GENERATOR_DRAWS
_CONDITIONAL = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Try, cst.TryStar, cst.Match)
_LIBRARIES = ("jax.", "optax.", "equinox.", "flax.", "functools.")


def can_move(editor: Editor, node: cst.CSTNode, traced: list[Frame]) -> bool:
    """False if making it anew is visibly what keeps it, or what it traces, up to date."""
    module, frame = editor.module, editor.frame
    for part in syntax.walk(node):
        if isinstance(part, cst.NamedExpr | cst.Yield | cst.Await | cst.Nonlocal):
            return False
        if type(part) is cst.Attribute and part.attr.value in module.changed_attributes:
            return False
        if part in frame.calls and not _only_builds(frame.calls[part]):
            return False
    return not any(_sees_changes(editor, each) for each in traced)


def _only_builds(call: Call) -> bool:
    if call.name.startswith(_LIBRARIES) or purity.is_pure_call(call):
        return True
    calls = [each for frame in call.frames_reached() for each in frame.calls.values()]
    return type(call.callee) is Class and all(map(purity.is_pure_call, calls))


def _sees_changes(editor: Editor, frame: Frame) -> bool:
    changed = editor.module.changed_attributes | frame.unit.module.changed_attributes
    return (
        any(call.name in _NEW_EACH_TIME for call in frame.calls.values())
        or any(type(n) is cst.Attribute and n.attr.value in changed for n in frame.values)
        or not frame.unit.module.global_names.isdisjoint(_outer_names(frame))
    )


def _outer_names(frame: Frame) -> set[str]:
    if frame.function is None:
        return set()
    node = frame.function.node
    return syntax.free_names(node.body) - syntax.bound_in(node)


def outermost_loop(
    editor: Editor, loop: Loop | None, node: cst.CSTNode, traced: list[Frame]
) -> Loop | None:
    """The outermost loop that changes nothing that the node, or what it traces, uses."""
    used = syntax.free_names(node).union(*map(_outer_names, traced))
    for name in syntax.variables(node):
        if type(function := unwrap(editor.frame.value(name))) is Function:
            used |= syntax.free_names(function.node)
    if type(node) is cst.FunctionDef:
        used.discard(node.name.value)
    ancestors, found = editor.site(node).ancestors(), None
    for each in loop.chain() if loop else ():
        if each.node not in ancestors or used & _changed_in(each):
            break
        between = ancestors[: ancestors.index(each.node)]
        if any(isinstance(part, _CONDITIONAL) for part in between) and not _cannot_fail(node):
            break
        if isinstance(each.node, cst.For | cst.While) and editor.line_holding(each.node):
            found = each
    return found


def _cannot_fail(node: cst.CSTNode) -> bool:
    defaults = (part.default for part in syntax.walk(node) if type(part) is cst.Param)
    return type(node) is cst.Lambda and not any(defaults)


def _changed_in(loop: Loop) -> set[str]:
    """The variables that a loop rebinds or changes, itself or through what it calls."""
    changed = loop.assigned | _changed_objects(loop.steps)
    for call in loop.steps:
        for frame in call.frames_reached() if type(call) is Call else ():
            changed |= frame.outer_names | (_changed_objects(frame.steps) & _outer_names(frame))
    return changed


def _changed_objects(steps: list[Step]) -> set[str]:
    nodes = [store.node for store in stores_in(steps) if purity.changes_an_object(store)]
    roots = [syntax.root_of(node) for node in nodes if isinstance(node, cst.BaseExpression)]
    return {root.value for root in roots if type(root) is cst.Name}


def module_level_place(editor: Editor, node: cst.CSTNode, traced: list[Frame]) -> Unit | None:
    """The top-level definition before which the node would mean the same."""
    module, frame = editor.module, editor.frame
    if frame.function is None or not _can_run_on_import(frame, node):
        return None
    top = next(each for each in module.units if each is frame.unit or frame.unit in each.members)
    local = set().union(*map(syntax.bound_in, editor.site(node).ancestors()))
    local.update(name for each in frame.enclosing() if each.function for name in each.variables)
    own = {node.name.value} if type(node) is cst.FunctionDef else set()
    for name in syntax.free_names(node) - own:
        is_earlier = all(each.last < top.first for each in module.binders.get(name, ()))
        if name in local or not is_earlier or not purity.is_bound_once(module, name):
            return None
    names = {part.value for part in syntax.walk(node) if type(part) is cst.Name}
    needs_its_class = "super" in names or any(name.startswith("__") for name in names)
    return top if all(map(_reads_steady_globals, traced)) and not needs_its_class else None


def _reads_steady_globals(frame: Frame) -> bool:
    """Between two calls, any code may rebind a global, or change a list or dict."""
    outer = _outer_names(frame)
    values = [v for n, v in frame.values.items() if type(n) is cst.Name and n.value in outer]
    is_mutable = any(type(each) is Container and each.kind != "tuple" for each in values)
    return not is_mutable and all(purity.is_bound_once(frame.unit.module, name) for name in outer)


def _can_run_on_import(frame: Frame, node: cst.CSTNode) -> bool:
    """Flags, settings and devices may not be ready yet when the module is imported."""
    if isinstance(node, cst.Lambda | cst.FunctionDef):
        is_decorated = type(node) is cst.FunctionDef and node.decorators
        defaults = [part.default for part in syntax.walk(node.params) if type(part) is cst.Param]
        return not is_decorated and not any(defaults)
    call = frame.calls.get(node)
    if call is None or call.arguments.is_open:
        return False
    return all(map(purity.is_constant, call.arguments.values())) and not any(
        type(part) is cst.Call and part is not node for part in syntax.walk(node)
    )


def is_surely_the_same(static: StaticArgument) -> bool:
    """Whether one trace can stand for all: nothing that it reads changes, and it has no effects."""
    value, call = static.value, static.call
    if type(value) is not Function and type(value) is not Partial:
        return False
    made = call.frame.calls.get(value.birth.node) if value.birth else None
    if made and made.targets:
        return False  # a factory may do more than make it
    held = [each.value for each in static_arguments(call) if each.value is not value]
    if type(value) is Partial:
        given = (*value.positional, *dict(value.keywords).values())
        held += [value.function, *(each.value for each in given)]
    frames = call.frames_reached()
    is_seen = bool(frames) and not any(frame.is_pruned for frame in frames)
    is_pure = purity.is_pure_call(call) and all(map(purity.reads_only_constants, frames))
    return is_seen and is_pure and all(map(purity.is_constant, held))
