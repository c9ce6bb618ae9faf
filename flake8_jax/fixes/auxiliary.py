"""The fix for JAX702: add `has_aux=True`.

It is safe because the function could only raise. Every return must be a pair, and every call that
is seen must already unpack its result as `has_aux` gives it.
"""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Call
from flake8_jax.model.values import External, Transformed
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.transforms import specs


def add_has_aux(facts: Facts, made: Call, transformed: Transformed) -> Fix:
    node, editor = made.node, Editor(facts, made.frame)
    if specs.returned_lengths(specs.unfit_returns(facts, transformed)) != {2}:
        raise NoFixError("the function does not return a pair")
    if type(node) is not cst.Call or type(made.callee) is not External:
        raise NoFixError("the transform is a decorator or a partial")
    if "has_aux" in made.arguments.keywords:
        raise NoFixError("`has_aux` is turned off on purpose")
    result = specs.result_of(transformed, with_aux=True)
    calls = facts[specs.uses].get(node, [])
    unpacked = [
        any(specs.fits(result, each, wholly=True) for each in specs.targets_of(c)) for c in calls
    ]
    if not calls or not all(unpacked):
        raise NoFixError(f"not every call is seen to unpack `{result.text}`")
    editor.insert(editor.range(node.args[-1].value).end, ", has_aux=True")
    return editor.fix("Add has_aux=True")
