"""Each use of a key that was already consumed, with the earlier use that matters most."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.model.frames import Frame, Place
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test
from flake8_jax.queries.keys.consumption import Keys, Kind, kinds_of
from flake8_jax.queries.keys.intended_reuse import Intent, Verdict
from flake8_jax.queries.keys.reuse import Reuse, Reuses
from flake8_jax.queries.single_use import Use


class Mistake(NamedTuple):
    reuse: Reuse
    is_harmless: bool
    group: list[Reuse]  # every reuse of this key, shared by its mistakes


class Mistakes:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._flows: dict[int, dict[Use, Mistake]] = {}
        self.intended: set[Use] = set()  # each shares its key with another use on purpose

    def in_flow(self, frame: Frame) -> dict[Use, Mistake]:
        if id(frame.steps) not in self._flows:
            found = self._flows[id(frame.steps)] = {}
            groups: dict[Use | Place, list[Reuse]] = {}
            for use in self._facts[Keys].uses.in_flow(frame).uses:
                reuses = self._ranked(self._facts[Reuses].of(use))
                if reuses:
                    reuse, verdict = reuses[0]
                    # Drawing from a key and then splitting it is one habit, however often.
                    is_habit = not _is_alike(reuse) and verdict is Verdict.MISTAKE
                    same = [each for each, own in reuses if own is verdict]
                    # What a loop does on every pass is a mistake apart from what came before it.
                    same = [each for each in same if _is_in_one_loop(each)] or same
                    reuse = same[0]
                    causes: list[Use | Place] = [use, *use.places[:is_habit]]
                    causes += [each.first for each in same]
                    group = next((groups[each] for each in causes if each in groups), [])
                    group += same
                    groups.update(dict.fromkeys(causes, group))
                    is_harmless = verdict is Verdict.HARMLESS or is_test(frame)
                    found[use] = Mistake(reuse, is_harmless, group)
        return self._flows[id(frame.steps)]

    def _ranked(self, reuses: list[Reuse]) -> list[tuple[Reuse, Verdict]]:
        """The worst first, and without those that are intended."""
        judged = [(reuse, self._facts[Intent].judge(reuse)) for reuse in reuses]
        for reuse, verdict in judged:
            if verdict is Verdict.INTENDED:
                self.intended.update((reuse.first, reuse.second))
        # Two draws or two splits surely repeat, which a draw and a split do not.
        judged.sort(key=lambda each: (-each[1], not _is_alike(each[0])))
        return [each for each in judged if each[1] is not Verdict.INTENDED]

    def reported_nodes(self) -> set[cst.CSTNode]:
        """The arguments, at any depth of calls, of the uses that a default run reports."""
        frames = {id(f.steps): f for f in self._facts.frames if f.unit.module is self._facts.module}
        found = [m for frame in frames.values() for m in self.in_flow(frame).values()]
        uses = [u for m in found if not m.is_harmless for u in (m.reuse.first, m.reuse.second)]
        seen = set(uses)
        for use in uses:
            uses += [each for each in use.inner if each not in seen]
            seen.update(use.inner)
        return {use.node for use in uses}


def _is_in_one_loop(reuse: Reuse) -> bool:
    return reuse.first.call.context.within(reuse.second.call.context.loop)


def _is_alike(reuse: Reuse) -> bool:
    return bool(kinds_of(reuse.first) & kinds_of(reuse.second) - {Kind.FOLD})
