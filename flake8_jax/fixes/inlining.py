"""Using, at a later place in a function, an expression that was written further up."""

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import is_jax
from flake8_jax.model.frames import Store, stores_in
from flake8_jax.model.values import is_plain
from flake8_jax.queries import liveness
from flake8_jax.queries.origins import Term
from flake8_jax.source import syntax


def bypass(editor: Editor, replaced: Term, kept: list[Term]) -> None:
    """Make ready to write `kept` in place of `replaced`, which is computed from them.

    Assignments that only `replaced` needed are deleted. It raises if a kept expression might have
    another value at the new place, or would run a call a second time.
    """
    nodes = {each.node for each in kept}
    between = list(replaced.derivation(lambda each: each.node not in nodes and not _is_fixed(each)))
    for term in (each for each in between if each.node in nodes or not _is_fixed(each)):
        if term.frame.steps is not replaced.frame.steps or type(term.node) is cst.Param:
            raise NoFixError("the expression to change is spread over more than one function")
        if term.node not in nodes and len(term.earlier()) > 1:
            raise NoFixError("the value is made in more than one place")
    dead = _dead_stores(
        editor, replaced, [each for each in between if each.node not in nodes], nodes
    )
    for term in kept:
        if replaced.node not in term.site.ancestors():
            require_same_at(term, replaced, dead)
    for store in dead:
        editor.delete(store.site.ancestors()[1])


def _is_fixed(term: Term) -> bool:
    """A number, or the function of a call."""
    parent = term.site.parent
    is_called = type(parent) is cst.Call and parent.func is term.node
    owner = term.at(term.node.value) if type(term.node) is cst.Attribute else term
    return is_plain(term.value) or (
        is_called and not isinstance(owner.node, cst.Call) and not _is_array(owner)
    )


def _is_array(term: Term) -> bool:
    return type(term.node) is cst.Name and term.bindings() != [None] and bool(term.earlier())


def _dead_stores(
    editor: Editor, replaced: Term, between: list[Term], kept: set[cst.CSTNode]
) -> list[Store]:
    function = replaced.frame.function
    dead: list[Store] = []
    gone = {replaced.node}
    for term in (each for each in between if type(each.node) is cst.Name):
        stores = [each for each in term.bindings() if type(each) is Store]
        if (
            function
            and len(stores) == 1
            and not gone.isdisjoint([term.node, *term.site.ancestors()])
        ):
            store, statement = stores[0], stores[0].site.parent
            line = editor.line_holding(store.node)
            is_plain_store = type(statement) is cst.AssignTarget and store.source is not None
            if line and is_plain_store and _is_sole_reader(term, store, line, function.node):
                if editor.comments_in(editor.whole_lines(line)):
                    raise NoFixError("it would drop a comment")
                dead.append(store)
                gone.add(line)
    return dead


def _is_sole_reader(reader: Term, store: Store, line: cst.CSTNode, function: cst.CSTNode) -> bool:
    name, site = store.name or "", store.frame.site(line)
    if len(syntax.assigned_names(line)) > 1 or name in store.frame.outer_names:
        return False
    is_last = getattr(site.parent, "body", ())[-1] is line
    if is_last or liveness.is_captured(function, name, line):
        return False
    others = [each for each in liveness.reads(function, name) if each is not reader.node]
    return all(
        each in store.frame.values and store not in reader.at(each).bindings() for each in others
    )


def require_same_at(term: Term, place: Term, dead: list[Store]) -> None:
    """Raises unless `term` can be evaluated at `place` instead, once `dead` are deleted."""
    definitions = term.definitions
    here, there = (definitions.step_of(each.frame, each.node) for each in (term, place))
    if here is None or there is None or term.frame.steps is not place.frame.steps:
        raise NoFixError("the expression to change is spread over more than one function")
    ancestors = term.site.ancestors()
    moved = [store for store in dead if store.source in (term.node, *ancestors)]
    first, last = sorted((here.index, there.index))
    calls = [call for node in syntax.walk(term.node) if (call := term.frame.calls.get(node))]
    if any(not is_jax(call.name) and (call.targets or call.is_opaque) for call in calls):
        others = [s for s in stores_in(term.frame.steps[first:last]) if s not in dead]
        if not moved or others:
            raise NoFixError(f"`{term.site.brief}` would have to be computed again, or later")
    for name in syntax.names_in(term.node):
        stores = definitions.stores(term.frame, name)
        is_stored = any(first < store.index < last and store not in dead for store in stores)
        if is_stored or (stores and here.context.loop is not there.context.loop):
            raise NoFixError(f"`{name}` has another value by then")
