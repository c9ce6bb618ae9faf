"""How a class can be registered as a pytree without breaking the code that is in sight.

The conditions:
1. It has no bases, decorators or subclasses, and no identity or dynamic attributes of its own.
2. `__init__` always sets every attribute and calls no jitted method; traced code stores none.
3. Each attribute can be a leaf, or is static and never a number whose type may vary.
4. Each transformed method is under a plain jit, and hands self to no code that cannot be seen.
5. No instance goes to JAX other than as self, where it would now be taken apart.
"""

from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow.nodes import Node
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.preconditions.attribute_roles import (
    AttributeRole,
    always_set,
    held_by,
    role_of,
)
from flake8_jax.fixes.preconditions.tracer_uses import attribute_reads
from flake8_jax.library.names import is_jax, words
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame, stores_in
from flake8_jax.model.values import (
    UNKNOWN,
    Container,
    External,
    Function,
    Instance,
    Method,
    Value,
    parts_of,
    transforms_of,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jitted_methods import JittedMethod, JittedMethods
from flake8_jax.source import scopes
from flake8_jax.source.outline import Kind

_DYNAMIC = words("""
    setattr getattr delattr vars __dict__ __slots__ __getattr__ __setattr__ __new__ __del__
    __hash__ __eq__ tree_flatten tree_unflatten cached_property lru_cache cache
""")
_ABSTRACT = words("NotImplementedError abstractmethod")


class PytreeLayout(NamedTuple):
    leaves: list[str]
    static: list[str]


class PytreeLayouts:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._known: dict[Class, PytreeLayout | str] = {}

    def of(self, cls: Class) -> PytreeLayout:
        """Raises NoFixError if a condition is not shown to hold."""
        if cls not in self._known:
            try:
                self._known[cls] = self._find(cls)
            except NoFixError as error:
                self._known[cls] = str(error)
        if isinstance(found := self._known[cls], str):
            raise NoFixError(found)
        return found

    def _find(self, cls: Class) -> PytreeLayout:
        facts = self._facts
        self._check_class(cls)
        methods = facts[JittedMethods].of(cls)
        _check_transforms(cls, methods)
        names = always_set(facts, cls)
        for is_traced, name in self._stores.get(cls, ()):
            if is_traced:
                raise NoFixError(f"a traced self would lose the store to `self.{name}`")
            if name not in names:
                raise NoFixError(f"`__init__` does not always set `self.{name}`")
        traces = [facts.program.traced_by(method.jit) for method in methods]
        frames = list(dict.fromkeys(frame for each in traces for frame in each))
        if not all(traces) or _hides_self(frames, cls):
            raise NoFixError("self reaches code that cannot be followed")
        if self._is_called_while_built(cls, methods):
            raise NoFixError("`__init__` calls a jitted method, perhaps before self is complete")
        if cls in self._given_to_jax:
            raise NoFixError(f"JAX is given a `{cls.name}` elsewhere, and would take it apart")
        roles = self._roles(cls, names, frames)
        return PytreeLayout(
            *(
                [n for n in names if roles[n] is each]
                for each in (AttributeRole.TRACED, AttributeRole.STATIC)
            )
        )

    def _check_class(self, cls: Class) -> None:
        mentioned = {word for each in cls.definitions for word in each.unit.words}
        if self._facts[JittedMethods].subclasses(cls) or mentioned & _ABSTRACT:
            raise NoFixError("subclasses would not inherit a registration as a pytree")
        has_bases = any(base != External("builtins.object") for base in cls.bases)
        if has_bases or cls.decorators or cls.frame.unit.kind is not Kind.CLASS:
            raise NoFixError("only a plain top-level class is made a pytree")
        if dynamic := sorted(mentioned & _DYNAMIC):
            raise NoFixError(f"a copy of self, as a pytree needs, may not work with `{dynamic[0]}`")

    def _is_called_while_built(self, cls: Class, methods: list[JittedMethod]) -> bool:
        constructor = cls.own("__init__")
        runs = (
            self._facts.program.runs.get(constructor.node, [])
            if type(constructor) is Function
            else []
        )
        jits = {method.jit.site.node for method in methods}
        calls = (call for run in runs for frame in run.reachable() for call in frame.calls.values())
        return any(each.transformed.site.node in jits for call in calls for each in call.crossings)

    def _roles(self, cls: Class, names: list[str], frames: list[Frame]) -> dict[str, AttributeRole]:
        reads: dict[str, list[Node]] = {name: [] for name in names}
        for mention in attribute_reads(frames, cls):
            name = str(mention.key)
            if name in reads:
                reads[name].append(mention.node)
            elif not cls.defines(name):
                raise NoFixError(f"`__init__` does not always set `self.{name}`")
        roles = {}
        for name, nodes in reads.items():
            values, changes = held_by(self._facts, cls, name)
            roles[name] = role_of(f"self.{name}", values, nodes, changes=changes)
            if roles[name] is AttributeRole.STATIC_NUMBER:
                raise NoFixError(f"a pytree would not tell 2 from 2.0 in `self.{name}`")
        return roles

    @cached_property
    def _stores(self) -> dict[Class, list[tuple[bool, str]]]:
        """For each store: whether a trace makes it to an older object, and its attribute."""
        found: dict[Class, list[tuple[bool, str]]] = {}
        for steps in {id(frame.steps): frame.steps for frame in self._facts.frames}.values():
            for store in stores_in(steps):
                if (owner := store.instance) and store.attribute:
                    is_traced = bool(store.context.tracing) and not owner.object.depth
                    found.setdefault(owner.cls, []).append((is_traced, store.attribute))
        return found

    @cached_property
    def _given_to_jax(self) -> set[Class]:
        return {
            cls
            for call in self._facts.calls
            if call.crossings or is_jax(call.name)
            for value in call.arguments.values()
            for cls in _classes_in(value)
        }


def _check_transforms(cls: Class, methods: list[JittedMethod]) -> None:
    """Other transforms, and shardings, have their own reasons to keep self static."""
    jits = {method.jit.site.node for method in methods if method.is_plain_jit}
    applied = {t.site.node for name in cls.members for t in transforms_of(cls.own(name) or UNKNOWN)}
    if len(jits) < len(methods) or not applied <= jits:
        raise NoFixError("a pytree may not suit every decorator and option of its methods")


def _classes_in(value: Value) -> list[Class]:
    if type(value) is Container:
        return [cls for part in parts_of(value) for cls in _classes_in(part)]
    return [value.cls] if type(value) is Instance else []


def _hides_self(frames: list[Frame], cls: Class) -> bool:
    """Whether they hand self to code that cannot be seen, or use it as more than a record."""
    for call in (call for frame in frames for call in frame.calls.values() if not call.targets):
        for value in call.arguments.values():
            if cls in _classes_in(value) or (type(value) is Method and not call.is_transforming):
                return True
    examined = {node for frame in frames for node in frame.values}
    own = {f.function.node.body: f for f in frames if f.function and f.method_of is cls}
    mentions = [f.site(name) for body, f in own.items() for name in scopes.mentions(body, "self")]
    return not all(
        each.node in examined and isinstance(each.parent, cst.Attribute | cst.Arg)
        for each in mentions
    )
