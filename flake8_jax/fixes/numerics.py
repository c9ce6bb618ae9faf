"""The fixes for JAX601 to JAX604. Each changes results, so all are unsafe."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import libcst as cst

from flake8_jax.dataflow import uses
from flake8_jax.dataflow.building import written_as
from flake8_jax.dataflow.nodes import Node, Slot
from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes import inlining
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.inlining import Written
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import External
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula
from flake8_jax.queries.numerics.masking import Singularity
from flake8_jax.queries.numerics.probabilities import Overflow, Squashing
from flake8_jax.queries.numerics.singular_points import SingularPoint

_Found = TypeVar("_Found")
# The expressions that use one value wrongly, each with what was found there.
Uses = dict[cst.CSTNode, _Found]
_REDUCING = {"axis": 1, "keepdims": 3}
_INDIRECT = "the probabilities are reshaped, or written out, on the way"


def stabilise(facts: Facts, frame: Frame, log: cst.CSTNode, siblings: Uses[Overflow]) -> Fix:
    return _with_siblings(_stabilise, Editor(facts, frame), log, siblings)


def pass_logits(
    facts: Facts, frame: Frame, argument: cst.CSTNode, siblings: Uses[Squashing]
) -> Fix:
    return _with_siblings(_pass_logits, Editor(facts, frame), argument, siblings)


def _with_siblings(
    fix: Callable[[Editor, Uses[_Found]], Fix],
    editor: Editor,
    use: cst.CSTNode,
    siblings: Uses[_Found],
) -> Fix:
    """The uses of one value change together, so that its variable is not left unused."""
    if len(siblings) > 1 and all(each in editor.frame.values for each in siblings):
        lines = {editor.site(each).range.start.line for each in siblings}
        # A comment on another line may be a noqa.
        if len(lines) == 1 or not any("#" in editor.module.line(each) for each in lines):
            with contextlib.suppress(NoFixError):
                return fix(Editor(editor.facts, editor.frame), siblings)
    return fix(editor, {use: siblings[use]})


def _stabilise(editor: Editor, logs: Uses[Overflow]) -> Fix:
    changes = {}
    for log, found in logs.items():
        if not found.is_direct:
            raise NoFixError(_INDIRECT)
        exponent = _written(editor, found.exponent, found.inner)
        options = _options(editor, found.made, _REDUCING)
        changes[log] = [exponent, *options.values()]
        sign = "-" if "(-" in found.remedy else ""
        function = naming.spelling(editor, f"jax.nn.{found.stable}", log)
        first = sign + _text(editor, exponent, as_operand=bool(sign))
        editor.replace(log, _call(editor, function, first, options))
    inlining.bypass(editor, changes)
    return editor.fix(f"Use {found.stable}", may_change="the last digits of the result")


def _pass_logits(editor: Editor, arguments: Uses[Squashing]) -> Fix:
    changes = {}
    for argument, found in arguments.items():
        if not found.is_direct:
            raise NoFixError(_INDIRECT)
        has_axis = _options(editor, found.made, {"axis": 1})
        if has_axis and formulas.number(found.made.operand(1, "axis")) != -1:
            raise NoFixError("the softmax is not over the last axis")
        changes[argument] = [_written(editor, found.logits, found.made)]
        editor.replace(argument, _text(editor, changes[argument][0]))
    inlining.bypass(editor, changes)
    return editor.fix(
        "Pass the logits", may_change="results, since the distribution is now sharper"
    )


def sum_squares(facts: Facts, found: SingularPoint) -> Fix:
    square, norm, vector = found.evidence, found.made, found.made.operand()
    if (
        vector is None
        or norm.name != "norm"
        or formulas.formula_of(square).operand() is not norm.node
    ):
        raise NoFixError("the norm is reshaped, or written out, on the way")
    if formulas.is_complex(vector):
        raise NoFixError("the array may be complex")
    if type(square.syntax) is cst.AugAssign:
        raise NoFixError("the norm is squared in place")
    if _is_shared(norm.node, square):
        raise NoFixError("the norm itself is used too, and its gradient would still be NaN")
    editor = Editor(facts, square.frame)
    written = _written(editor, vector, norm)
    options = _options(editor, norm, {"ord": 1, "axis": 2, "keepdims": 3})
    options.pop("ord", None)
    inlining.bypass(editor, {square.syntax: [written, *options.values()]})
    function = naming.spelling(editor, "jax.numpy.sum", square.syntax)
    text = _text(editor, written, as_operand=True)
    squared = f"{text}**2" if type(written[1]) is cst.Name else f"{text} ** 2"
    editor.replace(square.syntax, _call(editor, function, squared, options))
    return editor.fix("Sum the squares", may_change="the last digits of the result")


def mask_operands(facts: Facts, where: Formula, found: list[Singularity]) -> Fix:
    editor = Editor(facts, where.node.frame)
    test = _written(editor, where.operand(0, "condition", "pred"), where)
    for each in found:
        if not each.is_elementwise:
            raise NoFixError("a sum or a product reads the masked elements, and would change")
        frame, operand = _written(editor, each.operand, each.made)
        inlining.require_same_at(test, frame, operand)
        if frame is not editor.frame or _is_shared(each.made.node, where.node):
            raise NoFixError("the branch is computed earlier, and other code may use it")
        site = frame.site(operand)
        if type(site.parent) is cst.AugAssign and site.parent.target is operand:
            raise NoFixError("the branch is computed in place")
        function = naming.spelling(editor, "jax.numpy.where", operand)
        is_bare = site.is_parenthesized and not editor.comments_in(operand)
        arms = [editor.text(site.range) if is_bare else site.text, "1"][
            :: -1 if each.is_else else 1
        ]
        editor.replace(operand, f"{function}({_text(editor, test)}, {', '.join(arms)})")
    return editor.fix("Mask the input too", may_change="gradients, where they were NaN")


def _is_shared(inner: Node, outer: Node) -> bool:
    """Whether anything but `outer` may get a value, or one computed from it on the way there."""

    def is_on_the_way(use: uses.Use) -> bool:
        return use.user is not outer and uses.is_computation(use)

    is_inside = outer.syntax in inner.site.ancestors()
    ends = (use for use in uses.uses(inner, is_on_the_way) if not is_on_the_way(use))
    return not is_inside and (inner.frame.is_pruned or any(use.user is not outer for use in ends))


def _written(editor: Editor, operand: Node | None, made: Formula) -> Written:
    """An operand as the code spells it. It raises if that is in another function."""
    node = made.node
    expression = None if node.via else written_as(operand, node)
    if expression is None or node.frame.steps is not editor.frame.steps:
        raise NoFixError(inlining.APART)
    return node.frame, expression


def _options(editor: Editor, made: Formula, known: dict[str, int]) -> dict[str, Written]:
    """The arguments after the first, by name. It raises if there is another."""
    call = made.node.call
    if call and (call.crossings or (call.name and type(call.callee) is not External)):
        raise NoFixError("the function is called through a transform or a partial")
    options = {name: node for name, place in known.items() if (node := made.operand(place, name))}
    keywords = [label for label in made.node.labels if type(label) is str or label is Slot.ANY]
    if len(made.operands) + len(keywords) != 1 + len(options):
        raise NoFixError("the stable function takes other options")
    return {name: _written(editor, node, made) for name, node in options.items()}


def _text(editor: Editor, written: Written, *, as_operand: bool = False) -> str:
    frame, expression = written
    reader = Editor(editor.facts, frame)
    return reader.operand(expression) if as_operand else reader.argument(expression)


def _call(editor: Editor, function: str, first: str, options: dict[str, Written]) -> str:
    keywords = "".join(f", {name}={_text(editor, each)}" for name, each in options.items())
    return f"{function}({first}{keywords})"
