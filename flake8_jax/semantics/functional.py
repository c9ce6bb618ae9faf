"""`map`, `reduce`, `operator` and `itertools`: loops and operators that are spelled as calls."""

import math

import libcst as cst

from flake8_jax.library.names import last_part, words
from flake8_jax.limits import MAX_FOLDED_EXPONENT, MAX_FOLDED_NUMBER
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import join_all, widen
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import UNKNOWN, Const, Container, External, Scalar, Value, integer
from flake8_jax.semantics import iteration, operators
from flake8_jax.semantics.registry import handles

_OPERATORS = {
    "builtins.pow": cst.Power,
    **{f"operator.{name}": operator for operator, name in operators.NAMES.items()},
}
_SELECTIONS = {"itertools.combinations": math.comb, "itertools.permutations": math.perm}


@handles(_OPERATORS)
def _operator(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    left, right = arguments.value(0), arguments.value(1)
    return operators.arithmetic(_OPERATORS[callee.name], left, right, context)


@handles("builtins.divmod")
def _divmod(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    left, right = arguments.value(0), arguments.value(1)
    quotient = operators.arithmetic(cst.FloorDivide, left, right, context)
    return Container("tuple", (quotient, operators.arithmetic(cst.Modulo, left, right, context)))


@handles("builtins.map", "builtins.filter")
def _map(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """The function is taken to run at once, since the result is nearly always used up."""
    items = [iteration.any_item(each.value, context) for each in arguments.positional[1:]]
    own = given(*items)
    own.is_open = arguments.is_open
    result = evaluator.call(call, arguments.value(0), own, context, Role.LOOP_BODY)
    element = result if callee.name == "builtins.map" else own.value(0)
    return Container("generator", element=widen(element), depth=context.depth, birth=call.birth)


@handles("functools.reduce")
def _reduce(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    item = iteration.any_item(arguments.value(1), context)
    return reduced(evaluator, call, arguments, item, context)


def reduced(
    evaluator: Evaluator, call: Call, arguments: Arguments, item: Value, context: Context
) -> Value:
    """The result of `reduce(function, items, first)`, for which the first step stands."""
    initial = arguments.get(2, "initializer") or arguments.get(2, "initial")
    first = widen(initial.value) if initial else item
    return widen(evaluator.call(call, arguments.value(0), given(first, item), context, Role.CALLED))


@handles("itertools.count")
def _count(*_: object) -> Value:
    return iteration.counting(UNKNOWN)


@handles("itertools.product", "numpy.ndindex")
def _product(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    parts = [each.value for each in arguments.positional]
    if callee.name == "numpy.ndindex":
        sizes = parts[0].items if parts and type(parts[0]) is Container else parts
        parts = [iteration.counting(iteration.span([size])) for size in sizes or ()]
    if arguments.get(None, "repeat"):
        parts *= _width(arguments.value(None, "repeat"))
    if arguments.is_open or not parts:
        return None
    counts = [integer(iteration.steps_in(part)) or 0 for part in parts]
    return _tuples(parts, math.prod(counts), context)


@handles(_SELECTIONS)
def _selections(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    source, width = arguments.value(0), _width(arguments.value(1, "r"))
    count = _SELECTIONS[callee.name](integer(iteration.steps_in(source)) or 0, width)
    return _tuples([source] * width, count, context) if width else None


@handles("itertools.pairwise")
def _pairwise(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    source = arguments.value(0)
    return _tuples([source, source], (integer(iteration.steps_in(source)) or 0) - 1, context)


@handles(words("chain cycle islice", "itertools."))
def _same_items(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    is_chain = last_part(callee.name) == "chain"
    sources = arguments.values() if is_chain else [arguments.value(0)]
    item = join_all([iteration.any_item(each, context) for each in sources])
    return None if arguments.is_open else Container("iterator", element=item, depth=context.depth)


def _width(value: Value) -> int:
    """How many items each tuple has, or 0 if that is not known."""
    width = integer(value) if type(value) is Const else None
    return width if width and 0 < width < MAX_FOLDED_EXPONENT else 0


def _tuples(sources: list[Value], count: int, context: Context) -> Value:
    """An iterator that takes an item from each source. A count under 1 is not known."""
    item = Container("tuple", tuple([iteration.any_item(each, context) for each in sources]))
    length = Scalar(int, usual=count) if 0 < count < MAX_FOLDED_NUMBER else UNKNOWN
    return Container("iterator", element=item, length=length, depth=context.depth)
