"""The fixes for JAX104 and JAX106: make a function once instead of every time."""

import builtins
from typing import NamedTuple

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes import invariance
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Frame, Loop
from flake8_jax.model.values import Born, Function, Transformed, unwrap
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit.static_arguments import StaticArgument
from flake8_jax.source import syntax
from flake8_jax.source.outline import Unit
from flake8_jax.source.piece import piece_of


class _Place(NamedTuple):
    """The line before which the moved code goes."""

    line: int
    indent: str


class _Binding(NamedTuple):
    """`name = <made>` or `def name`."""

    name: str
    line: cst.BaseStatement


_FROZEN = "results, if what the function reads changes between calls"


def argument(facts: Facts, static: StaticArgument) -> Fix | None:
    frame, value = static.call.frame, static.value
    if not isinstance(value, Born) or not value.birth or value.birth.frame is not frame:
        return None
    editor, made, traced = Editor(facts, frame), value.birth.node, static.call.frames_reached()
    binding = _binding(editor, made)
    is_passed = (
        binding.name == syntax.dotted(static.site.node) if binding else made is static.site.node
    )
    if not is_passed or not invariance.can_move(editor, made, traced):
        return None
    top = invariance.module_level_place(editor, made, traced)
    if top and (binding is None or _is_free_globally(editor, binding.name)):
        place = _before_definition(editor, top)
    elif loop := invariance.outermost_loop(editor, value.birth.loop, made, traced):
        top, place = None, _before_loop(editor, loop)
    else:
        return None
    if binding:
        _move(editor, binding, place, is_set_apart=top is not None)
    else:
        wanted = static.name if static.name.isidentifier() else "function"
        _extract(editor, made, f"fixed_{wanted}", place, is_set_apart=top is not None)
    return editor.fix(
        "Make it once", may_change="" if invariance.is_surely_the_same(static) else _FROZEN
    )


def jit(facts: Facts, frame: Frame, wrapped: Transformed) -> Fix | None:
    editor, node, birth = Editor(facts, frame), wrapped.site.node, wrapped.birth
    if not birth or birth.node is not node or birth.frame is not frame:
        return None
    made = (editor.site(node).parent or node) if type(node) is cst.Decorator else node
    traced = facts.program.traced_by(wrapped)
    loop = invariance.outermost_loop(editor, birth.loop, made, traced)
    if loop is None or not invariance.can_move(editor, made, traced):
        return None
    place = _before_loop(editor, loop)
    if binding := _binding(editor, made):
        _move(editor, binding, place, is_set_apart=False)
    else:
        function = unwrap(wrapped)
        name = function.name if type(function) is Function else "lambda"
        wanted = "jitted" if name == "lambda" else f"jitted_{name.strip('_')}"
        _extract(editor, made, wanted, place, is_set_apart=False)
    return editor.fix(f"Apply {wrapped.transform.label} before the loop", may_change=_FROZEN)


def _before_definition(editor: Editor, unit: Unit) -> _Place:
    return _Place(editor.above_comments(unit.first), "")


def _before_loop(editor: Editor, loop: Loop) -> _Place:
    first = editor.range(loop.node).start.line
    return _Place(editor.above_comments(first), editor.indent(loop.node))


def _binding(editor: Editor, made: cst.CSTNode) -> _Binding | None:
    """The statement that names what is made, if it can move as a whole."""
    statement, line = editor.site(made).parent, editor.line_holding(made)
    if type(made) is cst.FunctionDef:
        name = made.name.value
    elif type(statement) is cst.Assign and len(statement.targets) == 1:
        name = syntax.dotted(statement.targets[0].target) or ""
    else:
        return None
    if line is None or not name.isidentifier() or not _is_only_binding(editor, name):
        return None
    block = editor.site(line).parent
    is_followed = type(block) is cst.IndentedBlock and block.body[-1] is not line
    # Taking away indentation would change a string that spans lines.
    strings = [part for part in syntax.walk(line) if isinstance(part, cst.BaseString)]
    has_long_string = any("\n" in editor.text(each) for each in strings)
    return _Binding(name, line) if is_followed and not has_long_string else None


def _is_only_binding(editor: Editor, name: str) -> bool:
    frame, module = editor.frame, editor.module
    if frame.function is None:
        count = sum(unit.binds.count(name) for unit in module.binders.get(name, ()))
        return count == 1 and name not in module.global_names
    is_local = name not in frame.parameters and name not in frame.outer_names
    return is_local and len(liveness.binders(frame.function.node.body, name)) == 1


def _is_free_globally(editor: Editor, name: str) -> bool:
    """Whether a local variable can become a global without meeting another use of its name."""
    frame, module = editor.frame, editor.module
    others = [unit for unit in module.all_units() if unit is not frame.unit and name in unit.words]
    is_nested = any(each.function for each in frame.enclosing() if each is not frame)
    if is_nested or name in module.binders or name in vars(builtins) or name.startswith("__"):
        return False
    statements = [each for unit in others for each in piece_of(unit).statements]
    # Another function's variable of the same name may be moved out in the same pass.
    nodes = [node for each in statements for node in syntax.walk(each)]
    bodies = [node.body for node in nodes if type(node) is cst.FunctionDef]
    has_namesake = any(liveness.binders(body, name) for body in bodies)
    return not has_namesake and not any(name in syntax.free_names(each) for each in statements)


def _move(editor: Editor, binding: _Binding, place: _Place, *, is_set_apart: bool) -> None:
    start, end = editor.range(binding.line)
    first, last, indent = editor.above_comments(start.line), end.line, editor.indent(binding.line)
    lines = [editor.module.line(each).removeprefix(indent) for each in range(first, last + 1)]
    is_definition = type(binding.line) is cst.FunctionDef
    if is_definition and not editor.module.line(last + 1).strip():
        last += 1
    editor.delete_lines(first, last)
    _put(editor, lines, place, is_set_apart=is_set_apart or is_definition)


def _extract(
    editor: Editor, made: cst.CSTNode, wanted: str, place: _Place, *, is_set_apart: bool
) -> None:
    if not isinstance(made, cst.Lambda | cst.Call):
        raise NoFixError("it is made by more than one expression")
    name = naming.fresh(editor, wanted, everywhere=True)
    lines = [f"{name} = {editor.standalone(made)}"]
    if type(made) is cst.Lambda and "\n" not in editor.text(made):
        written = editor.text(Range(editor.site(made).range.start, editor.range(made.body).start))
        header = f"def {name}({written.removeprefix('lambda').rpartition(':')[0].strip()}):"
        lines = [header, f"{editor.indent_step(made)}return {editor.text(made.body)}"]
    _put(editor, lines, place, is_set_apart=is_set_apart or len(lines) > 1)
    editor.replace(made, name)


def _put(editor: Editor, lines: list[str], place: _Place, *, is_set_apart: bool) -> None:
    gap = [""] * (1 if place.indent else 2) * is_set_apart
    above = gap if editor.needs_gap_above(place.line) else []
    editor.insert_lines(place.line, place.indent, *above, *lines, *gap)
