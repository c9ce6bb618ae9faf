"""State that a jitted function is given, returns, and is given again."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.limits import MAX_PARTS
from flake8_jax.model import flow
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame, Store
from flake8_jax.model.values import Const, Value
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.queries.origins import Term, term_of
from flake8_jax.source import syntax

Path = tuple[object, ...]


class Leaf(NamedTuple):
    path: Path
    first: Value
    returned: Value | None  # None if the result's structure is not known that far


class Carry(NamedTuple):
    argument: JitArgument
    store: Store  # of the result, in the variable that was passed

    def leaves(self, facts: Facts) -> Iterator[Leaf]:
        loop, name = self.store.context.loop, self.store.name or ""
        entries = [
            each.entry[name] for each in (loop.chain() if loop else ()) if name in each.entry
        ]
        pending = [Leaf((), entries[-1] if entries else self.argument.value, self.store.value)]
        for leaf in pending:
            children = hashing.children_of(facts.program, leaf.first)
            after = dict(hashing.children_of(facts.program, leaf.returned) if leaf.returned else ())
            if not children:
                yield leaf
            elif len(pending) < MAX_PARTS:
                pending += [Leaf((*leaf.path, key), each, after.get(key)) for key, each in children]


def carry_of(facts: Facts, argument: JitArgument) -> Carry | None:
    call, name = argument.call, syntax.dotted(argument.site.node)
    if name is None or argument.site.node not in flow.own_arguments(call):
        return None
    definitions = facts[Definitions]
    stores = definitions.stores(call.frame, name.partition(".")[0])
    later = range(bisect.bisect(stores, call.index, key=lambda each: each.index), len(stores))
    store = next((stores[index] for index in later if stores[index].name == name), None)
    if store is None or store.source is None or store.context.loop is not call.context.loop:
        return None
    source: cst.CSTNode | None = store.source
    if type(source) is cst.Name and (result := definitions.sole_store(store.frame, source)):
        source = result.source
    return Carry(argument, store) if source is call.node else None


def first_value(facts: Facts, carry: Carry, path: Path) -> tuple[Term, bool]:
    """Where a leaf's first value is written, as nearly as can be seen, and whether exactly."""
    term = term_of(facts, carry.argument.call.frame, carry.argument.site.node)
    step = facts[Definitions].step_of(term.frame, term.node)
    first = facts[Definitions].last_store(step, (term.site.text,)) if step else None
    if first and first.source and first.part is None:
        term = term.at(first.source, first.frame)
    elif given := [each for each in term.earlier() if type(each.node) is cst.Param]:
        term = given[0]
    term = term.origin()
    while path and (part := dict(written_fields(facts, term.frame, term.node)).get(path[0])):
        term, path = term.at(part).origin(), path[1:]
    return term, not path


def written_fields(
    facts: Facts, frame: Frame, node: cst.CSTNode
) -> Iterator[tuple[object, cst.BaseExpression]]:
    """Each item of a display, or each field that a constructor or `replace` is given."""
    if isinstance(node, cst.Tuple | cst.List):
        yield from enumerate(each.value for each in node.elements)
    elif type(node) is cst.Dict:
        for element in node.elements:
            key = frame.value(element.key) if type(element) is cst.DictElement else None
            if type(key) is Const:
                yield key.value, element.value
    elif type(node) is cst.Call and (call := frame.calls.get(node)):
        names = facts.program.instances.fields(call.callee) if type(call.callee) is Class else ()
        positional = [each.value for each in node.args if not each.keyword]
        yield from zip(names, positional, strict=False)
        yield from ((each.keyword.value, each.value) for each in node.args if each.keyword)


def spelled(name: str, path: Path) -> str:
    """A leaf, for a message: its field if it has one."""
    if path and isinstance(path[-1], str):
        return f"`{path[-1]}` in `{name}`"
    return f"`{name}{''.join(f'[{key!r}]' for key in path)}`"
