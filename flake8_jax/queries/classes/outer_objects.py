"""Follows the objects from outside a transform through the code that it traces.

Evaluation forgets a library's object at a transform's boundary, so this goes by the names.
"""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.names import last_part
from flake8_jax.library.transforms import LINEN_ENTRIES
from flake8_jax.model.frames import Call, Frame, Store, Target
from flake8_jax.model.lattice import element_of
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import Container, External, Instance, Member, Value, options_of, unwrap
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

_MAX_HOPS = 8  # through variables


class Outer(NamedTuple):
    """An object that is older than the trace, or a part of one."""

    value: Value
    root: str  # the parameter or closed-over variable that it came by
    is_argument: bool


def applies_a_module(call: Call) -> bool:
    """A module that is applied inside a trace gets its state and keys from that call."""
    given = call.control_flow[1] if call.control_flow else []
    functions = [unwrap(option) for each in (call.callee, *given) for option in options_of(each)]
    names = [each.name for each in functions if isinstance(each, External | Member)]
    return any(last_part(name) in LINEN_ENTRIES for name in (call.name, *names))


class OuterObjects:
    def __init__(self, facts: Facts, call: Call, top: Target) -> None:
        self._facts = facts
        self._assignments: dict[tuple[Frame, str], list[Store]] = {}
        self._bound: dict[Frame, dict[str, Outer]] = {top.frame: {}}
        for name, argument in top.bound.items():
            value = call.frame.value(argument.site.node) if argument.site else argument.value
            if type(value) not in (Instance, External, Container):
                value = top.frame.parameters[name]
            # The receiver of `jax.vmap(model)` is not an argument of the transform.
            is_traced = type(argument.value) is not Instance or argument.value.level is not None
            self._bound[top.frame][name] = Outer(
                self._declared(top.frame, name, value), name, is_traced
            )
        self.frames = [top.frame]
        for frame in self.frames:
            for inner in frame.calls.values():
                for target in inner.targets if not applies_a_module(inner) else ():
                    if target.frame not in self._bound:
                        self._bound[target.frame] = dict(self._passed(inner, target))
                        self.frames.append(target.frame)

    def _declared(self, frame: Frame, name: str, value: Value) -> Value:
        """An annotation names the class of a library's object."""
        parameters = named_parameters(frame.function.node) if frame.function else []
        for each in parameters if type(value) not in (Instance, External) else ():
            if each.name.value == name and each.annotation and frame.parent:
                named = self._facts.program.annotations.named(
                    each.annotation.annotation, frame.parent
                )
                return External(f"{named.name}()") if type(named) is External else value
        return value

    def _passed(self, call: Call, target: Target) -> Iterator[tuple[str, Outer]]:
        for position, (name, argument) in enumerate(target.bound.items()):
            node = argument.site.node if argument.site else None
            if node is None and position == 0 and type(call.node) is cst.Call:
                is_called = type(call.callee) is Instance
                node = call.node.func if is_called else call.receiver
            if node and (found := self.resolve(call.frame, node)):
                yield name, found

    def resolve(self, frame: Frame, node: cst.CSTNode, hops: int = _MAX_HOPS) -> Outer | None:
        if type(node) is cst.Name:
            return self._variable(frame, node, hops)
        if not isinstance(node, cst.Attribute | cst.Subscript):
            return None
        owner = self.resolve(frame, node.value, hops)
        if owner and isinstance(node, cst.Attribute):
            return owner._replace(value=self._attribute(owner.value, node.attr.value))
        return owner and _item(owner)

    def _attribute(self, owner: Value, name: str) -> Value:
        """As the constructor left it, since that still shows how it was made."""
        program = self._facts.program
        own = program.instances.attributes(owner.object) if type(owner) is Instance else {}
        return own.get(name) or program.attribute(owner, name)

    def _variable(self, frame: Frame, node: cst.Name, hops: int) -> Outer | None:
        name = node.value
        for scope in frame.enclosing():
            if scope not in self._bound:
                is_given = scope.function and name in scope.parameters
                if is_given or scope.parent is None or name in scope.variables:
                    value = frame.value(node)
                    return Outer(self._declared(scope, name, value), name, False)
            elif name in scope.variables or name in scope.abandoned:
                return self._local(scope, name, hops)
        return None

    def _local(self, frame: Frame, name: str, hops: int) -> Outer | None:
        if (frame, name) not in self._assignments:
            every = self._facts[Definitions].stores(frame, name)
            self._assignments[frame, name] = [s for s in every if type(s.node) is cst.Name]
        stores = self._assignments[frame, name]
        if not stores:
            return self._bound[frame].get(name)
        source, part = stores[0].source, stores[0].part
        loop = stores[0].site.parent
        if type(loop) is cst.For and len(stores) == 1 and hops:
            found = self.resolve(frame, loop.iter, hops - 1)
            return found and _item(found)
        if len(stores) > 1 or source is None or not hops or name in syntax.names_in(source):
            return None
        found = self.resolve(frame, source, hops - 1)
        if found is None or part is None:
            return found
        items = found.value.items if type(found.value) is Container else None
        return found._replace(value=items[part]) if items and part < len(items) else None


def _item(whole: Outer) -> Outer:
    """An item of a library's object, as in `variable[...]`, is still that object."""
    return (
        whole._replace(value=element_of(whole.value)) if type(whole.value) is Container else whole
    )
