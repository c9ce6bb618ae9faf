"""The fixes for JAX601 to JAX604. Each changes results, so all are unsafe."""

import contextlib
from collections.abc import Callable, Mapping
from typing import TypeVar

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes import inlining
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.values import External
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula
from flake8_jax.queries.numerics.masking import Singularity
from flake8_jax.queries.numerics.probabilities import Squashing, UnstableLog
from flake8_jax.queries.numerics.singular_points import SingularPoint
from flake8_jax.queries.origins import Term

_Found = TypeVar("_Found")
_REDUCING = {"axis": 1, "keepdims": None}
_INDIRECT = "the probabilities are reshaped, or written out, on the way"


def stabilise(facts: Facts, log: Term, siblings: Mapping[Term, UnstableLog]) -> Fix:
    return _with_siblings(_stabilise, facts, log, siblings)


def pass_logits(facts: Facts, argument: Term, siblings: Mapping[Term, Squashing]) -> Fix:
    return _with_siblings(_pass_logits, facts, argument, siblings)


def _with_siblings(
    fix: Callable[[Editor, Mapping[Term, _Found]], Fix],
    facts: Facts,
    use: Term,
    siblings: Mapping[Term, _Found],
) -> Fix:
    """The uses of one value change together, so that its variable is not left unused."""
    editor = Editor(facts, use.frame)
    lines = {each.site.range.start.line for each in siblings}
    # A comment on another line may be a noqa.
    is_free = len(lines) == 1 or not any("#" in editor.module.line(each) for each in lines)
    if len(siblings) > 1 and is_free and all(each.frame is use.frame for each in siblings):
        with contextlib.suppress(NoFixError):
            return fix(Editor(facts, use.frame), siblings)
    return fix(editor, {use: siblings[use]})


def _stabilise(editor: Editor, logs: Mapping[Term, UnstableLog]) -> Fix:
    changes = {}
    for log, found in logs.items():
        if not found.is_direct:
            raise NoFixError(_INDIRECT)
        changes[log] = [found.exponent, *_options(found.made, _REDUCING).values()]
    inlining.bypass(editor, changes)
    for log, found in logs.items():
        facts, options = editor.facts, _options(found.made, _REDUCING)
        exponent = _text(facts, found.exponent, as_operand=found.is_negated)
        function = naming.spelling(editor, f"jax.nn.{found.stable}", log.node)
        editor.replace(log.node, _call(facts, function, "-" * found.is_negated + exponent, options))
    return editor.fix(f"Use {found.stable}", may_change="the last digits of the result")


def _pass_logits(editor: Editor, arguments: Mapping[Term, Squashing]) -> Fix:
    for found in arguments.values():
        if not found.is_direct:
            raise NoFixError(_INDIRECT)
        options = _options(found.made, {"axis": 1})
        if any(formulas.number(axis) != -1 for axis in options.values()):
            raise NoFixError("the softmax is not over the last axis")
    inlining.bypass(editor, {argument: [found.logits] for argument, found in arguments.items()})
    for argument, found in arguments.items():
        editor.replace(argument.node, _text(editor.facts, found.logits))
    return editor.fix(
        "Pass the logits", may_change="results, since the distribution is now sharper"
    )


def sum_squares(facts: Facts, found: SingularPoint) -> Fix:
    square, norm, vector = found.evidence, found.made, found.made.operand()
    base = formulas.written(square).operand()
    if vector is None or norm.name != "norm" or not base or base.origin() != norm.term:
        raise NoFixError("the norm is reshaped, or written out, on the way")
    if formulas.is_complex(vector):
        raise NoFixError("the array may be complex")
    if type(square.node) is cst.AugAssign:
        raise NoFixError("the norm is squared in place")
    if _is_shared(norm.term, square):
        raise NoFixError("the norm itself is used too, and its gradient would still be NaN")
    editor = Editor(facts, square.frame)
    options = _options(norm, {"axis": 2, "keepdims": 3}, dropped="ord")
    inlining.bypass(editor, {square: [vector, *options.values()]})
    function = naming.spelling(editor, "jax.numpy.sum", square.node)
    text = _text(facts, vector, as_operand=True)
    squared = f"{text}**2" if type(vector.node) is cst.Name else f"{text} ** 2"
    editor.replace(square.node, _call(facts, function, squared, options))
    return editor.fix("Sum the squares", may_change="the last digits of the result")


def mask_operands(facts: Facts, where: Formula, found: list[Singularity]) -> Fix:
    editor, test = Editor(facts, where.term.frame), where.operand(0)
    assert test is not None
    for each in found:
        operand = each.operand
        inlining.require_same_at(test, operand)
        if operand.frame is not editor.frame or _is_shared(operand, where.term):
            raise NoFixError("the branch is computed earlier, and other code may use it")
        if type(parent := operand.site.parent) is cst.AugAssign and parent.target is operand.node:
            raise NoFixError("the branch is computed in place")
        function = naming.spelling(editor, "jax.numpy.where", operand.node)
        arms = [editor.site(operand.node).text, "1"][:: -1 if each.is_else else 1]
        if operand.site.is_parenthesized and not editor.comments_in(operand.node):
            arms[each.is_else] = editor.text(operand.site.range)
        editor.replace(operand.node, f"{function}({_text(facts, test)}, {', '.join(arms)})")
    return editor.fix("Mask the input too", may_change="gradients, where they were NaN")


def _is_shared(inner: Term, outer: Term) -> bool:
    """Whether something else reads a variable on the way from `inner` to `outer`."""
    if outer.node in inner.site.ancestors():
        return False
    function = inner.frame.function
    holders = (n for n in inner.site.ancestors() if isinstance(n, cst.Assign | cst.AnnAssign))
    if (
        function is None
        or (holder := next(holders, None)) is None
        or inner.frame is not outer.frame
    ):
        return True
    names = [each.value for each in liveness.targets_of(holder) if type(each) is cst.Name]
    reads = [inner.at(each) for name in names for each in liveness.reads(function.node, name)]
    return not reads or any(outer.node not in each.site.ancestors() for each in reads)


def _options(made: Formula, known: dict[str, int | None], dropped: str = "") -> dict[str, Term]:
    """The arguments after the first, by name. It raises if there is another."""
    call, given = made.term.call, made.arguments
    if call and (call.crossings or (call.name and type(call.callee) is not External)):
        raise NoFixError("the function is called through a transform or a partial")
    options = {name: given.get(position, name) for name, position in known.items()}
    terms = {name: term for name, each in options.items() if (term := made.term.argument(each))}
    if len(given.all()) != 1 + len(terms) + bool(dropped and given.get(1, dropped)):
        raise NoFixError("the stable function takes other options")
    return terms


def _text(facts: Facts, term: Term, *, as_operand: bool = False) -> str:
    editor = Editor(facts, term.frame)
    assert isinstance(term.node, cst.BaseExpression)
    return editor.operand(term.node) if as_operand else editor.argument(term.node)


def _call(facts: Facts, function: str, first: str, options: dict[str, Term]) -> str:
    keywords = "".join(f", {name}={_text(facts, term)}" for name, term in options.items())
    return f"{function}({first}{keywords})"
