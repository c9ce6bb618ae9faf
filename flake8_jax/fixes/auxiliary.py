"""The fix for JAX702: add `has_aux=True`.

It is safe because the function could only raise. Every return must be a pair, and every call that
is seen must already unpack its result as `has_aux` gives it, and in a way that would not
suit the gradients alone.
"""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.preconditions import catching
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Container, External, Transformed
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
    may_change = catching.CAUGHT if any(map(catching.may_be_caught, calls)) else ""
    if any(_may_unpack_gradients(call, transformed) for call in calls):
        may_change = "what the second name gets, if it was meant for a gradient"
    return editor.fix("Add has_aux=True", may_change=may_change)


def _may_unpack_gradients(call: Call, transformed: Transformed) -> bool:
    """`dw, db = grad(loss)((w, b))` is right as it stands, if the loss is what is wrong."""
    plain = specs.result_of(transformed, with_aux=False)
    if transformed.transform.label != "grad":
        return False
    if plain.parts is not None:
        firsts = [each.elements[0].value for each in specs.targets_of(call) if each.elements]
        return len(plain.parts) == 2 and any(type(each) is cst.Name for each in firsts)
    values = [
        crossing.arguments.value(number, "")
        for crossing in call.crossings
        if crossing.transformed.site.node is transformed.site.node
        for number in specs.differentiated(transformed)
    ]
    return any(
        type(each) is Container and each.kind != "dict" and len(each.items or ()) == 2
        for each in values
    )
