"""JAX401: give each use of a key its own.

All the reuses of one key are mended together. The first choice is a key that was split off and
then forgotten. Otherwise every use but the last splits the key and rebinds it. Uses that share
the key on purpose, or that a noqa silences, are never parted.
"""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.keys import kept
from flake8_jax.fixes.keys.repeats import Repeats
from flake8_jax.fixes.keys.splitting import MAY_CHANGE, Splitter
from flake8_jax.model import flow
from flake8_jax.model.frames import Step
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.intended_reuse import Intent
from flake8_jax.queries.keys.keeping import Keeping
from flake8_jax.queries.keys.mistakes import Mistakes
from flake8_jax.queries.keys.results import assigned_by, statement_of
from flake8_jax.queries.keys.reuse import Reuse
from flake8_jax.queries.records import Records
from flake8_jax.queries.single_use import Use


class ReuseFixes:
    """Under --jax-strict each reuse is a finding, and all those of one key share a fix."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._built: dict[int, Fix | str] = {}

    def of(self, group: list[Reuse]) -> Fix:
        if id(group) not in self._built:
            try:
                self._built[id(group)] = _Mender(self._facts, group).fix()
            except NoFixError as error:
                self._built[id(group)] = str(error)
        built = self._built[id(group)]
        if isinstance(built, str):
            raise NoFixError(built)
        return built


class _Mender:
    def __init__(self, facts: Facts, group: list[Reuse]) -> None:
        self._facts = facts
        self._group = group
        self._editor = Editor(facts, group[0].first.call.frame)
        self._splitter = Splitter(self._editor)
        self._repeats = Repeats(self._splitter)
        self._renewed: set[cst.CSTNode] = set()

    def fix(self) -> Fix:
        group = self._group
        noqa, settings = self._facts.module.noqa, self._facts.settings
        lines = [reuse.second.call.site.range.start.line for reuse in group]
        silenced = {noqa.silences(line, "JAX401") for line in lines}
        if len(silenced) > 1 and not settings.disable_noqa:
            raise NoFixError("a noqa says that one of the key's uses is meant")
        if fix := self._in_callee(group[0].first) or self._with_sibling():
            return fix
        firsts = list(dict.fromkeys(reuse.first for reuse in group))
        self._leave_intended(firsts)
        repeating = {reuse.first: reuse for reuse in group if reuse.repeats_itself}
        if repeating or all(map(self._is_mended_by_rebinding, group)):
            for use in firsts:
                self._mend(use, repeating.get(use))
        elif group[0].carried:
            self._carry(group[0])
        else:
            self._share_out()
        return self._editor.fix("Split the key", may_change=MAY_CHANGE)

    def _leave_intended(self, uses: list[Use]) -> None:
        if not self._facts[Mistakes].intended.isdisjoint(uses):
            raise NoFixError("some of its uses seem to share the key on purpose")

    def _in_callee(self, use: Use) -> Fix | None:
        """A callee that hands the spent key back is where the mistake is."""
        frame = use.call.frame
        targets = [flow.place_of(frame, t) for t in assigned_by(statement_of(frame, use.node))]
        if not use.inner or not any(t and use.places[0][: len(t)] == t for t in targets):
            return None
        inner = use.inner[0]
        found = [k for k in self._facts[Keeping].in_function(inner.call.frame) if k.use is inner]
        if len(found) != 1 or inner.call.frame.unit.module is not self._facts.module:
            raise NoFixError("the callee hands the spent key back, so the change belongs there")
        return kept.keep_a_new_key(self._facts, found[0])

    def _with_sibling(self) -> Fix | None:
        reuse = self._group[0]
        sibling = self._facts[Intent].sibling(reuse) if len(self._group) == 1 else None
        if sibling is None:
            return None
        first, second = reuse.first, reuse.second
        targets = assigned_by(statement_of(second.call.frame, second.node))
        moves_on = any(flow.place_of(second.call.frame, t) == second.places[0] for t in targets)
        is_before = sibling.store.index < first.call.index
        takes_first = is_before and (
            moves_on or second.call.index < first.call.index or reuse.repeater
        )
        use = first if takes_first else second
        context, own = use.call.context, sibling.store.context
        if (
            not use.is_written
            or context.loop is not own.loop
            or use.call.index < sibling.store.index
        ):
            return None
        if own.guard not in (None, *flow.guards_of(use.call)):
            return None
        self._leave_intended([use])
        self._splitter.at(use.call).replace(use.node, sibling.name)
        return self._editor.fix(f"Use `{sibling.name}`", may_change=MAY_CHANGE)

    def _is_mended_by_rebinding(self, reuse: Reuse) -> bool:
        """Whether the second use would see a new key that is put where the first one reads."""
        first, second = reuse.first, reuse.second
        step, node = self._as_written(first)
        if node is first.node and not first.is_written:
            return self._attribute_use(first) is not None
        place = flow.place_of(step.frame, node)
        if not self._splitter.can_rebind(step, node):
            return False
        if reuse.carried:
            return flow.place_of(step.frame, reuse.carried) == place
        if second.places[0] == place:
            return True
        copied = self._facts[Definitions].last_store(second.call, second.places[0])
        return copied is not None and copied.index > first.call.index and place in second.places

    def _as_written(self, use: Use) -> tuple[Step, cst.CSTNode]:
        """Where the key is written: in the call, or in the record that the call is given."""
        store = self._facts[Definitions].last_store(use.call, use.places[0])
        if not use.is_written and store and store.source and type(store.node) is cst.Name:
            node, rest = self._facts[Records].within(store.frame, store.source, use.places[0][1:])
            is_beside = store.context == use.call.context and store.part is None
            if is_beside and not rest and type(node) is cst.Name and (node.value,) in use.places:
                return store, node
        return use.call, use.node

    def _attribute_use(self, use: Use) -> Use | None:
        """The use in a method that reads the key from `self`, if the method can store a new one."""
        while len(use.inner) == 1 and not use.is_written and use.inner[0].places[0][0] == "self":
            use = use.inner[0]
        return use if use.is_written and self._splitter.can_rebind(use.call, use.node) else None

    def _mend(self, use: Use, repeat: Reuse | None) -> None:
        if not use.is_written and (inner := self._attribute_use(use)):
            use, repeat = inner, None
        step, node = self._as_written(use)
        if node is not use.node and (repeat is None or self._is_mended_by_rebinding(repeat)):
            self._splitter.check_single(use)
            self._splitter.renew(step, node)
            return
        self._splitter.check(use)
        if repeat and repeat.carried and not self._is_mended_by_rebinding(repeat):
            self._carry(repeat)
        elif repeat and repeat.repeater and not repeat.carried:
            if len({reuse.first for reuse in self._group}) > 1:
                raise NoFixError(f"several uses would each need a key from {repeat.label}")
            self._repeats.vary_steps(repeat, repeat.repeater)
        elif repeat and repeat.loops and self._repeats.prefers_folding(repeat):
            self._repeats.fold_loops(repeat)
        elif not self._splitter.can_rebind(use.call, use.node):
            raise NoFixError("the key cannot be rebound here")
        elif repeat and not repeat.carried and self._is_a_copy(repeat):
            raise NoFixError("each pass copies the key afresh from another variable")
        elif use.node not in self._renewed:
            self._renewed.add(use.node)
            self._splitter.renew(use.call, use.node)

    def _is_a_copy(self, repeat: Reuse) -> bool:
        store = self._facts[Definitions].last_store(repeat.first.call, repeat.first.places[0])
        return store is not None and store.context.within(repeat.loops[0])

    def _carry(self, reuse: Reuse) -> None:
        if reuse.carried is None or len(self._group) > 1:
            raise NoFixError("the carry holds the key inside a larger value")
        kept.put_in_state(self._splitter, reuse.first, reuse.carried)

    def _share_out(self) -> None:
        uses = {use for reuse in self._group for use in (reuse.first, reuse.second)}
        in_order = sorted(
            uses, key=lambda use: (use.call.index, use.call.frame.site(use.node).range)
        )
        self._leave_intended(in_order)
        for use in in_order:
            self._splitter.check(use)
        if len({use.places[0] for use in in_order}) > 1:
            raise NoFixError("the uses reach the key through different variables")
        self._splitter.share_out([(use.call, use.node) for use in in_order])
