"""Whether what is known of a value is sure enough to say that a call raises.

def run(f, n: int, has_aux):
    vmap(f)(n)                          # only an annotation says that `n` is no array
    if has_aux: grad(f, has_aux=True)   # the test may go with the `f` that a caller passes
    prepare(batch); jit(f)(batch)       # other code may have changed the dict
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import libcst as cst

from flake8_jax.dataflow import calls, conditions, effects, order, origins, records, uses
from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, is_from_outside, root_and_path
from flake8_jax.library import arrays
from flake8_jax.library.names import last_part
from flake8_jax.model.frames import Call, Frame, Step, Store, stores_in
from flake8_jax.model.lattice import widen
from flake8_jax.model.values import (
    NONE,
    Array,
    Callable,
    Const,
    Container,
    Either,
    Instance,
    Member,
    Partial,
    Scalar,
    Value,
)
from flake8_jax.queries.facts import Facts

_PASSING_ON = (Op.PHI, Op.CARRY, Op.FIELD, Op.INDEX, Op.ITEM, Op.STACK)
_KEEPING_THE_SHAPE = arrays.ELEMENTWISE | arrays.SAME_SHAPE | {"array", "asarray"}


@memoised(meanwhile=False)
def may_be_ruled_out(step: Step, node: Node | None, by_any_test: bool = True) -> bool:
    """Whether a value rests on what callers pass, and a test stands between them and the step.

    Without `by_any_test`, only a test that looks at the value itself counts.
    """
    given = list(_given_by_callers(node)) if node else []
    if given and (conditions.guards(step) if by_any_test else _is_tested(step, given)):
        return True

    def is_ruled_out_above(each: Node) -> bool:
        views = [(call, calls.inline(each, call)) for call in step.frame.real_callers]
        return bool(views) and all(may_be_ruled_out(*view, by_any_test) for view in views)

    return any(
        (by_any_test and _is_captured_under_a_test(each)) or is_ruled_out_above(each)
        for each in given
    )


def _is_tested(step: Step, given: list[Node]) -> bool:
    tested = [each for condition in conditions.path(step) for each in condition.operands]
    seen = set(tested)
    for each in tested:
        tested += set(each.inputs) - seen
        seen.update(each.inputs)
    return not seen.isdisjoint(given)


def _given_by_callers(node: Node) -> Iterator[Node]:
    """The parameters and captured variables behind a value. For a function, only functions."""
    is_code = isinstance(node.value, Callable | Either)
    queue = [node]
    for start in queue:
        for each in origins.derivation(start, lambda n: not is_from_outside(n)):
            if each.op is Op.DEFINITION:
                queue += [n for n in calls.captures(each).values() if n not in queue]
            elif is_from_outside(each) and (isinstance(each.value, Callable) or not is_code):
                variable = root_and_path(each)[0].variable
                if variable and isinstance(variable.scope, Frame):
                    yield each


def _is_captured_under_a_test(given: Node) -> bool:
    function = given.home.function
    if function is None or root_and_path(given)[0].op is not Op.OUTER:
        return False
    definition = node_of(function.closure, function.node)
    return definition is not None and bool(conditions.guards(definition.step))


def is_shown(node: Node | None, *, in_detail: bool = False) -> bool:
    """Whether the code itself shows a value's kind; `in_detail`, its rank and its dtype too.

    A stub returns None, and `Array` or `int` is often the annotation of something else.
    """

    def passes_on(each: Node) -> bool:
        if type(each.value) is Const or origins.is_metadata(each):
            return False
        if each.name in arrays.PYTREE_PRESERVING or each.op in _PASSING_ON:
            return in_detail or not _is_part_of_an_array(each)
        is_computed = each.op is Op.OPERATOR or _function_of(each) in _KEEPING_THE_SHAPE
        return is_from_outside(each) or (in_detail and is_computed)

    if node is None or (node.value != NONE and may_be_none(node)):
        return False
    return all(_is_no_guess(each, in_detail) for each in origins.derivation(node, passes_on))


def may_be_none(node: Node) -> bool:
    """Where paths meet, the evaluator drops None, which a later test may look for."""
    return any(each.value == NONE for each in origins.origins(node))


def _is_part_of_an_array(node: Node) -> bool:
    is_part = node.op in (Op.FIELD, Op.INDEX) and not is_from_outside(node)
    return is_part and type(origins.resolve(node.inputs[0]).value) is Array


def _function_of(node: Node) -> str:
    return last_part(node.name) or (node.call.method_name if node.call else "")


def _is_no_guess(node: Node, in_detail: bool) -> bool:
    if node.op is Op.CONSTANT or node.op is Op.METHOD or origins.is_metadata(node):
        return True
    if node.op is Op.CARRY and node.loop:  # its value is that of the first pass
        return all(widen(each.value) == node.value for each in node.next)
    if type(node.value) is Instance and not is_from_outside(node):
        return not node.value.object.is_generic
    if type(node.value) is Const:
        return node.value != NONE or node.op is not Op.CALL
    if call := node.call:
        is_of_an_array = type(call.callee) is Member and _is_plain_data(call.callee.owner)
        return (is_described(call) or is_of_an_array) and _is_plain_data(node.value)
    if is_from_outside(node) and origins.origins(node) == [node]:
        return False
    is_followed = node.op not in (Op.UNKNOWN, Op.CHANGED, Op.PARAMETER) or is_from_outside(node)
    return is_followed and (_is_plain_data(node.value) or not in_detail)


def is_described(call: Call) -> bool:
    """Whether a call ends in a library whose results are known, and no stranger's wrapper."""
    return bool(call.name) and effects.Effect.UNSEEN not in effects.of_library(call)


def _is_plain_data(value: Value) -> bool:
    return isinstance(value, Array | Const | Scalar | Container)


def part_of(node: Node, path: Sequence[object]) -> Node:
    """The node of what some keys and positions lead to."""
    for key in path:
        node = origins.field_of(node, key if isinstance(key, int | str) else repr(key))
    return node


def is_unedited_along(
    facts: Facts, node: Node, path: Sequence[object], call: Call, followed: Collection[Frame] = ()
) -> bool:
    """Whether no list or dict that holds the part at the end of a path may have been edited."""
    holders = [part_of(node, path[:depth]) for depth in range(len(path))]
    return not any(
        may_be_edited(facts, each, call, followed) for each in holders if _is_mutable(each.value)
    )


def _is_mutable(value: Value) -> bool:
    if type(value) is Container:
        return value.kind != "tuple"
    if type(value) is Instance:
        return not value.cls.traits.frozen
    return type(value) is not Partial


def may_be_edited(
    facts: Facts, node: Node | None, call: Call, followed: Collection[Frame] = ()
) -> bool:
    """Whether a list or dict may differ, by the time of a call, from what the evaluator knows.

    It does know what the `followed` frames store in their own variables.
    """
    for made in origins.origins(node) if node else ():
        stores = facts[_stores_into].get(made.syntax, ())
        if records.parts_of(made) is None or not all(_is_followed(s, followed) for s in stores):
            return True
        unseen = [use for use in uses.uses(made) if use.kind is uses.UseKind.UNSEEN]
        if any(_may_precede((*use.via, use.step), call) for use in unseen):
            return True
    return node is None


def _stores_into(facts: Facts) -> dict[cst.CSTNode, list[Store]]:
    """The stores into each list or dict, by the expression that makes it."""
    found = defaultdict(list)
    steps = dict.fromkeys(step for frame in facts.frames for step in frame.steps)
    for store in stores_in(steps):
        if type(store.owner) is Container:
            assignment = graph_of(store.frame).assignments.get(store)
            held = origins.containers(assignment.owner) if assignment and assignment.owner else []
            for made in {each.syntax for node in held for each in origins.origins(node)}:
                found[made].append(store)
    return found


def _is_followed(store: Store, followed: Collection[Frame]) -> bool:
    holder = store.node.value if type(store.node) is cst.Subscript else store.node
    is_own = type(holder) is cst.Name and holder.value in store.frame.variables
    return is_own and store.frame in followed


def _may_precede(stack: tuple[Step, ...], call: Call) -> bool:
    beside = [step for step in stack if step.frame.steps is call.frame.steps]
    return call not in stack and (not beside or order.can_follow(beside[0], call))
