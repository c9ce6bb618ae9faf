"""JAX401: give each use of a key its own.

All the reuses of one key are mended together. The first choice is a key that was split off and
then forgotten. Otherwise every use but the last splits the key and rebinds it. Uses that share
the key on purpose, or that a noqa silences, are never parted.
"""

from collections.abc import Sequence

import libcst as cst

from flake8_jax.dataflow.building import graph_of
from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.keys import kept
from flake8_jax.fixes.keys.repeats import Repeats, prefers_folding
from flake8_jax.fixes.keys.splitting import MAY_CHANGE, Splitter, can_rebind
from flake8_jax.model.frames import Call, Frame, Loop
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys import slips
from flake8_jax.queries.keys.evidence import Verdict
from flake8_jax.queries.keys.forks import Handover, handover
from flake8_jax.queries.keys.mistakes import Mistakes, Reuse
from flake8_jax.queries.keys.repeats import Redraw, label_of
from flake8_jax.queries.keys.tree import KeyTree
from flake8_jax.source import syntax


def give_each_its_own(facts: Facts, frame: Frame, group: list[Reuse]) -> Fix:
    """One fix for a group of reuses in a frame."""
    editor = Editor(facts, group[0].second.step.frame)
    lines = [each.second.step.site.range.start.line for each in group]
    silenced = {editor.module.noqa.silences(line, "JAX401") for line in lines}
    if len(silenced) > 1 and not facts.settings.disable_noqa:
        raise NoFixError("a noqa says that one of the key's uses is meant")
    reuses = facts[Mistakes].reuses(frame)
    meant = [each for each in reuses if each.verdict is Verdict.MEANT and not each.is_kept]
    parted = {given.step for each in meant for given in (each.first, each.second)}
    if any(given.step in parted for each in group for given in (each.first, each.second)):
        raise NoFixError("some of its uses seem to share the key on purpose")
    splitter = Splitter(editor)
    if len(group) == 1 and (name := _use_the_spare(splitter, group[0])):
        return editor.fix(f"Use `{name}`", may_change=MAY_CHANGE)
    repeats = [each for each in group if isinstance(each.cause, Redraw)]
    if repeats:
        _vary_repeats(splitter, group)
    elif all(map(_is_mended_by_rebinding, group)):
        for given in _earlier_uses(reuses, group):
            splitter.renew(given)
    else:
        every = dict.fromkeys(given for each in group for given in (each.first, each.second))
        splitter.share_out(sorted(every, key=lambda given: given.step.index))
    return editor.fix("Split the key", may_change=MAY_CHANGE)


def _use_the_spare(splitter: Splitter, reuse: Reuse) -> str | None:
    """Give the forgotten key to the use that it was meant for, and return its name."""
    if reuse.spare is None:
        return None
    # A use that goes on to rebind the key is the one that carries it forward.
    takes_first = reuse.second.step.index <= reuse.first.step.index or _rebinds(reuse.second)
    for given in (reuse.first, reuse.second) if takes_first else (reuse.second, reuse.first):
        if given.expression and slips.is_at_hand(reuse.spare, given.step):
            splitter.at(given.step).replace(given.expression, reuse.spare.name)
            return reuse.spare.name
    return None


def _rebinds(given: Handover) -> bool:
    assigned = graph_of(given.step.frame).assignments
    return any(store.whole is given.step.node and store.name == given.name for store in assigned)


def _is_mended_by_rebinding(reuse: Reuse) -> bool:
    """Whether the second use reads the variable in which the first would leave a new key."""
    first, second = reuse.first, reuse.second
    if first.step is second.step or not can_rebind(first):
        return False
    return first.name == second.name or first.name in syntax.names_in(second.step.node)


def _earlier_uses(reuses: Sequence[Reuse], group: Sequence[Reuse]) -> list[Handover]:
    """Each use that comes before one of the group's, on any path."""
    seconds = {each.second: each.verdict for each in group}
    # In a test, the group has a milder verdict than its reuses were given.
    pairs = [e for e in reuses if e.second in seconds and e.verdict >= seconds[e.second]]
    firsts = {each.first.expression: each.first for each in pairs if _is_mended_by_rebinding(each)}
    for last in (each.second for each in group if type(each.second.expression) is cst.Attribute):
        if can_rebind(last):  # the attribute outlives the call, so it must be left unused
            firsts[last.expression] = last
    return sorted(firsts.values(), key=lambda given: given.step.index)


def _vary_repeats(splitter: Splitter, group: Sequence[Reuse]) -> None:
    """Mend the uses that repeat. What else is left of the group, the next round mends."""
    repeating = [(each.first, each.cause) for each in group if isinstance(each.cause, Redraw)]
    facts, repeats = splitter.editor.facts, Repeats(splitter, len(repeating))
    for given, repeat in repeating:
        loop, loops = repeat.loops[0], [each for each in repeat.loops if isinstance(each, Loop)]
        if isinstance(loop, Call):
            if len(repeating) > 1:
                raise NoFixError(f"several uses would each need a key from {label_of(loop)}")
            inner = facts[Mistakes].reuses(given.step.frame) if repeat.depth else []
            carried = next((e for e in inner if e.is_kept and e.first.step is given.step), None)
            if carried:
                kept.renew_what_is_kept(splitter, carried)
            else:
                repeats.vary_steps(given, loop)
        elif given.expression is None:
            splitter.renew(_where_self_is_read(facts[KeyTree], given))
        elif prefers_folding(given, loops):
            repeats.fold_loops(given, loops)
        elif not can_rebind(given):
            raise NoFixError("the key cannot be rebound here")
        elif _is_assigned_in(given, loop):
            raise NoFixError("each pass copies the key afresh from another variable")
        else:
            splitter.renew(given)


def _where_self_is_read(tree: KeyTree, given: Handover) -> Handover:
    """The use in a method that reads the key from `self`, if the method can store a new one."""
    for depth in range(1, len(given.consumer.node.via) + 1):
        inner = handover(tree, given.consumer, depth)
        if inner.name.startswith("self.") and can_rebind(inner):
            return inner
    raise NoFixError("the key is not written in the call, which finds it in a larger value")


def _is_assigned_in(given: Handover, loop: Loop) -> bool:
    return any(
        getattr(step, "name", None) == given.name for step in loop.steps if type(step) is not Call
    )
