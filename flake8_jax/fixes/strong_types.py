"""The fix for JAX112: give a first value the dtype that comes back."""

import libcst as cst

from flake8_jax.dataflow.nodes import Node
from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import words
from flake8_jax.model.values import Array
from flake8_jax.queries.facts import Facts

_TAKING_A_DTYPE = words("array asarray full", "jax.numpy.")


def give_dtype(facts: Facts, first: Node, returned: Array) -> Fix:
    editor, node, call = Editor(facts, first.frame), first.syntax, first.call
    if not isinstance(node, cst.BaseExpression) or type(node) is cst.Name:
        raise NoFixError("its first value is written elsewhere")
    if first.frame.function is None and first.frame.owner:
        raise NoFixError("an array as a default would be made on import")
    if returned.dtype.name:
        dtype = naming.spelling(editor, f"jax.numpy.{returned.dtype.name}", node)
    elif returned.dtype.kind in ("int", "float") and naming.is_builtin(
        editor, returned.dtype.kind, node
    ):
        dtype = returned.dtype.kind  # JAX's default width, with or without x64
    else:
        raise NoFixError("the dtype that comes back is not known")
    if type(node) is cst.Call and call and call.name in _TAKING_A_DTYPE:
        editor.insert(editor.range(node.args[-1].value).end, f", dtype={dtype}")
    else:
        asarray = naming.spelling(editor, "jax.numpy.asarray", node)
        editor.replace(node, f"{asarray}({editor.argument(node)}, dtype={dtype})")
    return editor.fix("Give it a dtype", may_change="the precision of the first step")
