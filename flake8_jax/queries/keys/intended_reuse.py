"""Whether a key that is used twice is a mistake, harmless, or reused to get the same numbers."""

import enum
import itertools
import re
from collections.abc import Callable

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.model import flow, values
from flake8_jax.model.frames import Call, Frame, Loop
from flake8_jax.model.values import Array, Const, Instance, Scalar, integer, is_text
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys import aligned, examples, scripts
from flake8_jax.queries.keys.consumption import (
    HASHED,
    Kind,
    is_called,
    kind_of,
    kinds_of,
    name_words,
)
from flake8_jax.queries.keys.results import Mention, Results, assigned_by, compares, statement_of
from flake8_jax.queries.keys.reuse import Reuse
from flake8_jax.queries.keys.siblings import Sibling, Siblings, unpacked
from flake8_jax.queries.keys.sweeps import Sweeps
from flake8_jax.queries.single_use import Use
from flake8_jax.source import syntax

_Test = Callable[[Frame, cst.CSTNode, cst.CSTNode], bool]


class Verdict(enum.IntEnum):
    INTENDED = enum.auto()  # a new key would break the program, or change nothing
    HARMLESS = enum.auto()  # true, but seldom worth a change
    MISTAKE = enum.auto()


class Intent:
    def __init__(self, facts: Facts) -> None:
        self._sweeps = facts[Sweeps]
        self._results = facts[Results]
        self._siblings = facts[Siblings]

    def judge(self, reuse: Reuse) -> Verdict:
        if aligned.is_aligned(reuse):
            return Verdict.INTENDED
        if reuse.repeats_itself:
            is_harmless = self._results.is_unread(reuse.first) or self._is_harmless_repeat(reuse)
        elif self._needs_the_same_numbers(reuse):
            return Verdict.INTENDED
        else:
            sibling = self.sibling(reuse)
            is_slip = sibling is not None and not sibling.is_parent
            if reuse.first.call is reuse.second.call and not reuse.first.inner and not is_slip:
                return Verdict.INTENDED  # such as one key for all of flax's streams
            is_harmless = self._is_one_unread(reuse) or (
                not is_slip and self._is_harmless_pair(reuse)
            )
        calls = (reuse.first.call, reuse.second.call)
        is_harmless = is_harmless or any(examples.is_an_example(self._results, c) for c in calls)
        is_harmless = is_harmless or _is_an_evaluation(reuse) or _is_for_shapes(reuse.second)
        return Verdict.HARMLESS if is_harmless else Verdict.MISTAKE

    def sibling(self, reuse: Reuse) -> Sibling | None:
        """A key that was split off for one of the two uses, and then forgotten."""
        first, second = reuse.first, reuse.second
        if reuse.repeats_itself:
            return None
        if first.call.index > second.call.index or reuse.repeater:
            return self._siblings.made_with(first.call, first.node)
        return self._siblings.made_with(second.call, second.node) or self._siblings.left_by(
            first.call, second.call
        )

    def _needs_the_same_numbers(self, reuse: Reuse) -> bool:
        first, second = reuse.first.call, reuse.second.call
        if first is second or reuse.repeater:
            return False
        is_run = first.name not in randomness.KEY_CONSUMERS and not kinds_of(reuse.first) & HASHED
        if _are_inverses(first, second):
            return True
        is_a_branch = all(map(self._is_only_selected, (first, second)))
        if is_a_branch and self._meet(first, second, _selects):
            return True
        if _function(first) != _function(second):
            return False
        if _take_different_parts(first, second):
            return True
        # Two runs of one function on the same noise, as in a finite difference.
        is_varied = is_run and aligned.differing_arguments(first, second)
        if is_varied and self._meet(first, second, _subtracts):
            return True
        return self._meet(first, second, _compares) and all(
            self._results.is_only_inspected(call.frame, call.node) for call in (first, second)
        )

    def _is_only_selected(self, call: Call) -> bool:
        own, *reads = self._results.mentions(call)
        return all(_operands([each], _selects) for each in reads or [own])

    def _meet(self, first: Call, second: Call, test: _Test) -> bool:
        """Whether the two results are different operands of one expression that passes a test."""
        ours, theirs = (_operands(self._results.mentions(call), test) for call in (first, second))
        return any(ours.get(whole, part) is not part for whole, part in theirs.items())

    def _is_one_unread(self, reuse: Reuse) -> bool:
        first, second = reuse.first, reuse.second
        later = second.call if first.call.index < second.call.index and not reuse.repeater else None
        if self._results.is_unread(first, later) or self._results.is_unread(second):
            return True
        read = [self._parts_read(use.call) for use in (first, second)]
        return read[0] is not None and read[1] is not None and read[0].isdisjoint(read[1])

    def _parts_read(self, call: Call) -> set[int] | None:
        """Which of a split's keys are read, or which one a `fold_in` stands for."""
        if call.name == randomness.FOLD_IN:
            number = integer(call.arguments.value(1, "data"))
            return None if number is None else {number}
        targets = unpacked(call)
        if targets is None or any(type(each) is not cst.Element for each in targets.elements):
            return None
        unread = {each.store.node for each in self._siblings.unread(call)}
        return {index for index, each in enumerate(targets.elements) if each.value not in unread}

    def _is_harmless_pair(self, reuse: Reuse) -> bool:
        first, second = reuse.first, reuse.second
        ours, theirs = kinds_of(first), kinds_of(second)
        if (ours <= HASHED or theirs <= HASHED) and ours.isdisjoint(theirs):
            return not (unpacked(first.call) and first.call.index < second.call.index)
        if first.call is second.call or reuse.repeater:
            return False
        if scripts.are_apart(self._results, first.call, second.call):
            return True
        if self._replaces(second.call, first.call) or _differentiates(second, first.call):
            return True
        if ours <= HASHED and theirs <= HASHED:
            modules = [{_function(each.call) for each in use.origins} for use in (first, second)]
            is_one_module = not modules[0].isdisjoint(modules[1])
            if Kind.STREAM not in ours:
                # A copy of a network is its target. Networks of other classes have other layers.
                return is_one_module or _are_of_other_classes(first.call, second.call)
            if not is_one_module:
                return True  # other modules' masks
        if _function(first.call) != _function(second.call):
            # Two methods of one object that keeps its key, so as to give consistent answers.
            is_held = first.node is first.call.receiver and second.node is second.call.receiver
            is_same_draw = {o.node for o in first.origins} == {o.node for o in second.origins}
            return is_held and is_same_draw and first.places[0][0] != "self"
        return self._is_paired(first, second) or self._is_run_again(first.call, second.call)

    def _is_run_again(self, first: Call, second: Call) -> bool:
        """One function, tried with and without a transform, warmed up, or given other settings."""
        if len(first.crossings) != len(second.crossings):
            return True
        if first.name in randomness.KEY_CONSUMERS:
            return first.node.deep_equals(second.node) and self._sweeps.is_timed(second)
        if self._sweeps.is_timed(first) or self._sweeps.is_timed(second):
            return not (first.context.loop and first.context.loop is second.context.loop)
        if any(self._sweeps.is_sweep(c, c.context.loop) for c in (first, second) if c.context.loop):
            return first.context.loop is not second.context.loop
        differing = aligned.differing_arguments(first, second)
        if differing == []:
            return False
        is_setting = differing and all(_is_setting(second.frame, new) for _, new in differing)
        if first.frame.function and not is_setting:
            return False
        fed = [{each.node for each in self._results.statements_fed(c)} for c in (first, second)]
        return fed[0].isdisjoint(fed[1])

    def _is_paired(self, first: Use, second: Use) -> bool:
        """One random projection of two arrays, or one run with and without a flag."""
        differing = aligned.differing_arguments(first.call, second.call)
        if not differing or not first.inner or kinds_of(first) & HASHED:
            return False
        given = [second.call.frame.value(new.value) for _, new in differing]
        if all(getattr(each, "kind", None) is bool for each in given):
            return True
        # Noise in the shape of each input is meant to be independent.
        is_noise = any(_has_a_whole_shape(each.call) for each in first.origins)
        return not is_noise and all(type(each) is Array for each in given)

    def _replaces(self, second: Call, first: Call) -> bool:
        """`x = normal(key)`, then `if given: x = encode(key, image)`, with no read in between."""
        ours, theirs = (assigned_by(statement_of(c.frame, c.node)) for c in (first, second))
        names = [[syntax.dotted(each) for each in targets] for targets in (ours, theirs)]
        stores = self._results.in_flow(first.frame)
        if len(ours) != 1 or names[0] != names[1] or ours[0] not in stores.stores:
            return False
        readers = stores.readers(stores.stores[ours[0]])
        is_read = any(each.step.index <= second.index for each in readers)
        return not is_read and not second.context.loop and first.name != randomness.SPLIT

    def _is_harmless_repeat(self, reuse: Reuse) -> bool:
        call, kinds = reuse.first.call, kinds_of(reuse.first)
        if reuse.label == "tree.map":
            return kinds <= {Kind.UNKNOWN, Kind.SPLIT} and not aligned.draws_noise(reuse.first)
        if reuse.repeater:
            is_counted = reuse.label == "fori_loop" and kinds == {Kind.UNKNOWN}
            index = next(iter(call.frame.parameters), None)
            return is_counted and index in map(syntax.dotted, flow.own_arguments(call))
        if kinds == {Kind.UNKNOWN} and _is_told_the_step(call, reuse.loops[0]):
            return True
        tests = (self._sweeps.is_sweep, self._sweeps.is_benchmark)
        return all(any(test(call, loop) for test in tests) for loop in reuse.loops)


def _is_an_evaluation(reuse: Reuse) -> bool:
    """It borrows a key, or holds one fixed, so that its figures and pictures can be compared."""
    words = randomness.EVALUATING_WORDS | randomness.RENDERING_WORDS
    for use in (reuse.first, reuse.second):
        if use.call.name in randomness.KEY_CONSUMERS:
            continue
        function, loop = use.call.frame.function, use.call.context.loop
        is_named = any(is_called(each.call, words) for each in _with_inner(use))
        is_named |= function is not None and not words.isdisjoint(function.name.split("_"))
        has_new_input = loop and not loop.assigned.isdisjoint(syntax.names_in(use.call.node))
        if is_named and (not use.is_written or (has_new_input and _is_fixed(use, reuse))):
            return True
    return False


def _is_for_shapes(use: Use) -> bool:
    """Nothing is drawn under `eval_shape`, and a dummy key's numbers do not matter."""
    tracing = use.call.context.tracing
    is_abstract = tracing is not None and tracing.label == "eval_shape"
    return is_abstract or "dummy" in _words(flow.spelled(use.places[0]))


def _words(text: str) -> set[str]:
    return set(re.split(r"[\W_]+", text.lower()))


def _are_inverses(first: Call, second: Call) -> bool:
    """`rotate` and `inverse_rotate`, or `shuffle` and `unshuffle`: one undoes the other."""
    ours, theirs = name_words(first), name_words(second)
    changed = ours ^ theirs
    is_marked = bool(ours & theirs and changed & randomness.UNDOING_WORDS)
    return is_marked or any(f"un{word}" in changed for word in changed)


def _is_fixed(use: Use, reuse: Reuse) -> bool:
    """Whether the loop around a use has the key from outside."""
    return reuse.repeats_itself or not reuse.first.call.context.within(use.call.context.loop)


def _with_inner(use: Use) -> list[Use]:
    found = [use]
    for each in found:
        found += each.inner[:1]
    return found


def _has_a_whole_shape(draw: Call) -> bool:
    nodes = [each.site.node for each in draw.arguments.all() if each.site]
    return any(type(node) is cst.Attribute and node.attr.value == "shape" for node in nodes)


def _are_of_other_classes(first: Call, second: Call) -> bool:
    made = [call.frame.value(call.receiver) for call in (first, second)]
    kinds = [each.cls if type(each) is Instance else getattr(each, "name", None) for each in made]
    return None not in kinds and kinds[0] != kinds[1]


def _differentiates(use: Use, run: Call) -> bool:
    """Whether a use takes the gradient of the very run that came before it."""
    has_gradient = any(each.transformed.transform.is_reverse for each in use.call.crossings)
    inner = [
        each.call for each in _with_inner(use) if each.call.name not in randomness.KEY_CONSUMERS
    ]
    return has_gradient and _function(run) in map(_function, inner)


def _is_told_the_step(call: Call, loop: Loop) -> bool:
    """Unseen code that is given the loop's counter may fold it into the key."""
    numbers = [value for value in call.arguments.values() if type(value) is Scalar]
    return any(number.varies and number.varies.loop is loop for number in numbers)


def _function(call: Call) -> object:
    """The same for two calls of one function, or of one module's method."""
    is_module = kind_of(call) in HASHED
    if not is_module and (call.name or call.targets):
        return call.name or tuple(t.frame.function and t.frame.function.node for t in call.targets)
    return call.frame.site(call.node.func).text if type(call.node) is cst.Call else call


def _is_setting(frame: Frame, argument: cst.Arg) -> bool:
    value = frame.value(argument.value)
    is_number = type(value) is Const and (value.kind is not int or argument.keyword is not None)
    return is_number or is_text(value) or isinstance(value, values.Callable)


def _take_different_parts(first: Call, second: Call) -> bool:
    """`split(key)[0]` and `split(key)[1]` are one split, written twice."""
    parents = [call.site.parent for call in (first, second)]
    indices = [syntax.sole_index(each) for each in parents if type(each) is cst.Subscript]
    numbers = {integer(second.frame.value(index)) for index in indices} - {None}
    return first.name == second.name == randomness.SPLIT and len(numbers) == 2


def _operands(mentions: list[Mention], test: _Test) -> dict[cst.CSTNode, cst.CSTNode]:
    """Each expression around a mention that passes a test, with its operand that holds it."""
    return {
        whole: part
        for frame, node in mentions
        for part, whole in itertools.pairwise([node, *frame.site(node).ancestors()])
        if test(frame, whole, part)
    }


def _selects(frame: Frame, whole: cst.CSTNode, part: cst.CSTNode) -> bool:
    """`where(test, a, b)` is a branch."""
    call = frame.calls.get(whole)
    is_selection = call is not None and call.name in randomness.SELECTIONS
    return is_selection and type(whole) is cst.Call and part in whole.args[1:]


def _subtracts(frame: Frame, whole: cst.CSTNode, part: cst.CSTNode) -> bool:
    return type(whole) is cst.BinaryOperation and type(whole.operator) is cst.Subtract


def _compares(frame: Frame, whole: cst.CSTNode, part: cst.CSTNode) -> bool:
    return compares(frame, whole)
