"""Makes a late setting take effect, which is why these fixes are unsafe.

A constant setting in module code moves up, if every name in it is bound by then. A constant value
for a variable that `import jax` has already read can also be given to `jax.config.update`.
A parameter's default that starts the backend is made in the function's body instead.
"""

import re

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Position
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library import jax_config
from flake8_jax.model.frames import Context, Frame
from flake8_jax.model.values import Const
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.setup.configuring import Setting
from flake8_jax.queries.setup.start_up import Default, Moment
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import Site, piece_of

_MAY_CHANGE = "what JAX computes, and where, since the setting then takes effect"
_MAY_CHANGE_TOO = f"{_MAY_CHANGE}, and what other code finds in the environment"


def update_arguments(setting: Setting) -> str | None:
    """What to pass to `config.update` in place of setting a variable, if the value is known."""
    option = setting.name.lower()
    kind = jax_config.read_on_import()[option]
    text = setting.value.value if type(setting.value) is Const else None
    if type(text) is not str:
        return None
    if kind == "bool":
        written = jax_config.TRUTHS.get(text.lower())
        return None if written is None else f'"{option}", {written}'
    if kind in ("int", "float"):
        is_number = text.isascii() and text.isdecimal()
        return f'"{option}", {text.lstrip("0") or 0}' if is_number else None
    is_plain = text.isprintable() and not {'"', "\\"} & set(text)
    return f'"{option}", "{text}"' if is_plain else None


def as_update(facts: Facts, moment: Moment, setting: Setting, importing: Site) -> Fix:
    node, arguments = moment.site.node, update_arguments(setting)
    is_literal = type(node) is cst.Assign and type(node.value) is cst.SimpleString
    # Code that reads the variable needs it set, so then the assignment itself moves.
    is_read = moment.site.unit.module.text.count(setting.name) > 1
    if not is_literal or is_read or len(getattr(node, "targets", ())) > 1 or arguments is None:
        return moved_up(facts, moment, importing)
    editor = Editor(facts, moment.frame)
    editor.replace(node, f"{naming.spelling(editor, 'jax.config.update', node)}({arguments})")
    return editor.fix("Set it with `jax.config.update`", may_change=_MAY_CHANGE_TOO)


def moved_up(facts: Facts, moment: Moment, above: Site) -> Fix:
    unit, module, goal = moment.site.unit, moment.site.unit.module, above.unit.owner or above.unit
    statements = piece_of(unit).statements
    is_alone = len(statements) == 1 and isinstance(statements[0], cst.BaseSmallStatement)
    if unit.owner or not is_alone:
        raise NoFixError("the setting is inside a block, and may be meant to run only there")
    if goal.module is not module or goal.first >= unit.first:
        raise NoFixError("what must follow the setting is not above it in this file")
    for name in sorted(syntax.names_in(statements[0]) - {"True", "False", "None"}):
        if any(each.last >= goal.first for each in module.binders.get(name, ())):
            raise NoFixError(f"`{name}` is not yet defined where the setting must go")
    passed = [each for each in module.units if goal.first <= each.first < unit.first]
    if any("environ" in each.words for each in passed if each.kind is Kind.STATEMENT):
        raise NoFixError("it would pass other code that uses the environment")
    editor = Editor(facts, moment.frame)
    first = editor.above_comments(unit.first)
    text = "".join(module.line(number) + "\n" for number in range(first, unit.last + 1))
    editor.insert(Position(editor.above_comments(goal.first), 0), text)
    editor.delete_lines(first, unit.last)
    return editor.fix("Move the setting up", may_change=_MAY_CHANGE)


def made_in_body(facts: Facts, default: Default) -> Fix:
    parameter, unit = default.holder.node, default.holder.unit
    function = piece_of(unit).statements[0]
    if type(parameter) is not cst.Param or type(function) is not cst.FunctionDef:
        raise NoFixError("how a field makes its default depends on the kind of class")
    name, value = parameter.name.value, parameter.default
    editor = Editor(facts, Frame(unit, Context()))
    body = syntax.statements(function.body)[int(function.get_docstring() is not None) :]
    first = editor.line_holding(body[0]) if body else None
    if value is None or first is None:
        raise NoFixError("the function's body has no line to make it on")
    if _may_be_none(function, default.holder):
        raise NoFixError(f"None already has a meaning for `{name}`")
    members = {each for member in unit.owner.members for each in member.binds} if unit.owner else ()
    for read in sorted(syntax.free_names(value)):
        if scopes.is_local(function, read) or read in members:
            raise NoFixError(f"`{read}` means something else in the function's body")
    made = f"{editor.indent_step(first)}{name} = {editor.standalone(value)}"
    line = editor.above_comments(editor.range(first).start.line)
    editor.insert_lines(line, editor.indent(first), f"if {name} is None:", made)
    editor.replace(value, "None")
    if parameter.annotation:
        _admit_none(editor, parameter.annotation.annotation)
    return editor.fix(f"Make `{name}` in the body", may_change="the default's dtype and device")


def _admit_none(editor: Editor, annotation: cst.BaseExpression) -> None:
    """Some programs check types as they run. `X | None` would raise for `jax.random.PRNGKey`."""
    if not re.search(r"\b(None|Optional|Any)\b", editor.text(annotation)):
        optional = naming.spelling(editor, "typing.Optional", annotation)
        editor.replace(annotation, f"{optional}[{editor.text(annotation)}]")


def _may_be_none(function: cst.FunctionDef, parameter: Site) -> bool:
    """Whether the body compares the parameter with None."""
    reads = scopes.reads(function.body, syntax.dotted(getattr(parameter.node, "name", None)) or "")
    tests = [Site(each, parameter.unit).parent for each in reads]
    return any(type(each) is cst.Comparison and "None" in syntax.names_in(each) for each in tests)
