"""JAX402: keep a key that has not been used."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.keys.splitting import MAY_CHANGE, Splitter
from flake8_jax.model import flow
from flake8_jax.model.values import Instance
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.keeping import Form, Keeping, Kept
from flake8_jax.queries.keys.siblings import Siblings
from flake8_jax.queries.records import REPLACERS
from flake8_jax.queries.single_use import Use


def keep_a_new_key(facts: Facts, kept: Kept) -> Fix:
    splitter = Splitter(Editor(facts, kept.use.call.frame))
    use, (step, node, _) = kept.use, kept.leaf
    editor = splitter.at(use.call)
    sibling = facts[Keeping].sibling(kept)
    if kept.form is Form.UNCHANGED:
        put_in_state(splitter, use, node)
    elif kept.form is Form.DROPPED:
        if not splitter.can_rebind(use.call, use.node):
            raise NoFixError("the attribute cannot be stored to here")
        splitter.renew(use.call, use.node)
    elif sibling and sibling.store.source is use.call.node:
        editor.replace(node, sibling.name)
    elif sibling and use.is_written and sibling.store.index < use.call.index:
        if sibling.store.context.loop is not use.call.context.loop:
            raise NoFixError("the key is used in a loop")
        editor.replace(use.node, sibling.name)
    else:
        splitter.check(use)
        if flow.place_of(step.frame, node) != use.places[0]:
            raise NoFixError("the key is kept under another name")
        pair = sorted([(use.call, use.node), (step, node)], key=lambda each: each[0].index)
        if splitter.can_rebind(*pair[0]):
            splitter.renew(*pair[0])
        else:
            splitter.share_out(pair)
    return editor.fix("Keep a new key", may_change=MAY_CHANGE)


def put_in_state(splitter: Splitter, use: Use, state: cst.CSTNode) -> None:
    """Split the key that `state` holds, and give the returned state the new half."""
    call, field = use.call, use.places[0][-1]
    editor = splitter.at(call)
    splitter.check(use)
    if use.places[0][:-1] != flow.place_of(call.frame, state) or field[0] != ".":
        raise NoFixError("the key is not a field of the returned state itself")
    if call.context.loop or call.context.guard:
        raise NoFixError("the key is consumed only on some paths, or in a loop")
    name = naming.fresh(editor, f"new_{field[1:].lstrip('_')}")
    if unread := editor.facts[Siblings].unread(call):
        editor.replace(unread[0].store.node, name)
    else:
        line, own = splitter.line_of(call, use.node), splitter.new_name(call, use.node)
        editor.insert_before(line, f"{name}, {own} = {splitter.split(call, use.node)}")
        editor.replace(use.node, own)
    method, copy, *_ = editor.site(state).ancestors()
    if type(method) is cst.Attribute and method.attr.value in REPLACERS and type(copy) is cst.Call:
        editor.insert(editor.range(copy.args[-1].value).end, f", {field[1:]}={name}")
    else:
        editor.insert(editor.range(state).end, f".{_replacer(use, state)}({field[1:]}={name})")


def _replacer(use: Use, state: cst.CSTNode) -> str:
    value = use.call.frame.value(state)
    cls = value.cls if type(value) is Instance else None
    if cls and cls.inherits("typing.NamedTuple"):
        return "_replace"
    if cls and cls.traits.traced_fields and not cls.inherits("equinox.Module"):
        return "replace"
    raise NoFixError("it is not known how to make a changed copy of the state")
