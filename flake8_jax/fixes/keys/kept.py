"""JAX402: keep a key that has not been used."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.keys.splitting import MAY_CHANGE, Splitter, can_rebind
from flake8_jax.model.values import Instance, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys import slips
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Handover
from flake8_jax.queries.keys.keeping import IN_STATE
from flake8_jax.queries.keys.mistakes import Reuse


def keep_a_new_key(facts: Facts, reuse: Reuse) -> Fix:
    splitter = Splitter(Editor(facts, reuse.first.step.frame))
    renew_what_is_kept(splitter, reuse)
    return splitter.editor.fix("Keep a new key", may_change=MAY_CHANGE)


def store_the_new_key(facts: Facts, given: Handover, spare: slips.Unread) -> Fix:
    if not can_rebind(given):
        raise NoFixError("the attribute cannot be stored to here")
    editor = Editor(facts, given.step.frame)
    editor.replace(spare.store.node, given.name)
    return editor.fix("Keep a new key", may_change=MAY_CHANGE)


def renew_what_is_kept(splitter: Splitter, reuse: Reuse) -> None:
    used, held = reuse.first, reuse.second
    if held.consumer.labels == (IN_STATE,):
        return _put_in_state(splitter, used, held.consumer.node.syntax)
    # The use takes the forgotten key if it can, so that the variable keeps its role.
    for given in (used, held):
        if reuse.spare and given.expression and slips.is_at_hand(reuse.spare, given.step):
            return splitter.at(given.step).replace(given.expression, reuse.spare.name)
    if used.name != held.name:
        raise NoFixError("the key is kept under another name")
    pair = sorted(
        (used, held), key=lambda given: given.step.frame.site(splitter.written(given)).range
    )
    return splitter.renew(pair[0]) if can_rebind(pair[0]) else splitter.share_out(pair)


def _put_in_state(splitter: Splitter, used: Handover, state: cst.CSTNode) -> None:
    """Split the key that a state holds, and give the returned state the new half."""
    step, key, editor = used.step, splitter.written(used), splitter.at(used.step)
    if type(key) is not cst.Attribute or type(key.value) is not cst.Name:
        raise NoFixError("the key is not a field of the returned state itself")
    if step.context.loop or step.context.guard:
        raise NoFixError("the key is used only on some paths, or in a loop")
    field = key.attr.value
    name = naming.fresh(editor, f"new_{field.lstrip('_')}")
    is_split = used.consumer.usage is Usage.SPLIT and not used.consumer.node.via
    if is_split and (unread := slips.unread_halves(used.consumer.node)):
        editor.replace(unread[0].store.node, name)
    else:
        line, own = splitter.line_of(step, key), splitter.new_name(step, key)
        editor.insert_before(line, f"{name}, {own} = {splitter.split(step, key)}")
        editor.replace(key, own)
    copy = step.frame.calls.get(state)
    if copy and copy.method_name.endswith("replace") and type(state) is cst.Call and state.args:
        editor.insert(editor.range(state.args[-1].value).end, f", {field}={name}")
    else:
        method = _replacer(step.frame.value(key.value))
        editor.insert(editor.range(state).end, f".{method}({field}={name})")


def _replacer(state: Value) -> str:
    cls = state.cls if type(state) is Instance else None
    if cls and cls.inherits("typing.NamedTuple"):
        return "_replace"
    if cls and cls.traits.traced_fields and not cls.inherits("equinox.Module"):
        return "replace"
    raise NoFixError("it is not known how to make a changed copy of the state")
