"""Draws that only make an example input, from which `init` takes the shapes."""

import itertools

import libcst as cst

from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Call
from flake8_jax.queries.keys.results import (
    MAX_FOLLOWED,
    Results,
    assigned_by,
    is_a_scripts_result,
    statement_of,
)


def is_an_example(results: Results, call: Call) -> bool:
    """Whether all that is computed from a call's result ends as an example argument of `init`."""
    flow, is_used = results.in_flow(call.frame), False
    if call.name == SPLIT:
        return False
    statements = [statement_of(call.frame, call.node)]
    for statement in statements:
        stores = [flow.stores.get(target) for target in assigned_by(statement)]
        if type(statement) is not cst.Assign or len(statements) > MAX_FOLLOWED:
            return False
        for store in stores:
            if store is None or flow.escapes(store) or is_a_scripts_result(flow, store):
                return False
            for step, name in flow.readers(store):
                around = itertools.dropwhile(_is_a_display, step.frame.site(name).ancestors())
                argument, parent = next(around), next(around, name)
                if _takes_as_example(step.frame.calls.get(parent), argument):
                    is_used = True
                elif (reader := statement_of(step.frame, name)) not in statements:
                    statements.append(reader)
    return is_used


def _takes_as_example(call: Call | None, argument: cst.CSTNode) -> bool:
    """Not the key, which comes first if there is more than one argument."""
    if call is None or call.method_name != "init" or type(call.node) is not cst.Call:
        return False
    is_of_project = any(t.frame.function and t.frame.function.name == "init" for t in call.targets)
    return not is_of_project and (len(call.node.args) == 1 or argument is not call.node.args[0])


def _is_a_display(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Element | cst.DictElement | cst.Tuple | cst.List | cst.Dict)
