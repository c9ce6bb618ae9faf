"""What a function must return under a transform, and how the transform's result is read."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, origins, uses
from flake8_jax.dataflow.building import call_node, node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, root_and_path
from flake8_jax.library.contracts import CONTRACTS, ResultLayout, ResultPart
from flake8_jax.library.transforms import TRACING_CALLS
from flake8_jax.model.frames import Call, Crossing, Frame, Step, Store, stores_in
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Const,
    Container,
    Library,
    Member,
    Transformed,
    Value,
    integer,
    is_number,
    truth,
    unwrap,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics.gradients import results_of
from flake8_jax.queries.transforms import applications, evidence, structure
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.source.piece import Site

_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.Power)
Pattern = cst.Tuple | cst.List


class Unfit(NamedTuple):
    """An output that a transform rejects."""

    value: Value
    needs_pair: bool  # and else it needs a scalar
    site: Site | None  # where it is returned


class Result(NamedTuple):
    """A transform's result, or a part of it."""

    text: str
    kind: str = ""  # "tuple", "dict" or "scalar", where that is known
    parts: tuple["Result", ...] = ()
    returns: "Result | None" = None  # for a function
    is_aux: bool = False  # it is the whole of the auxiliary output


class Misreading(NamedTuple):
    call: Call
    result: Result  # of that call
    part: Result
    frame: Frame  # the one that reads it
    site: Site
    is_unpacked: bool  # and else it is computed with


def has_aux(options: dict[str, Argument], is_open: bool) -> bool | None:
    """None if it is not known, or if the result has still more parts."""
    if "with_logs" in options:
        return None
    if "has_aux" in options:
        return truth(options["has_aux"].value)
    return None if is_open else False


def unfit_output(facts: Facts, call: Call, crossing: Crossing) -> Unfit | None:
    """What the function surely returns in a call, if its transform then raises."""
    transformed, output = crossing.transformed, crossing.output
    contract = applications.contract_of(transformed)
    with_aux = has_aux(dict(transformed.options), transformed.is_open)
    # The options of a method such as linen's `apply` add to what it returns.
    if contract.layout is None or with_aux is None or type(unwrap(transformed)) is Member:
        return None
    needs_pair = with_aux and not structure.may_be_pair(output)
    loss = structure.first_of_pair(output) if with_aux else output
    is_vector = type(loss) is Array and loss.length is not None
    is_tree = type(loss) is Container and loss.kind in structure.PYTREES
    if not needs_pair and not (contract.needs_scalar and (is_vector or is_tree)):
        return None
    returned = results_of(call)
    path = [0] if with_aux and not needs_pair else []
    shown = [evidence.part_of(each, path) for each in returned]
    if not (all(map(evidence.is_shown, shown)) if call.targets else evidence.is_described(call)):
        return None
    if (output == NONE and not returned) or applications.is_made_to_suit(facts, transformed):
        return None
    given = call_node(call) if is_vector else applications.callee_node(call)
    if evidence.may_be_ruled_out(call, given):
        return None
    sites = (step.site for node in returned for step in node.home.exits)
    return Unfit(output if needs_pair else loss, needs_pair, next(sites, None))


def misreadings_of(facts: Facts, call: Call) -> list[Misreading]:
    """Where the code takes a call's result for another shape than one of its transforms gives."""
    if call.name in TRACING_CALLS and not call.crossings and (contract := CONTRACTS.get(call.name)):
        result = _of_tracing_call(call, contract.layout, contract.layout_with_aux)
        return list(misreadings(call, result)) if result else []
    for application in applications.applications(call):
        transformed = application.transformed
        with_aux = has_aux(dict(transformed.options), transformed.is_open)
        if application.contract.layout and with_aux is not None:
            found = list(misreadings(call, result_through(application, with_aux=with_aux)))
            # Asked last, since it searches all that the function captures.
            return found if found and applications.is_sure(facts, application) else []
        if not structure.keeps_results(transformed):
            break
    return []


def _of_tracing_call(
    call: Call, plain: ResultLayout | None, with_aux: ResultLayout | None
) -> Result | None:
    is_paired = has_aux(call.arguments.keywords, call.arguments.is_open)
    layout = with_aux if is_paired else plain
    if layout is None or is_paired is None:
        return None
    gradients = _tuple([Result("grad")] * (len(call.arguments.positional) - 1))
    pullback = Result("pullback", returns=None if applications.is_spread(call) else gradients)
    return _filled(layout, {ResultPart.PULLBACK: pullback})


def result_through(application: Application, *, with_aux: bool) -> Result:
    contract, output = application.contract, application.crossing.output
    known = {}
    if contract.needs_scalar:
        is_mapped = any(each.transform.maps for each in application.outer)
        known[ResultPart.VALUE] = Result("value", "" if is_mapped else "scalar")
        known[ResultPart.GRADS] = _gradients(application.transformed, application.arguments)
    if type(output) is Container and output.items and len(output.items) == 2:
        known[ResultPart.AUX] = _like(output.items[1], "aux")
    layout = contract.layout_with_aux if with_aux else contract.layout
    assert layout is not None
    return _filled(layout, known)


def _gradients(transformed: Transformed, arguments: Arguments) -> Result:
    numbers = (transformed.option("argnums") or Argument(Const(0))).value
    if type(numbers) is Container and numbers.kind == "tuple" and numbers.items:
        return _tuple([Result("grad")] * len(numbers.items))
    position = integer(numbers) if type(numbers) is Const and not transformed.is_open else None
    is_placed = position is not None and position >= 0
    return _like(arguments.value(position) if is_placed else UNKNOWN, "grads")


def _like(value: Value, text: str) -> Result:
    """A part that has the structure of a known value."""
    if type(value) is Container and value.kind == "tuple" and value.items:
        return Result(text, "tuple", tuple([_like(each, text) for each in value.items]))
    return Result(text, "dict" if type(value) is Container and value.kind == "dict" else "")


def _filled(layout: ResultLayout, known: dict[ResultPart, Result]) -> Result:
    if isinstance(layout, tuple):
        return _tuple([_filled(each, known) for each in layout])
    return known.get(layout, Result(layout.value))._replace(is_aux=layout is ResultPart.AUX)


def _tuple(parts: list[Result]) -> Result:
    text = ", ".join(each.text for each in parts) + "," * (len(parts) == 1)
    return Result(f"({text})", "tuple", tuple(parts))


def misreadings(call: Call, result: Result) -> Iterator[Misreading]:
    """Each place that unpacks a call's result, or computes with it, in a way that raises."""
    for use, part in _parts_used(call, result) if result.kind or result.returns else ():
        user = use.user
        for pattern, store in _patterns(use.node.home).get(use.node, {}).items():
            if not fits(part, pattern) and _surely_follows(call, store):
                site = store.frame.site(pattern)
                yield Misreading(call, result, part, store.frame, site, is_unpacked=True)
        if user and _is_arithmetic(user, use.node, part) and _surely_follows(call, use.step):
            yield Misreading(call, result, part, user.frame, user.site, is_unpacked=False)
        if use.kind is uses.UseKind.CALLED and part.returns and user and user.call:
            yield from misreadings(user.call, part.returns)


def _surely_follows(call: Call, step: Step) -> bool:
    """False if another test, which may look at the result, stands before a step that reads it."""
    is_tested = not {*conditions.guards(step)} <= {*conditions.guards(call)}
    return not is_tested and not step.context.expects_error


def patterns_of(call: Call) -> list[Pattern]:
    """The tuples of targets that a call's result is unpacked into, in its own frame."""
    node = call_node(call)
    return list(_patterns(call.frame).get(node, ())) if node else []


def _parts_used(call: Call, result: Result) -> Iterator[tuple[uses.Use, Result]]:
    """Each use of what can only be this result, or one part of it."""

    def takes_a_part(use: uses.Use) -> bool:
        return use.user is not None and type(use.user.key) is int

    node = call_node(call)
    for use in uses.uses(node, takes_a_part, into_callers=True) if node else ():
        root, path = root_and_path(origins.origin(use.node))
        if root.call is call and (part := _part_at(result, path)):
            yield use, part


def _part_at(result: Result, path: tuple[int | str, ...]) -> Result | None:
    for key in path:
        if type(key) is not int or not -len(result.parts) <= key < len(result.parts):
            return None
        result = result.parts[key]
    return result


@memoised()
def _patterns(frame: Frame) -> dict[Node, dict[Pattern, Store]]:
    """The tuples of targets that each node of a frame is unpacked into."""
    found: dict[Node, dict[Pattern, Store]] = defaultdict(dict)
    for store in stores_in(frame.steps):
        if store.path and isinstance(store.whole, cst.CSTNode):
            around = [each for each in store.site.ancestors() if isinstance(each, Pattern)]
            if node := node_of(store.frame, store.whole):
                found[node].setdefault(around[-1], store)
    return found


def fits(result: Result, target: cst.BaseExpression) -> bool:
    """Whether a result may be unpacked into a target."""
    if not isinstance(target, Pattern) or result.kind in ("", "dict"):
        return True
    if any(type(each) is not cst.Element for each in target.elements):
        return result.kind != "scalar"
    pairs = zip(result.parts, target.elements, strict=False)
    is_as_long = len(result.parts) == len(target.elements)
    return is_as_long and all(fits(part, each.value) for part, each in pairs)


def takes_apart(result: Result, target: cst.BaseExpression) -> bool:
    """Whether a target fits a result, and gives `aux` a name of its own."""
    if not isinstance(target, Pattern):
        return not any(map(_holds_aux, result.parts))
    pairs = zip(result.parts, target.elements, strict=False)
    return fits(result, target) and all(takes_apart(part, each.value) for part, each in pairs)


def _holds_aux(result: Result) -> bool:
    return result.is_aux or any(map(_holds_aux, result.parts))


def _is_arithmetic(user: Node, operand: Node, part: Result) -> bool:
    """Whether a tuple or a dict meets a number or a JAX array in an operator."""
    if user.op is not Op.OPERATOR or user.detail not in _ARITHMETIC:
        return False
    other = next((each for each in user.inputs if each is not operand), operand)
    value = other.value
    is_repeated = user.detail is cst.Multiply and getattr(value, "kind", None) in (int, bool)
    is_numeric = is_number(value) or (type(value) is Array and value.library is Library.JAX)
    is_container = part.kind == "dict" or (part.kind == "tuple" and not is_repeated)
    return is_container and is_numeric and evidence.is_shown(other)
