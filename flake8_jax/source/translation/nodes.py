"""Cheap ways to make libcst nodes whose layout does not matter."""

import ast
import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar, cast

import libcst as cst

_Parts = ParamSpec("_Parts")
_Node = TypeVar("_Node", bound=cst.CSTNode)

# What stands for code that is not translated. It is called, and nothing defines it.
UNREAD = "__unread__"


def _sharing_layout(kind: Callable[_Parts, _Node]) -> Callable[_Parts, _Node]:
    """By default each node gets spaces and brackets of its own, which cost more than it does."""
    fields = dataclasses.fields(cast(Any, kind))
    layout = {
        each.name: each.default_factory() for each in fields if callable(each.default_factory)
    }
    return partial(kind, **layout)


Annotation = _sharing_layout(cst.Annotation)
Arg = _sharing_layout(cst.Arg)
AssignTarget = _sharing_layout(cst.AssignTarget)
Attribute = _sharing_layout(cst.Attribute)
Call = _sharing_layout(cst.Call)
Decorator = _sharing_layout(cst.Decorator)
DictElement = _sharing_layout(cst.DictElement)
FunctionDef = _sharing_layout(cst.FunctionDef)
If = _sharing_layout(cst.If)
IndentedBlock = _sharing_layout(cst.IndentedBlock)
List = _sharing_layout(cst.List)
Param = _sharing_layout(cst.Param)
SimpleStatementLine = _sharing_layout(cst.SimpleStatementLine)
Slice = _sharing_layout(cst.Slice)
Subscript = _sharing_layout(cst.Subscript)
Tuple = _sharing_layout(cst.Tuple)

_ARITHMETIC = {
    ast.Add: "Add",
    ast.Sub: "Subtract",
    ast.Mult: "Multiply",
    ast.MatMult: "MatrixMultiply",
    ast.Div: "Divide",
    ast.FloorDiv: "FloorDivide",
    ast.Mod: "Modulo",
    ast.Pow: "Power",
    ast.LShift: "LeftShift",
    ast.RShift: "RightShift",
    ast.BitAnd: "BitAnd",
    ast.BitOr: "BitOr",
    ast.BitXor: "BitXor",
}
BINARY: dict[type, cst.BaseBinaryOp] = {op: getattr(cst, n)() for op, n in _ARITHMETIC.items()}
AUGMENTED: dict[type, cst.BaseAugOp] = {
    op: getattr(cst, f"{name}Assign")() for op, name in _ARITHMETIC.items()
}
BOOLEAN: dict[type, cst.BaseBooleanOp] = {ast.And: cst.And(), ast.Or: cst.Or()}
UNARY: dict[type, cst.BaseUnaryOp] = {
    ast.Not: cst.Not(),
    ast.USub: cst.Minus(),
    ast.UAdd: cst.Plus(),
    ast.Invert: cst.BitInvert(),
}
COMPARING: dict[type, cst.BaseCompOp] = {
    ast.Eq: cst.Equal(),
    ast.NotEq: cst.NotEqual(),
    ast.Lt: cst.LessThan(),
    ast.LtE: cst.LessThanEqual(),
    ast.Gt: cst.GreaterThan(),
    ast.GtE: cst.GreaterThanEqual(),
    ast.Is: cst.Is(),
    ast.IsNot: cst.IsNot(),
    ast.In: cst.In(),
    ast.NotIn: cst.NotIn(),
}


def constant(value: object) -> cst.BaseExpression:
    """A literal as Python would print it. Adjacent strings are one already."""
    if isinstance(value, str | bytes):
        return cst.SimpleString(repr(value))
    if value is None or isinstance(value, bool):
        return cst.Name(repr(value))
    if isinstance(value, int):
        return cst.Integer(hex(value))  # Python refuses to print a very long decimal
    if isinstance(value, float):
        return cst.Float(_finite(value))
    return cst.Imaginary(f"{_finite(value.imag)}j") if type(value) is complex else cst.Ellipsis()


def _finite(number: float) -> str:
    return "1e999" if math.isinf(number) else repr(number)


def dotted(name: str) -> cst.Name | cst.Attribute:
    first, *rest = name.split(".")
    made: cst.Name | cst.Attribute = cst.Name(first)
    for part in rest:
        made = Attribute(made, cst.Name(part))
    return made


def optional_name(name: str | None) -> cst.Name | None:
    return cst.Name(name) if name else None
