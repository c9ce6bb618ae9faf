"""Fixes that bring a call and its transform into line, for JAX107, JAX702 and JAX703.

Each picks one of the things that the code may have meant, so none is safe.
"""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, tuple_of
from flake8_jax.library.contracts import Keywords, Leaves
from flake8_jax.library.transforms import FUNCTION_KEYWORDS
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Either, External, Transformed
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.transforms import applications, leaves, results
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.queries.transforms.leaves import BadLeaf
from flake8_jax.queries.transforms.specs import Misfit


def add_has_aux(facts: Facts, transformed: Transformed) -> Fix:
    """Only where each call already unpacks its result as `has_aux` lays it out."""
    found = applications.calls_through(facts, transformed)
    if not found or not all(_expects_aux(call, transformed) for call in found):
        raise NoFixError("not every call is seen to unpack the auxiliary output")
    editor = _adding_option(facts, transformed, "has_aux", "True")
    return editor.fix("Add has_aux=True", may_change="what each unpacked name is meant to get")


def _expects_aux(call: Call, transformed: Transformed) -> bool:
    for each in applications.applications(call):
        if each.transformed.site.node is transformed.site.node:
            result = results.result_through(each, with_aux=True)
            return any(results.takes_apart(result, target) for target in results.patterns_of(call))
    return False


def pass_by_position(facts: Facts, application: Application, misfit: Misfit) -> Fix:
    call, first = application.call, len(application.arguments.positional)
    if type(call.callee) is Either or not application.is_counted:
        raise NoFixError("the function's other arguments are not known here")
    assert type(call.node) is cst.Call
    wanted = [application.name_of(position) for position in range(first, misfit.needed)]
    written = [each for each in call.node.args if each.keyword][: len(wanted)]
    if not wanted or [each.keyword.value for each in written if each.keyword] != wanted:
        raise NoFixError("the arguments are not written in the order of the parameters")
    editor = Editor(facts, call.frame)
    for each in written:
        editor.replace(Range(editor.site(each).range.start, editor.range(each.value).start), "")
    is_donated = misfit.spec.keywords is Keywords.IGNORED
    risk = "other names for the array, which is freed" if is_donated else "what the spec applies to"
    return editor.fix("Pass it by position", may_change=risk)


def mend_leaf(facts: Facts, application: Application, leaf: BadLeaf) -> Fix:
    """Write an integer as a float, or leave an argument unmapped."""
    if leaf.path:
        raise NoFixError("it is only a part of the argument")
    if leaf.demand.leaves is Leaves.MAPPED:
        return _leave_unmapped(facts, application)
    site, editor = leaf.demand.argument.site, Editor(facts, application.call.frame)
    is_here = site is not None and site.node in application.call.frame.values
    if site is None or not is_here or not site.text.isdigit():
        raise NoFixError("the number is not written in the call")
    editor.insert(site.range.end, ".0")
    return editor.fix("Pass a float", may_change="what the function makes of an integer")


def _leave_unmapped(facts: Facts, application: Application) -> Fix:
    call, transformed = application.call, application.transformed
    others = {each.node for each in applications.calls_through(facts, transformed)} - {call.node}
    if others or not application.is_counted or application.arguments.keywords:
        raise NoFixError("`in_axes` would have to suit keywords, or other calls")
    unmapped = {
        each.key
        for each in leaves.demands(application)
        if leaves.unfit_number(facts, call, each) or leaves.untraceable_leaf(facts, call, each)
    }
    count = len(application.arguments.positional)
    if len(unmapped) == count:
        raise NoFixError("nothing would be left to map over")
    axes = ["None" if position in unmapped else "0" for position in range(count)]
    editor = _adding_option(facts, transformed, "in_axes", tuple_of(axes))
    return editor.fix("Leave it unmapped", may_change="the result, if a batch was meant")


def use_filtering_twin(facts: Facts, application: Application) -> Fix:
    transformed, made = application.transformed, _maker(facts, application.transformed)
    if transformed.is_open or dict(transformed.options).keys() - {"has_aux"}:
        raise NoFixError("Equinox's transform takes other options")
    node = made.node
    written = node.decorator if type(node) is cst.Decorator else getattr(node, "func", node)
    editor = Editor(facts, made.frame)
    spelling = naming.spelling(editor, application.contract.filtering_twin, node)
    editor.replace(written, spelling)
    return editor.fix(f"Use {spelling}", may_change="Python numbers, which are no longer traced")


def _maker(facts: Facts, transformed: Transformed) -> Call:
    made = applications.maker(facts, transformed)
    if made is None or type(made.callee) is not External:
        raise NoFixError("the transform's options are given elsewhere")
    if not made.arguments.keywords.keys().isdisjoint(FUNCTION_KEYWORDS):
        raise NoFixError("the function is passed by keyword")
    return made


def _adding_option(facts: Facts, transformed: Transformed, option: str, text: str) -> Editor:
    made = _maker(facts, transformed)
    if type(made.node) is not cst.Call:
        raise NoFixError("the transform is a decorator")
    if option in dict(transformed.options):
        raise NoFixError(f"`{option}` is given already")
    editor = Editor(facts, made.frame)
    editor.insert(editor.range(made.node.args[-1].value).end, f", {option}={text}")
    return editor
