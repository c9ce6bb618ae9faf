"""Translates operators, literals and names, which have no parts to place."""

import ast
import math

import libcst as cst

from flake8_jax.source.translation.making import make

# What stands for code that is not translated. It is called, and nothing defines it.
UNREAD = "__unread__"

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
    if type(value) is int:
        return make.Integer(hex(value))  # Python refuses to print a very long decimal
    if type(value) is str or type(value) is bytes:
        return make.SimpleString(repr(value))
    if value is None or type(value) is bool:
        return make.Name(repr(value))
    if type(value) is float:
        return make.Float(_finite(value))
    return make.Imaginary(f"{_finite(value.imag)}j") if type(value) is complex else make.Ellipsis()


def _finite(number: float) -> str:
    return "1e999" if math.isinf(number) else repr(number)


def dotted(name: str) -> cst.Name | cst.Attribute:
    first, *rest = name.split(".")
    made: cst.Name | cst.Attribute = make.Name(first)
    for part in rest:
        made = make.Attribute(made, make.Name(part))
    return made


def optional_name(name: str | None) -> cst.Name | None:
    return make.Name(name) if name else None
