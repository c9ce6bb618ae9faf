"""Rewrites old Flax NNX code. Older releases lack the new names, so these fixes are unsafe."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library import nnx_changes
from flake8_jax.model.frames import Call, Frame
from flake8_jax.queries.facts import Facts


def keep_the_model(facts: Facts, call: Call) -> Fix:
    """`ModelAndOptimizer` is the old class, so no `update` or `.model` elsewhere needs a change."""
    node, editor = call.node, Editor(facts, call.frame)
    if type(node) is not cst.Call or len(call.arguments.positional) > 2:
        raise NoFixError("`wrt` must become a keyword too")
    editor.replace(node.func, naming.spelling(editor, nnx_changes.OLD_OPTIMIZER, node))
    return editor.fix(
        "Use `nnx.ModelAndOptimizer`",
        may_change="whether it runs before Flax 0.11, or once Flax drops that deprecated class",
    )


def wrap_layers(facts: Facts, frame: Frame, value: cst.BaseExpression, kind: str) -> Fix:
    editor, wrapper = Editor(facts, frame), nnx_changes.WRAPPERS[kind]
    editor.wrap(value, naming.spelling(editor, f"flax.{wrapper}", value))
    return editor.fix(f"Wrap it in `{wrapper}`", may_change="whether it runs before Flax 0.12")
