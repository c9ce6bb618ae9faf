"""Translates the patterns of a `match` statement."""

import ast
from typing import Any

import libcst as cst

from flake8_jax.source.translation.expressions import Expressions
from flake8_jax.source.translation.leaves import optional_name
from flake8_jax.source.translation.making import make


class Patterns(Expressions):
    def pattern(self, node: ast.pattern) -> Any:
        return self.placed(self._pattern(node), node)

    def _pattern(self, node: ast.pattern) -> cst.CSTNode:
        match node:
            case ast.MatchValue(value):
                return make.MatchValue(self.expression(value))
            case ast.MatchSingleton(constant):
                return make.MatchSingleton(make.Name(repr(constant)))
            case ast.MatchStar(name):
                return make.MatchStar(optional_name(name))
            case ast.MatchAs(inner, name):
                return make.MatchAs(self.pattern(inner) if inner else None, optional_name(name))
            case ast.MatchOr(options):
                return make.MatchOr([make.MatchOrElement(self.pattern(each)) for each in options])
            case ast.MatchSequence(items):
                brackets = make.LeftSquareBracket(), make.RightSquareBracket()
                return make.MatchList([self._item(each) for each in items], *brackets)
            case ast.MatchMapping(keys, values, rest):
                entries = [
                    make.MatchMappingElement(self.expression(key), self.pattern(value))
                    for key, value in zip(keys, values, strict=True)
                ]
                return make.MatchMapping(entries, rest=optional_name(rest))
            case ast.MatchClass(cls, items, names, values):
                keywords = [
                    make.MatchKeywordElement(make.Name(name), self.pattern(value))
                    for name, value in zip(names, values, strict=True)
                ]
                return make.MatchClass(self.expression(cls), list(map(self._item, items)), keywords)
        return make.MatchValue(self.unread(node))

    def _item(self, node: ast.pattern) -> Any:
        made = self.pattern(node)
        return made if type(made) is cst.MatchStar else make.MatchSequenceElement(made)
