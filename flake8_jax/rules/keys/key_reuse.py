"""JAX401: one random key is consumed twice."""

from functools import partial

import libcst as cst

from flake8_jax.fixes.keys.reuse import ReuseFixes
from flake8_jax.model import flow
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.consumption import Keys, Kind, kinds_of, may_use_keys
from flake8_jax.queries.keys.intended_reuse import Intent
from flake8_jax.queries.keys.mistakes import Mistakes
from flake8_jax.queries.keys.reuse import Reuse, header_of
from flake8_jax.queries.single_use import Use
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name

_REMEDIES = {
    "": "Split off a new key on each pass",
    "fori_loop": "Fold the loop's index into it, or carry it and split it on each step",
    "map": "Map over keys from split as well",
    "tree.map": "For independent numbers, map over a tree of keys from split as well",
}


class KeyReuse(Rule):
    code = "JAX401"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return may_use_keys(facts)

    def visit_Call(self, node: cst.Call) -> None:
        if "KeyReuseError" in self.frame.unit.words:
            return  # it shows what JAX's own check raises
        uses = self.facts[Keys].uses.uses(self.call(node))
        found = [m for use in uses if (m := self.facts[Mistakes].in_flow(self.frame).get(use))]
        for mistake in sorted(found, key=lambda each: each.is_harmless)[:1]:
            reuse = mistake.reuse
            self.report(
                node,
                self._repeated(reuse) if reuse.repeats_itself else self._used_again(reuse),
                partial(self.facts[ReuseFixes].of, mistake.group),
                related=_stops(reuse),
                strict=mistake.is_harmless,
                cause=mistake.group[0].first.node,
            )

    def _repeated(self, reuse: Reuse) -> str:
        use, label = reuse.first, reuse.label
        where = f"on every step of {label}" if label else "on every pass of the loop"
        where = "for every leaf of tree.map" if label == "tree.map" else where
        effect = "each draws the same numbers"
        if kinds_of(use) == {Kind.UNKNOWN}:
            effect = "whatever that draws repeats"
        remedy = _REMEDIES.get(label, "Carry it, and split off a new key on each step")
        if reuse.carried:
            remedy = "Split it on each step, and carry the new key"
        return (
            f"{spelled(use)} goes to `{callee_name(use.call)}` unchanged {where}, "
            f"so {effect}. {remedy}"
        )

    def _used_again(self, reuse: Reuse) -> str:
        first, second = reuse.first, reuse.second
        when = ""
        if reuse.repeater or first.call.index > second.call.index:
            when = f" on the {'step' if reuse.repeater else 'pass'} before"
        remedy = "Split it first, and use each new key once"
        if sibling := self.facts[Intent].sibling(reuse):
            remedy = f"`{sibling.name}` is never used: give it to one of the two"
        if first.call is second.call:
            return (
                f"{spelled(second)} is given to `{callee_name(first.call)}` twice, "
                f"{_effect(first, second)}. {remedy}"
            )
        verb = "folded" if kinds_of(first) == {Kind.FOLD} else "consumed"
        return (
            f"{spelled(second)} was already {verb} by `{callee_name(first.call)}`{when} "
            f"({self.line(first.call.site)}), {_effect(first, second)}. {remedy}"
        )


def spelled(use: Use) -> str:
    return f"`{flow.spelled(use.places[0])}`"


def _effect(first: Use, second: Use) -> str:
    ours, theirs = kinds_of(first), kinds_of(second)
    if Kind.DRAW in ours & theirs:
        return "so the two draws are equal or correlated"
    if Kind.SPLIT in ours & theirs:
        return "so both splits give the same keys"
    if {Kind.FOLD} in (ours, theirs):
        return "and fold_in(key, i) gives the same key as split(key)[i]"
    if ours & theirs - {Kind.FOLD} or Kind.UNKNOWN in ours | theirs:
        return "so the two calls may draw the same numbers"
    return "and JAX allows a key one use, be it a draw or a split"


def _stops(reuse: Reuse) -> list[Stop]:
    first, found = reuse.first, []
    if not reuse.repeats_itself:
        found.append(Stop(first.call.site, "the key is first used here"))
    if reuse.loops:
        header = first.call.frame.site(header_of(reuse.loops[0]))
        found.append(Stop(header, "this loop does not renew it"))
    if reuse.carried:
        found.append(Stop(first.call.frame.site(reuse.carried), "it is carried on from here"))
    elif reuse.repeater:
        found.append(Stop(reuse.repeater.site, f"{reuse.label} repeats the call"))
    inner = dict.fromkeys(use.origins[0].call.site for use in (first, reuse.second) if use.inner)
    return found + [Stop(site, "the callee consumes it here") for site in inner]
