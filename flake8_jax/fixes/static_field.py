"""The fix for JAX110: drop the static mark, if traced code uses the array only as an operand."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.pytree import arguments_text
from flake8_jax.model.classes import Class
from flake8_jax.model.values import Container, Instance
from flake8_jax.queries.classes.static_fields import StaticField
from flake8_jax.queries.classes.tracer_uses import TracerUses
from flake8_jax.queries.facts import Facts


def unmark(facts: Facts, cls: Class, field: StaticField) -> Fix:
    if field.mark is None:
        raise NoFixError(
            "the code that flattens the class, and the code that rebuilds it, must change"
        )
    call, keyword = field.mark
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
    frames = [frame for frame in facts.frames if frame.context.tracing]
    reads: list[cst.CSTNode] = []
    for instance, node in (read for frame in frames for read in frame.attribute_reads):
        if instance.cls is cls and instance.level is not None and node.attr.value == name:
            reads.append(node)
    if not TracerUses(frames).of(reads, is_numeric=True).takes_a_tracer:
        raise NoFixError(f"`{name}` is used where a traced array may not work")
    for call in (call for frame in facts.frames for call in frame.calls.values()):
        for crossing in call.crossings:
            row, first = crossing.transformed.transform, crossing.arguments.value(0)
            if not row.stages and type(first) is Instance and first.cls is cls:
                raise NoFixError(f"{row.label} takes a `{cls.name}`, and would reach `{name}` too")
