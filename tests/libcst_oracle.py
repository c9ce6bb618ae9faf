"""Compares translated nodes, and their places, with what libcst's own parser gives."""

import ast

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.outlining import outline
from flake8_jax.source.piece import piece_of

STRINGS = (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString)
PLACED = (cst.BaseExpression, cst.BaseSmallStatement, cst.BaseStatement, cst.Decorator, cst.Arg)
# Python's tree keeps no trace of these differences.
SAME = {cst.MatchTuple: cst.MatchList, cst.ConcatenatedString: cst.SimpleString}
IGNORED = (cst.ParamStar, cst.ParamSlash, cst.TypeParameters, cst.Dot, cst.MaybeSentinel)


def differences(text):
    """Also gives the number of nodes compared."""
    wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
    comparison = Comparison(wrapper.resolve(PositionProvider))
    parsed = {comparison.start(each): each for each in outermost(wrapper.module.body)}
    for unit in outline(text, None).all_units():
        piece = piece_of(unit)
        for made in piece.statements:
            comparison.piece, comparison.is_header = piece, unit.kind is Kind.CLASS
            made.deep_clone()  # through libcst's own constructors, which check each node
            comparison.compare(made, parsed[piece.range_of(made).start])
    return comparison.found, comparison.count


def outermost(lines):
    for statement in syntax.flatten(lines):
        yield statement
        if isinstance(statement, cst.ClassDef):
            yield from outermost(statement.body.body)


def parts(node):
    if isinstance(node, cst.ConcatenatedString):
        return parts(node.left) + parts(node.right)
    if isinstance(node, cst.FormattedString | cst.FormattedStringExpression):
        inner = getattr(node, "parts", None) or getattr(node, "format_spec", None) or ()
        own = [node.expression] if isinstance(node, cst.FormattedStringExpression) else []
        return own + [each for part in inner for each in parts(part)]
    if isinstance(node, cst.Del):
        return syntax.targets(node.target)
    if isinstance(node, cst.Subscript):
        return [node.value, *[part for each in node.slice for part in indices(each.slice)]]
    return [each for each in syntax.children(node) if not isinstance(each, IGNORED)]


def indices(node):
    if isinstance(node, cst.Slice):
        return [node]
    return (
        [each.value for each in node.value.elements]
        if isinstance(node.value, cst.Tuple)
        else [node.value.value if isinstance(node.value, cst.StarredElement) else node.value]
    )


def meaning(node):
    if isinstance(node, STRINGS):
        written = ast.parse(f"({cst.Module([]).code_for_node(node)})").body[0].value
        return getattr(written, "value", "formatted")
    if isinstance(node, cst.BaseNumber):
        return type(node), node.evaluated_value
    plain = [getattr(node, name, None) for name in ("value", "star")]
    is_starred = isinstance(node, cst.Arg)
    operator = type(getattr(node, "operator", None))
    name = plain[0] if isinstance(node, cst.Name) else plain[1] if is_starred else None
    return SAME.get(type(node), type(node)), operator, name


class Comparison:
    def __init__(self, positions):
        self.positions = positions
        self.found = []
        self.count = 0

    def start(self, node):
        return self.range(node)[0]

    def range(self, first, last=None):
        start, end = self.positions[first].start, self.positions[last or first].end
        return (start.line, start.column), (end.line, end.column)

    def compare(self, made, parsed, is_placed=True):
        self.count += 1
        ours, theirs = parts(made), parts(parsed)
        if self.is_header and isinstance(made, cst.ClassDef):
            ours.remove(made.body)
            theirs.remove(parsed.body)
        own = "formatted" if isinstance(made, cst.FormattedString) else meaning(made)
        if own != meaning(parsed) or len(ours) != len(theirs):
            self.found.append((self.start(parsed), own, meaning(parsed)))
            return
        if is_placed and isinstance(made, PLACED):
            self.compare_places(made, parsed)
        for one, other in zip(ours, theirs, strict=True):
            self.compare(one, other, is_placed and not is_a_label(made, one))

    def compare_places(self, made, parsed):
        is_empty = isinstance(made, cst.Tuple) and not made.elements  # it is all parentheses
        pairs = [] if is_empty else [(self.piece.range_of(made), self.range(parsed))]
        if isinstance(parsed, cst.BaseExpression) and not isinstance(parsed, cst.StarredElement):
            outer = (
                self.range(parsed.lpar[0], parsed.rpar[-1]) if parsed.lpar else self.range(parsed)
            )
            pairs.append((self.piece.outer_range_of(made), outer))
        for ours, theirs in pairs:
            if ours != theirs:
                self.found.append((type(made).__name__, tuple(map(tuple, ours)), theirs))


def is_a_label(parent, node):
    """A name that Python keeps as text, and so does not place."""
    labels = [getattr(parent, field, None) for field in ("attr", "keyword", "name", "key", "rest")]
    if isinstance(parent, cst.AsName | cst.DictElement | cst.DictComp):
        return False
    return node in labels or isinstance(parent, cst.Import | cst.ImportFrom | cst.MatchSingleton)
