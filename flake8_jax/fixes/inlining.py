"""Using, at a later place in a function, an expression that was written further up."""

from collections.abc import Iterator, Mapping, Sequence

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Store, stores_in
from flake8_jax.model.values import is_plain
from flake8_jax.queries import liveness
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.origins import Term
from flake8_jax.source import syntax

_APART = "the expression to change is spread over more than one function"


def bypass(editor: Editor, changes: Mapping[Term, Sequence[Term]]) -> None:
    """Make ready to replace each term by a formula in the terms that it is computed from.

    Assignments that only the replaced terms needed are deleted. It raises if a kept term might
    have another value at the new place, or would call unknown code a second time.
    """
    dead: dict[Store, cst.CSTNode] = {}
    gone = {each.node for each in changes}
    for replaced, kept in changes.items():
        for name in _names_between(replaced, {each.node for each in kept}):
            (store,) = name.bindings()
            if type(store) is Store and (line := _line_to_drop(editor, name, store, gone)):
                dead[store] = line
                gone.add(line)
    for replaced, kept in changes.items():
        for term in (each for each in kept if replaced.node not in each.site.ancestors()):
            require_same_at(term, replaced, list(dead) if len(changes) == 1 else [])
    for line in dead.values():
        if editor.comments_in(editor.whole_lines(line)):
            raise NoFixError("it would drop a comment")
        editor.delete(line)


def _names_between(term: Term, kept: set[cst.CSTNode]) -> Iterator[Term]:
    if term.node in kept or is_plain(term.value):
        return
    earlier = term.earlier()
    if len(earlier) > 1:
        raise NoFixError("the value is made in more than one place")
    if earlier and (type(term.node) is not cst.Name or type(earlier[0].node) is cst.Param):
        raise NoFixError(_APART)
    if earlier:
        yield term
    operands = map(term.argument, formulas.written(term).arguments.all())
    for part in earlier or filter(None, operands):
        if part.frame.steps is not term.frame.steps:
            raise NoFixError(_APART)
        yield from _names_between(part, kept)


def _line_to_drop(
    editor: Editor, reader: Term, store: Store, gone: set[cst.CSTNode]
) -> cst.CSTNode | None:
    """The line of an assignment that only code which is `gone` reads, if it can go too."""
    function, name = store.frame.function, store.name or ""
    line = editor.line_holding(store.node) if function else None
    if not function or not line or type(store.site.parent) is cst.AugAssign:
        return None
    is_last = cst.ensure_type(editor.site(line).parent, cst.IndentedBlock).body[-1] is line
    if is_last or len(syntax.assigned_names(line)) > 1 or name in store.frame.outer_names:
        return None
    reads = liveness.reads(function.node, name)
    others = [each for each in reads if gone.isdisjoint([each, *editor.site(each).ancestors()])]
    is_alone = all(
        each in store.frame.values and store not in reader.at(each).bindings() for each in others
    )
    return line if is_alone else None


def require_same_at(term: Term, place: Term, dead: Sequence[Store] = ()) -> None:
    """Raises unless `term` can be evaluated at `place` instead, once `dead` are deleted."""
    definitions, frame = term.definitions, term.frame
    here, there = (definitions.step_of(each.frame, each.node) for each in (term, place))
    if here is None or there is None or frame.steps is not place.frame.steps:
        raise NoFixError(_APART)
    first, last = sorted((here.index, there.index))
    calls = filter(None, map(frame.calls.get, syntax.walk(term.node)))
    if any(not formulas.written(term.at(call.node)).name for call in calls):
        is_moved = any(store.source in (term.node, *term.site.ancestors()) for store in dead)
        if not is_moved or any(each not in dead for each in stores_in(frame.steps[first:last])):
            raise NoFixError(f"`{term.site.brief}` would have to be computed again, or later")
    for name in sorted(syntax.names_in(term.node)):
        stores = definitions.stores(frame, name)
        is_stored = any(first < store.index < last and store not in dead for store in stores)
        if is_stored or (stores and here.context.loop is not there.context.loop):
            raise NoFixError(f"`{name}` has another value by then")
