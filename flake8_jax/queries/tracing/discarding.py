"""Statements that compute a value and drop it, and the reasons why someone might mean to."""

import itertools

import libcst as cst

from flake8_jax.dataflow import effects, origins
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.nodes import Op, Slot
from flake8_jax.library import numerics, timing
from flake8_jax.library.arrays import REF_MAKERS
from flake8_jax.library.names import is_jax
from flake8_jax.library.objects import TRAIN_STATE
from flake8_jax.model.frames import Call, Frame, Loop, Return, Store, stores_in
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Clock,
    External,
    Instance,
    Member,
    Tree,
    is_plain,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.older_objects import imports_nnx
from flake8_jax.queries.timing.regions import Regions
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import CONSTRUCTORS
from flake8_jax.source.piece import Site

# The objects of these are no records, but for a train state.
_NO_RECORDS = ("flax.", "equinox.", "haiku.", "pathlib.", "pandas.", "builtins.")
_REF_LIBRARIES = ("jax.experimental.pallas", "jax._src.state", "jax._src.pallas", "jax.ref")


def updates_an_array(facts: Facts, call: Call, array: cst.BaseExpression) -> bool:
    """Whether `array.at[...]` is a JAX array's. A ref's writes in place, and so does pandas."""
    value = call.frame.value(array)
    if type(value) is Array:
        return not is_plain(value)
    if type(value) is not Tree and value is not UNKNOWN and type(value) is not Member:
        return False
    # Of a ref's methods only `set` has an array's name, and only a set in a pandas cell has `add`.
    if call.method_name == "set":
        return not _may_be_ref(facts, call.frame, array)
    return call.method_name != "add" or type(value) is Tree or call.context.tracing is not None


def _may_be_ref(facts: Facts, frame: Frame, array: cst.BaseExpression) -> bool:
    """The function stores into it, or returns nothing in a file that works with refs."""
    graph, function = graph_of(frame), frame.function
    objects = origins.containers(graph.expressions[array])
    filled = [each.owner for each in graph.assignments.values() if each.owner]
    if any(each in objects for owner in filled for each in origins.containers(owner)):
        return True
    if function is None:
        return False
    parameter = objects[0].site.parent if objects and objects[0].op is Op.PARAMETER else None
    if type(parameter) is cst.Param and parameter.annotation:
        annotation = parameter.annotation.annotation
        declared = facts.program.annotations.named(annotation, function.closure)
        if type(declared) is External and declared.name.endswith("Ref"):
            return True
    return facts[_works_with_refs] and not any(type(step) is Return for step in frame.exits)


def _works_with_refs(facts: Facts) -> bool:
    imports = (each for found in facts.module.imports.values() for each in found)
    names = (f"{each.module}.{each.attribute}" for each in imports)
    has_library = any(name.startswith(_REF_LIBRARIES) for name in names)
    return has_library or not REF_MAKERS.isdisjoint(facts.program.library_calls)


def has_only_a_result(facts: Facts, call: Call) -> bool:
    if call.name in numerics.UPDATING or call.name in numerics.PRODUCING:
        return not call.crossings
    receiver, keywords = call.receiver, call.arguments.keywords
    if call.method_name not in numerics.UPDATING_METHODS or receiver is None:
        return False
    assert type(call.node) is cst.Call
    is_by_keyword = all(each.keyword or each.star == "**" for each in call.node.args)
    if not call.node.args or not is_by_keyword or "inplace" in keywords:
        return False
    if any(type(part) is cst.Call for part in syntax.walk(receiver)):
        return False
    if call.method_name == "apply_gradients" and "grads" not in keywords:
        return False
    return _is_record(facts, call, receiver)


def _is_record(facts: Facts, call: Call, receiver: cst.BaseExpression) -> bool:
    owner = call.frame.value(receiver)
    if call.targets:
        return all(_only_returns(target.frame) for target in call.targets)
    if type(owner) is Instance and (owner.cls.is_fully_known or owner.cls.traits.stateful):
        return owner.cls.traits.fields and not owner.cls.inherits("flax.nnx.Module")
    if type(owner) is External and (
        not owner.name.endswith("()") or owner.name.startswith(_NO_RECORDS)
    ):
        return owner.name.startswith(TRAIN_STATE)
    if owner not in (UNKNOWN, NONE) and not isinstance(owner, Tree | Instance | External):
        return False
    imports = [each for found in facts.module.imports.values() for each in found]
    if not any(is_jax(each.module) for each in imports):
        return False
    # nnx's train states, and `Path.replace(target=...)`, do their work in place.
    is_of_nnx = call.method_name == "apply_gradients" and imports_nnx(facts.module)
    if is_of_nnx or [*call.arguments.keywords] == ["target"]:
        return False
    root = syntax.root_of(receiver)
    if type(root) is not cst.Name:
        return False
    function = call.frame.function
    is_outer = function is not None and not scopes.is_local(function.node, root.value)
    statement = call.frame.site(call.site.ancestors()[0])
    return is_outer or root is not receiver or scopes.is_read_after(statement, root.value)


def _only_returns(method: Frame) -> bool:
    """Whether a method of the project gives a new object, and visibly changes no other."""
    frames = [f for f in method.reachable() if f.function and f.function.name not in CONSTRUCTORS]
    has_bare_call = any(type(node) is cst.Expr for frame in frames for node, _ in frame.reached)
    if has_bare_call or effects.outer_writes(method):
        return False
    return method.result != NONE and all(type(step) is Return for step in method.exits)


def updated_by(call: Call) -> cst.BaseExpression | None:
    """The expression that a call's result is a new value for."""
    if call.name == numerics.WHERE:
        arms = [each.site.node for each in call.arguments.positional[1:] if each.site]
        named = [arm for arm in arms if syntax.dotted(arm) and not is_plain(call.frame.value(arm))]
        node = named[0] if len(named) == 1 else None
    elif call.name in numerics.UPDATING:
        argument = call.arguments.get(*numerics.UPDATING[call.name])
        node = argument.site.node if argument and argument.site else None
    else:
        node = None if call.name in numerics.PRODUCING else call.receiver
    if isinstance(node, cst.Name | cst.Attribute | cst.Subscript) and node in call.frame.values:
        return node
    return None


def remedy(frame: Frame, updated: cst.BaseExpression) -> str:
    """Where the dropped result belongs."""
    if type(updated) is cst.Attribute:
        owner = frame.value(updated.value)
        if type(owner) is Instance and owner.cls.traits.frozen:
            name = frame.site(updated.value).brief
            return f"`{name}` is frozen, so build a new one with the result"
    return f"Assign the result to `{frame.site(updated).brief}`"


def is_attempted(statement: Site) -> bool:
    """Whether it lies in a `try`, and so may be there to see if it raises."""
    ancestors = statement.ancestors()
    scope = itertools.takewhile(lambda node: type(node) is not cst.FunctionDef, ancestors)
    return any(syntax.is_tried(child, node) for child, node in itertools.pairwise(scope))


def is_timed(facts: Facts, call: Call) -> bool:
    """Whether it is run to be timed, or to warm up for a timing."""
    frame, regions = call.frame, facts[Regions]
    is_bare = not any(type(step) is Return for step in frame.exits)
    if is_bare and any(each.name in timing.RUNNERS for each in frame.callers):
        return True
    if is_bare and any(_is_measured(regions, each, False) for each in frame.real_callers):
        return True
    is_device_work = call.name.startswith("jax.")
    if _is_measured(regions, call, is_device_work):
        return True
    later = (step for step in regions.around(frame).steps if step.index > call.index)
    return any(type(step) is Call and _is_same_function(step, call) for step in later)


def _is_same_function(one: Call, other: Call) -> bool:
    callees = [node.input(Slot.CALLEE) for node in map(call_node, (one, other)) if node]
    return len(callees) == 2 and all(callees) and origins.same(*filter(None, callees))


def _is_measured(regions: Regions, call: Call, among_others: bool) -> bool:
    """Whether a region times a call. One that keeps results is a training log's."""

    def keeps(store: Store) -> bool:
        is_number = type(store.value) is Clock or is_plain(store.value)
        return not is_number and type(store.whole) is not Loop

    region = regions.around(call.frame).steps.get(call)
    return region is not None and (among_others or not any(map(keeps, stores_in(region.steps))))
