"""What `has_aux`, `argnums` and `in_axes` say of a function, its arguments and its result."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Crossing, Return
from flake8_jax.model.signatures import Signature, signature_of, spec_items
from flake8_jax.model.values import (
    Argument,
    Array,
    Const,
    Container,
    Function,
    Method,
    Partial,
    Scalar,
    Transformed,
    Value,
    transforms_of,
    truth,
    unwrap,
)
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.transforms import structure
from flake8_jax.source import syntax

# They need a scalar, where jacrev and its kin take any pytree.
_GRADIENTS = ("grad", "value_and_grad")
# Not nnx's, which turn keywords into positions, nor equinox's, which leave integers alone.
BY_POSITION = words("grad value_and_grad jacfwd jacrev hessian vmap pmap", "jax.") | words(
    "grad value_and_grad vmap", "haiku."
)


def maker(facts: Facts, transformed: Transformed) -> Call | None:
    """The call that applies a transform."""
    calls = facts[_makers].get(transformed.site.node, [])
    same = (call for call in calls if unwrap(call.result) == unwrap(transformed))
    return next(same, calls[0] if calls else None)


def _makers(facts: Facts) -> dict[cst.CSTNode, list[Call]]:
    found: dict[cst.CSTNode, list[Call]] = {}
    for call in (call for frame in facts.frames for call in frame.calls.values()):
        if type(call.result) is Transformed:
            found.setdefault(call.node, []).append(call)
    return found


def uses(facts: Facts) -> dict[cst.CSTNode, list[Call]]:
    """The calls that pass through each use of a transform."""
    found: dict[cst.CSTNode, list[Call]] = {}
    for call in (call for frame in facts.frames for call in frame.calls.values()):
        for crossing in call.crossings:
            found.setdefault(crossing.transformed.site.node, []).append(call)
    return found


def has_aux(transformed: Transformed) -> bool | None:
    option = transformed.option("has_aux")
    if transformed.option("with_logs"):
        return None  # grad returns something more
    return truth(option.value) if option else None if transformed.is_open else False


def unfit_returns(facts: Facts, transformed: Transformed) -> list[Return]:
    """Every return of a function under grad, if none of them agrees with `has_aux`."""
    wants_pair, function = has_aux(transformed), unwrap(transformed)
    if transformed.transform.label not in _GRADIENTS or wants_pair is None:
        return []
    inner = transforms_of(transformed.function)
    if type(function) is not Function or not all(map(structure.keeps_results, inner)):
        return []
    frames = facts.program.traces.get(transformed.site.node, ())
    found = [
        structure.returns_of(f) for f in frames if f.function and f.function.node is function.node
    ]
    returns = [step for each in found for step in each]
    if not all(found) or not returned_lengths(returns).isdisjoint((None, 2 * wants_pair)):
        return []
    if not all(structure.is_vouched_for(origins.term_of(facts, s.frame, s.node)) for s in returns):
        return []
    # Constants may have ruled out a return that other callers reach.
    written = [n for n in syntax.walk(function.node, into_scopes=False) if type(n) is cst.Return]
    return returns if {step.node for step in returns} >= {n.value for n in written} else []


def _length_of(value: Value) -> int | None:
    """Of a tuple, and 0 for a single value."""
    if type(value) is Container and value.kind == "tuple" and value.items:
        return len(value.items)
    return 0 if structure.is_leaf(value) else None


def returned_lengths(returns: list[Return]) -> set[int | None]:
    return {_length_of(step.frame.value(step.node)) for step in returns}


def differentiated(transformed: Transformed) -> list[int]:
    numbers = spec_items(transformed.option("argnums") or Argument(Const(0)))
    is_read = transformed.transform.traces is Traces.DIFFERENTIATED and not transformed.is_open
    return [each for each in numbers or () if type(each) is int and each >= 0] if is_read else []


def axis_count(transformed: Transformed) -> int | None:
    """How many arguments `in_axes` is for, if it is written for each."""
    option = transformed.option("in_axes")
    axes = option.value if option else None
    if (
        type(axes) is not Container
        or axes.items is None
        or transformed.option("static_broadcasted_argnums")
    ):
        return None
    is_literal = bool(option and option.site and type(option.site.node) is cst.List)
    return len(axes.items) if axes.kind == "tuple" or is_literal else None


def sure_signature(transformed: Transformed) -> Signature | None:
    """A decorator may pass other arguments than those that `wraps` shows."""
    function = unwrap(transformed)
    is_plain = type(function) is Function and function.wraps is None
    signature = signature_of(transformed.function) if is_plain else None
    return signature if signature and not signature.star else None


def direct_crossings(call: Call) -> list[Crossing]:
    """Those of the called value itself, if the call shows every argument."""
    is_spread = type(call.node) is not cst.Call or any(each.star == "*" for each in call.node.args)
    layers, callee = [], call.callee
    while isinstance(callee, Transformed | Partial | Method) and not is_spread:
        if type(callee) is Transformed:
            layers.append(callee)
            if callee.transform.traces is Traces.REFS or callee.transform.leading:
                break
        callee = callee.function
    pairs = zip(call.crossings, layers, strict=False)
    return [
        each for each, layer in pairs if each.transformed is layer and not each.arguments.is_open
    ]


def is_integer(facts: Facts, call: Call, argument: Argument) -> bool:
    value = argument.value
    if type(value) is not Scalar and not _holds_integer(value):
        return False
    term = origins.term_of(facts, call.frame, call.node).argument(argument)
    if type(value) is not Scalar:
        return type(value) is not Container or (term is not None and structure.is_settled(term))
    if term is None or type(term.node) is not cst.Name or value.kind is not int:
        return False
    # A loop makes the evaluator forget a constant, but the first pass still gets it.
    step = term.definitions.step_of(term.frame, term.node)
    store = term.definitions.last_store(step, (term.node.value,)) if step else None
    if store is None or store.context.guard is not None:
        return False
    return type(store.source) is cst.Integer or type(store.site.parent) is cst.For


def _holds_integer(value: Value) -> bool:
    if type(value) is Container:
        return any(map(_holds_integer, value.items or ()))
    if type(value) is Array:
        return value.dtype.kind in ("int", "bool")
    return type(value) is Const and value.kind in (int, bool)


class Result(NamedTuple):
    """What a gradient function returns, for comparing with the targets that it is unpacked into."""

    text: str
    parts: tuple["Result", ...] | None = None  # None if it is not known; none for a scalar


def result_through(transformed: Transformed, outer: list[Crossing]) -> Result | None:
    """What a caller gets from a gradient function that is wrapped in other transforms."""
    with_aux = has_aux(transformed)
    if transformed.transform.label not in _GRADIENTS or with_aux is None:
        return None
    if not all(structure.keeps_results(each.transformed) for each in outer):
        return None
    rows = [each.transformed.transform for each in outer]
    is_mapped = any(row.traces is Traces.MAPPED or "pmap" in row.label for row in rows)
    return result_of(transformed, with_aux=with_aux, is_mapped=is_mapped)


def result_of(transformed: Transformed, *, with_aux: bool, is_mapped: bool = False) -> Result:
    option, grads = transformed.option("argnums"), Result("grads")
    if option and type(option.value) is Container and option.value.items:
        parts = tuple(Result("grad") for _ in option.value.items)
        grads = Result(
            f"({', '.join(each.text for each in parts)})".replace("(grad)", "(grad,)"), parts
        )
    value, aux = Result("value", None if is_mapped else ()), Result("aux")
    if transformed.transform.label == "grad":
        return _pair(grads, aux) if with_aux else grads
    return _pair(_pair(value, aux) if with_aux else value, grads)


def _pair(a: Result, b: Result) -> Result:
    return Result(f"({a.text}, {b.text})", (a, b))


def targets_of(call: Call) -> Iterator[cst.Tuple | cst.List]:
    statement = call.site.parent
    for each in statement.targets if type(statement) is cst.Assign else ():
        if isinstance(each.target, cst.Tuple | cst.List):
            yield each.target


def fits(result: Result, target: cst.BaseExpression, *, wholly: bool = False) -> bool:
    """`wholly` if the target must also take `aux` apart from the rest."""
    if not isinstance(target, cst.Tuple | cst.List):
        return not (wholly and "aux)" in result.text)
    if result.parts is None or any(type(each) is not cst.Element for each in target.elements):
        return result.parts is None or not wholly
    pairs = zip(result.parts, target.elements, strict=False)
    is_as_long = len(result.parts) == len(target.elements)
    return is_as_long and all(fits(part, each.value, wholly=wholly) for part, each in pairs)
