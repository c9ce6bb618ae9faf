"""What a loop's header runs over, in the terms that lax needs."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import integer
from flake8_jax.queries.loops.items import is_jax_array
from flake8_jax.source import syntax


class Header(NamedTuple):
    counter: str | None = None
    bounds: tuple[cst.BaseExpression, ...] = ()  # the arguments of `range`
    is_reversed: bool = False
    rows: tuple[cst.BaseExpression, ...] = ()  # the arrays that are walked together
    row_target: cst.BaseExpression | None = None

    @property
    def is_plain_range(self) -> bool:
        return len(self.bounds) in (1, 2) and not self.is_reversed


def read(frame: Frame, clause: cst.For | cst.CompFor) -> Header:
    over = clause.iter
    target: cst.BaseExpression = clause.target
    backwards = _arguments_of(frame, over, "builtins.reversed")
    bounds = _arguments_of(frame, backwards[0] if backwards else over, "builtins.range")
    if bounds and type(target) is cst.Name:
        return Header(target.value, bounds, bool(backwards))
    index = None
    counted = _arguments_of(frame, over, "builtins.enumerate")
    if len(counted) == 1 and type(target) is cst.Tuple and len(target.elements) == 2:
        index, target = syntax.dotted(target.elements[0].value), target.elements[1].value
        over = counted[0] if index else over
    rows = _arguments_of(frame, over, "builtins.zip") or (over,)
    if not all(is_jax_array(frame.value(each)) for each in rows):
        raise NoFixError("lax runs over a range or a JAX array, and this loop does not")
    if len(rows) > 1 and not _are_equally_long(frame, rows):
        raise NoFixError("`zip` stops at the shortest array, where lax needs equal lengths")
    if rows[0] is not over and len(rows) == 1:
        raise NoFixError("the loop zips a single array")
    return Header(index, rows=rows, row_target=target)


def _are_equally_long(frame: Frame, rows: tuple[cst.BaseExpression, ...]) -> bool:
    """Unless they are visibly not: their stated lengths differ, or one is a slice."""
    values = [frame.value(each) for each in rows]
    lengths = {integer(getattr(each, "length", None)) for each in values}
    return len(lengths - {None}) <= 1 and not any(type(each) is cst.Subscript for each in rows)


def _arguments_of(frame: Frame, node: cst.CSTNode, function: str) -> tuple[cst.BaseExpression, ...]:
    call = frame.calls.get(node)
    if not call or call.name != function or type(node) is not cst.Call:
        return ()
    is_plain = not any(each.star or each.keyword for each in node.args)
    return tuple(each.value for each in node.args) if is_plain else ()
