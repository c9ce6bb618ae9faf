"""The fix for JAX110: drop the static mark, if traced code uses the array only as an operand."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.preconditions.tracer_uses import attribute_reads, demands
from flake8_jax.fixes.pytree import arguments_text
from flake8_jax.model.classes import Class
from flake8_jax.model.values import Container, Instance
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.static_fields import StaticField


def unmark(facts: Facts, cls: Class, field: StaticField) -> Fix:
    if field.mark is None:
        raise NoFixError(
            "the code that flattens the class, and the code that rebuilds it, must change"
        )
    call, keyword = field.mark
    if keyword is None or call.node is not getattr(field.site.node, "value", None):
        raise NoFixError("it would take another function to declare the field")
    option = call.arguments.value(None, keyword)
    if type(option) is Container and len(option.keys or ()) > 1:
        raise NoFixError("the field's metadata holds more than the mark")
    _check_uses(facts, cls, field.name)
    editor = Editor(facts, call.frame)
    node, statement = (
        cst.ensure_type(call.node, cst.Call),
        cst.ensure_type(field.site.node, cst.AnnAssign),
    )
    others = [each for each in node.args if not each.keyword or each.keyword.value != keyword]
    if len(others) == len(node.args):
        raise NoFixError("the mark is not written in the field itself")
    if others:
        editor.replace(node, f"{editor.text(node.func)}({arguments_text(editor, others)})")
    else:
        editor.replace(
            Range(editor.range(statement.annotation.annotation).end, editor.range(node).end), ""
        )
    return editor.fix(
        f"Make {field.name} a leaf",
        may_change=f"what tree.map, grad and optimizers do, since they now reach {field.name}",
    )


def _check_uses(facts: Facts, cls: Class, name: str) -> None:
    frames = [f for f in facts.frames if f.context.tracing and name in f.unit.words]
    reads = [each.node for each in attribute_reads(frames, cls) if each.key == name]
    if not demands(reads, is_numeric=True).takes_a_tracer:
        raise NoFixError(f"`{name}` is used where a traced array may not work")
    for call in facts.calls:
        for crossing in call.crossings:
            row, first = crossing.transformed.transform, crossing.arguments.value(0)
            if not row.stages and type(first) is Instance and first.cls is cls:
                raise NoFixError(f"{row.label} takes a `{cls.name}`, and would reach `{name}` too")
