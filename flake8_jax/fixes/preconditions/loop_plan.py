"""What a loop carries and collects, or the reason why it cannot be given to lax."""

from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.preconditions import carries, purity
from flake8_jax.library.names import words
from flake8_jax.model.frames import Frame, Loop, Store, stores_to
from flake8_jax.model.values import (
    UNKNOWN,
    Const,
    Container,
    Instance,
    Scalar,
    is_jax,
    is_unknown,
)
from flake8_jax.queries import frequency
from flake8_jax.queries.loops import counting, items, unrolling
from flake8_jax.queries.loops.items import Need, is_jax_array
from flake8_jax.semantics import shapes
from flake8_jax.source import scopes, syntax
from flake8_jax.source.piece import Site

_STATEMENTS = (cst.Assign, cst.AugAssign, cst.AnnAssign, cst.For, cst.If, cst.Pass)
_FORBIDDEN = (cst.Yield, cst.Await, cst.NamedExpr, cst.FormattedString, cst.StarredElement)
_CONSUMERS = words("zip enumerate list tuple sum min max")
_READS_ANY_VARIABLE = words("locals vars eval exec")


class Output(NamedTuple):
    """A list that each pass appends to, or a total that it adds to."""

    name: str
    parts: dict[cst.CSTNode, cst.BaseExpression]  # each statement, and what it adds
    is_a_list: bool


class Plan(NamedTuple):
    carried: list[str]
    outputs: list[Output]
    index_is_an_operand: bool  # so it must stay weakly typed, as a Python integer is
    runs_unseen_code: bool


def check_scope(loop: Loop) -> cst.CSTNode:
    """Gives the loop's function, if the loop's body can become a function inside it."""
    node, frame = loop.node, loop.head.frame
    if frame.function is None:
        raise NoFixError("the loop is not in a function")
    function = frame.function.node
    is_inspected = any(scopes.uses(function, name) for name in _READS_ANY_VARIABLE)
    if is_inspected or frame.outer_names & loop.assigned:
        raise NoFixError("the loop's variables can be read from outside it")
    is_statement = isinstance(node, cst.For)
    if is_statement and any(scopes.is_captured(function, name, node) for name in loop.assigned):
        raise NoFixError("a closure reads one of the loop's variables")
    if any(frequency.is_on_host(each.head.frame) for each in runs_of(loop)):
        raise NoFixError("the function also runs outside jit, where lax would compile on each call")
    return function


def runs_of(loop: Loop) -> list[Loop]:
    """The same loop, for every caller of its function."""
    frames = frequency.runs_of(loop.head.frame)
    return [each.loops[loop.node] for each in frames if loop.node in each.loops]


def is_python_integer(loop: Loop, bound: cst.BaseExpression) -> bool:
    """Whether every caller in sight makes a bound an `int`. `range` takes other types too."""
    values = [each.head.frame.value(bound) for each in runs_of(loop)]
    return all(isinstance(each, Const | Scalar) and each.kind is int for each in values)


def check_body(loop: Loop, own: Iterable[cst.CSTNode] = ()) -> Plan:
    """Whether tracing the body once loses nothing but its `own` statements."""
    frame, node, own = loop.head.frame, loop.node, set(own)
    if unrolling.is_over_layers(loop):
        raise NoFixError("each pass has a layer of its own")
    body = node.body if isinstance(node, cst.For) else node
    for part in syntax.walk(body):
        is_statement = isinstance(part, cst.BaseSmallStatement | cst.BaseCompoundStatement)
        if isinstance(part, _FORBIDDEN) or (
            is_statement and not isinstance(part, _STATEMENTS) and part not in own
        ):
            raise NoFixError(f"`{frame.site(part).brief}` cannot move into a traced function")
    parts = syntax.walk(body, into_scopes=False)
    made: list[cst.CSTNode] = [part for part in parts if type(part) is cst.Call]
    target = node.target if isinstance(node, cst.For) else None
    for name in syntax.names_in(target) if target else ():
        made += [each for each in scopes.reads(body, name) if frame.is_pruned]
    if any(each not in frame.values for each in made):
        raise NoFixError("a branch of the body is never taken here, so it was not examined")
    kept = {part for statement in own for part in _own_parts(statement)}
    steps = [step for step in loop.steps if step.node not in kept]
    if effect := purity.first_effect(steps):
        raise NoFixError(f"`{effect.site.brief}` may have an effect, which would happen only once")
    if _may_use_up_an_iterator(frame, loop, body):
        raise NoFixError("the body may take items from an iterator")
    needs = items.needs(loop)
    if (worst := max(needs, default=Need.INDEX)) >= Need.PYTHON:
        raise NoFixError(f"`{needs[worst].brief}` needs the loop's item as a Python value")
    return Plan([], [], Need.OPERAND in needs, any(purity.doubtful_calls(steps)))


def _own_parts(statement: cst.CSTNode) -> list[cst.CSTNode]:
    """The call and the list of `name.append(value)`."""
    call = cst.ensure_type(cst.ensure_type(statement, cst.Expr).value, cst.Call)
    return [call, cst.ensure_type(call.func, cst.Attribute).value]


def make(function: cst.CSTNode, loop: Loop, node: cst.For) -> Plan:
    frame = loop.head.frame
    lists = [
        found for each in syntax.statements(node.body) if (found := _append(loop, function, each))
    ]
    plan = check_body(loop, [statement for each in lists for statement in each.parts])
    carried, totals = _carried(loop, node), []
    for name in list(carried):
        if not _is_stable(loop, name):
            # A total that starts as 0 may grow to any shape, so scan stacks its terms instead.
            total = _total(frame, loop, node, name)
            if total is None or any(counting.passes(each) == 0 for each in runs_of(loop)):
                raise NoFixError(
                    f"`{name}` may change its shape or dtype, which lax does not allow"
                )
            totals.append(total)
            carried.remove(name)
    if not (carried or lists or totals):
        raise NoFixError("the loop leaves no result")
    return plan._replace(carried=carried, outputs=lists + totals)


def _is_stable(loop: Loop, name: str) -> bool:
    for run in runs_of(loop):
        if carries.may_change(run.entry.get(name, UNKNOWN), run.exit.get(name, UNKNOWN)):
            return False
    return not carries.is_reshaped(loop, name)


def _may_use_up_an_iterator(frame: Frame, loop: Loop, body: cst.CSTNode) -> bool:
    """One that is made before the loop gives each pass different items."""
    iterated: list[cst.CSTNode] = []
    for part in syntax.walk(body):
        if isinstance(part, cst.For | cst.CompFor):
            iterated.append(part.iter)
        elif type(part) is cst.Call and syntax.dotted(part.func) in _CONSUMERS:
            iterated += [each.value for each in part.args]
    names = [
        each for each in iterated if type(each) is cst.Name and each.value not in loop.assigned
    ]
    values = [frame.value(each) for each in names]
    return any(v is UNKNOWN or (type(v) is Container and v.kind == "iterator") for v in values)


def _carried(loop: Loop, node: cst.For) -> list[str]:
    """The variables that one pass leaves for the next, or for the code after the loop."""
    site, body = loop.head.frame.site(node), syntax.statements(node.body)
    assigned = syntax.assigned_names(node.body)
    ordered = dict.fromkeys(each.value for each in syntax.variables(node.body))
    carried = [name for name in ordered if name in assigned and scopes.reads_first(body, name)]
    if "_" in carried or syntax.names_in(node.target) & assigned - {"_"}:
        raise NoFixError("the body assigns the loop's own variable")
    check_temporary(site, loop.assigned.difference(carried))
    for name in carried:
        stores = stores_to(name, loop.steps)
        if not stores or not scopes.is_bound_before(site, name):
            raise NoFixError(f"`{name}` may have no value before the loop")
        if not all(map(_holds_arrays, stores)):
            raise NoFixError(f"`{name}` may be a Python value, which lax cannot carry")
    return carried


def _holds_arrays(store: Store) -> bool:
    if type(store.value) is Instance:
        return store.value.cls.is_pytree
    node = node_of(store.frame, store.node)
    call = (node.inputs[0] if node.key is not None else node).call if node else None
    is_computed = call is not None and any(map(is_jax, call.arguments.values()))
    return is_jax(store.value) or (is_computed and is_unknown(store.value))


def check_temporary(loop: Site, names: Iterable[str]) -> None:
    """The loop's function must do without what the loop binds to these names."""
    function = next(each for each in loop.ancestors() if type(each) is cst.FunctionDef)
    inside = set(syntax.walk(loop.node))
    for name in sorted(names):
        if not inside.issuperset(scopes.reads(function.body, name)):
            if scopes.is_read_after(loop, name):
                raise NoFixError(f"`{name}` of the last pass is read after the loop")
        elif name != "_" and _is_assigned_outside(function, name, inside):
            raise NoFixError(f"it would leave the other assignment of `{name}` unused")


def _is_assigned_outside(function: cst.FunctionDef, name: str, inside: set[cst.CSTNode]) -> bool:
    binders = scopes.binders(function.body, name)
    return any(type(each) is cst.Assign and each not in inside for each in binders)


def _append(loop: Loop, function: cst.CSTNode, statement: syntax.Statement) -> Output | None:
    """`name.append(array)`, once on each pass, to a list that the loop does not read."""
    call = statement.value if type(statement) is cst.Expr else None
    if type(call) is not cst.Call or type(call.func) is not cst.Attribute or len(call.args) != 1:
        return None
    receiver, added, frame = call.func.value, call.args[0], loop.head.frame
    if type(receiver) is not cst.Name or call.func.attr.value != "append" or added.star:
        return None
    name, owner = receiver.value, frame.value(receiver)
    is_own = type(owner) is Container and owner.kind == "list" and name not in frame.parameters
    is_shared = name in frame.outer_names or scopes.is_captured(function, name, loop.node)
    if is_shared or not is_own or scopes.mentions(loop.node, name) != [receiver]:
        return None
    is_aliased = any(
        type(parent := frame.site(each).parent) is cst.Assign and parent.value is each
        for each in scopes.mentions(function, name)
    )
    if is_aliased or not is_one_array(loop, added.value):
        return None
    return Output(name, {statement: added.value}, is_a_list=True)


def is_one_array(loop: Loop, value: cst.BaseExpression) -> bool:
    """Not any pytree: scan would turn a list of dicts into a dict of arrays."""
    if is_jax_array(loop.head.frame.value(value)):
        return True
    node = node_of(loop.head.frame, value)
    return node is not None and all(map(_is_a_loss, origins.alternatives(node)))


def _is_a_loss(node: Node) -> bool:
    """Whether it is the `loss` of `loss, slope = value_and_grad(f)(x)`."""
    call = node.inputs[0].call if node.key == 0 else None
    outermost = call.crossings[0].transformed if call and call.crossings else None
    return bool(
        outermost and outermost.transform.label == "value_and_grad" and not outermost.options
    )


def _total(frame: Frame, loop: Loop, node: cst.For, name: str) -> Output | None:
    """A number that the loop does nothing with but add arrays to."""
    if shapes.numbers(loop.entry.get(name, UNKNOWN)) != ():
        return None
    terms = {each: _term(each, name) for each in scopes.binders(node.body, name)}
    parts = {each: term for each, term in terms.items() if term and is_jax(frame.value(term))}
    is_only_added_to = len(scopes.reads(node.body, name)) == len(parts) == len(terms)
    return Output(name, parts, is_a_list=False) if is_only_added_to else None


def _term(statement: cst.CSTNode, name: str) -> cst.BaseExpression | None:
    """The `term` of `name += term` or `name = name + term`."""
    if type(statement) is cst.AugAssign:
        return statement.value if type(statement.operator) is cst.AddAssign else None
    if type(statement) is not cst.Assign or len(scopes.targets_of(statement)) > 1:
        return None
    total = statement.value
    if type(total) is not cst.BinaryOperation or type(total.operator) is not cst.Add:
        return None
    return total.right if syntax.dotted(total.left) == name else None
