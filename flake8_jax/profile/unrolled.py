"""Python loops that ran under a trace, found in the jaxpr that they left.

Each equation remembers the stack that made it. A loop of 64 passes leaves 64 operations with the
same stack, so the number of repeats is the number of passes.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import multimode
from types import CodeType
from typing import Any

from flake8_jax import limits
from flake8_jax.profile import internals
from flake8_jax.profile.entry import Entry, Line
from flake8_jax.profile.user_code import UserCode, UserLoop


@dataclass
class _Operation:
    """All that one full stack, library frames included, added to a jaxpr."""

    loops: list[UserLoop]  # outermost first
    is_per_leaf: bool  # under a tree map, which repeats it for each leaf as well
    repeats: int = 0
    equations: int = 0
    is_split: bool = False


def unrolled_loops(jaxpr: Any, caller: tuple[Line, ...], code: UserCode) -> list[Entry]:
    """An entry for each long loop. Its `seconds` is its share of the jaxpr, to be scaled."""
    equations = list(_weighed(jaxpr, {}))
    if len(equations) < limits.MIN_SPLIT_PASSES:
        return []
    total = sum(weight for _, weight in equations)
    operations = _operations(equations, caller, code)
    return list(_long_loops([each for each in operations if each.loops], 0, total))


def _weighed(jaxpr: Any, sizes: dict[int, int]) -> Iterator[tuple[Any, int]]:
    """Every equation at any depth. A second call of a nested jaxpr weighs as much as its body."""
    for equation in jaxpr.eqns:
        weight = 1
        for inner in internals.inner_jaxprs(equation):
            if id(inner) in sizes:
                weight += sizes[id(inner)]
            else:
                body = list(_weighed(inner, sizes))
                sizes[id(inner)] = sum(size for _, size in body)
                yield from body
        yield equation, weight


def _operations(
    equations: list[tuple[Any, int]], caller: tuple[Line, ...], code: UserCode
) -> list[_Operation]:
    by_traceback: dict[int, _Operation] = {}
    by_stack: dict[tuple[int, ...], _Operation] = {}
    stacks = []
    for equation, weight in equations:
        if (traceback := internals.traceback_of(equation)) is None:
            continue
        if id(traceback) not in by_traceback:
            codes, offsets = internals.stack_of(traceback)
            key = (*map(id, codes), *offsets)
            if key not in by_stack:
                by_stack[key] = _Operation([], False)
                stacks.append((by_stack[key], codes, offsets))
            by_traceback[id(traceback)] = by_stack[key]
            by_stack[key].repeats += 1
        operation = by_traceback[id(traceback)]
        operation.equations += weight
        operation.is_split |= internals.is_split(equation)
    if all(operation.repeats < limits.MIN_SPLIT_PASSES for operation in by_stack.values()):
        return []

    outside = code.loops(caller)  # these call the compiled function, and are not in it
    for operation, codes, offsets in stacks:
        frames = zip(codes, offsets, strict=True)
        stack = [_line(each, offset) for each, offset in frames if code.owns(each.co_filename)]
        operation.loops = [loop for loop in code.loops(stack) if loop not in outside]
        operation.is_per_leaf = any(map(internals.is_tree_map, codes))
    return list(by_stack.values())


def _line(code: CodeType, offset: int) -> Line:
    rows = (row for start, end, row in code.co_lines() if start <= offset < end)
    return Line(code.co_filename, next(rows, None) or code.co_firstlineno)


def _long_loops(operations: list[_Operation], depth: int, total: int) -> Iterator[Entry]:
    """The loops at a depth that are to blame, or else those inside them."""
    bodies: dict[UserLoop, list[_Operation]] = {}
    for operation in operations:
        if len(operation.loops) > depth:
            bodies.setdefault(operation.loops[depth], []).append(operation)
    for loop, body in bodies.items():
        passes = _passes(body)
        own = passes.pop(loop, None) or loop.passes
        inner, most = passes.most_common(1)[0] if passes else (loop, 0)
        if own and own < limits.MIN_UNROLLED_PASSES <= most // own:
            yield from _long_loops(body, depth + 1, total)
            continue
        count = own if own and own >= limits.MIN_UNROLLED_PASSES else max(own or 0, most)
        equations = sum(each.equations for each in body)
        splits = any(each.is_split and each.repeats >= limits.MIN_SPLIT_PASSES for each in body)
        is_long = any(count >= n and equations >= size for n, size in limits.MIN_UNROLLED)
        if not (is_long or (splits and count >= limits.MIN_SPLIT_PASSES)):
            continue
        nested = "" if count == own else f", with the loop at line {inner.line.row} inside it,"
        cause = f"this loop{nested} was traced for {count} passes, into {equations:,} equations"
        remedy = "write it with `lax.scan` or `lax.fori_loop`, or `vmap` independent passes"
        rules = ("JAX202", "JAX201")
        if splits:
            remedy += ", and get all the keys from one `jax.random.split(key, n)`"
            rules = ("JAX201", "JAX202")
        related = {each.line for each in passes}
        yield Entry(
            "unrolled-loop", loop.line, count, equations / total, cause, remedy, rules, related
        )


def _passes(operations: list[_Operation]) -> Counter[UserLoop]:
    """How often each loop's body ran in all: the commonest repeat of its own operations."""
    repeats: dict[UserLoop, list[int]] = {}
    for operation in operations:
        # What a cached function traced on its first call is seen once, however long the loop.
        if operation.repeats > 1 and not operation.is_per_leaf:
            repeats.setdefault(operation.loops[-1], []).append(operation.repeats)
    return Counter({loop: min(multimode(counts)) for loop, counts in repeats.items()})
