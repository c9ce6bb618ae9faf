"""Evaluates comprehensions and generator expressions, as the loops that they are."""

from __future__ import annotations

from dataclasses import replace

import libcst as cst

from flake8_jax.evaluation.state import nothing
from flake8_jax.evaluation.targets import Targets
from flake8_jax.model.frames import Loop
from flake8_jax.model.lattice import widen
from flake8_jax.model.values import Container, Value
from flake8_jax.semantics import iteration
from flake8_jax.source import syntax

COMPREHENSIONS: dict[type, str] = {
    cst.ListComp: "list",
    cst.SetComp: "set",
    cst.DictComp: "dict",
    cst.GeneratorExp: "generator",
}
_Comprehension = cst.ListComp | cst.SetComp | cst.DictComp | cst.GeneratorExp


class Comprehensions(Targets):
    def comprehension(self, node: _Comprehension) -> Value:
        clauses: list[cst.CompFor] = [node.for_in]
        while clauses[-1].inner_for_in:
            clauses.append(clauses[-1].inner_for_in)
        names = sorted({name for each in clauses for name in syntax.names_in(each.target)})
        shadowed = {name: self.variables.get(name) or self.load(name) for name in names}
        loop = self._clause(node, clauses)
        for name, value in shadowed.items():
            self.bind(name, value)
        element = self.frame.value(node.value if isinstance(node, cst.DictComp) else node.elt)
        is_whole = len(clauses) == 1 and not clauses[0].ifs
        made = Container(
            COMPREHENSIONS[type(node)], element=widen(element), depth=self.context.depth
        )
        if type(node) is cst.GeneratorExp:
            made.birth = self.birth(node)
        return replace(made, length=loop.length) if is_whole else made

    def _clause(self, node: _Comprehension, clauses: list[cst.CompFor]) -> Loop:
        clause = clauses[0]
        iterable = self.evaluate(clause.iter)
        loop = self.new_loop(node, syntax.names_in(clause.target))
        loop.header, loop.iterable = clause.iter, iterable
        loop.length = iteration.length_of(iterable)

        def produce() -> None:
            if clauses[1:]:
                self._clause(node, clauses[1:])
            elif isinstance(node, cst.DictComp):
                self.evaluate(node.key)
                self.evaluate(node.value)
            else:
                self.evaluate(node.elt)

        def one_pass() -> None:
            self.assign(clause.target, iteration.any_item(iterable, self.context), whole=loop)
            for condition in clause.ifs:
                self.reach(condition)
                self.test(condition.test)
            if clause.ifs:
                self.branch(clause, [(clause.ifs[0].test, produce), (None, nothing)])
            else:
                produce()

        self.loop(loop, one_pass)
        self.frame.loops[node] = loop
        self.reach(node)
        return loop
