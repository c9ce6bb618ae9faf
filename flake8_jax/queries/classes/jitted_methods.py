"""Jitted methods: whether self is static, and what they read from it."""

from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.objects import PYTREE_REGISTRARS, Hashing
from flake8_jax.library.transforms import Traces
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Store, stores_in
from flake8_jax.model.signatures import declared_signature, given, signature_of, static_keys
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Function,
    Instance,
    Transformed,
    Value,
    transforms_of,
    unwrap,
)
from flake8_jax.queries.classes.attribute_changes import AttributeChanges
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site


class JittedMethod(NamedTuple):
    cls: Class
    node: cst.FunctionDef
    jit: Transformed
    is_static: bool

    @property
    def name(self) -> str:
        return self.node.name.value


class AttributeRead(NamedTuple):
    instance: Instance
    node: cst.Attribute
    frame: Frame

    @property
    def name(self) -> str:
        return self.node.attr.value

    @property
    def site(self) -> Site:
        return self.frame.site(self.node)


class Stale(NamedTuple):
    read: AttributeRead
    change: Store


def jitted_method(call: Call) -> JittedMethod | None:
    """The method that this call or decorator in a class body compiles."""
    jit, cls = call.result, call.frame.owner
    if cls is None or type(jit) is not Transformed or jit.site.node is not call.node:
        return None
    function = unwrap(jit)
    node = function.node if type(function) is Function and function.closure.owner is cls else None
    if type(call.node) is cst.Decorator:
        node = cst.ensure_type(call.site.parent, cst.FunctionDef) if node is None else node
    if type(node) is not cst.FunctionDef or not jit.transform.compiles:
        return None
    names = declared_signature(node).positional
    decorators = syntax.decorator_names(node)
    if not names or names[0] == "cls" or decorators & {"staticmethod", "classmethod"}:
        return None
    if jit.transform.traces is Traces.ARRAYS:
        return JittedMethod(cls, node, jit, cls.is_fully_known and not cls.is_pytree)
    keys = static_keys(jit, given(*[UNKNOWN] * len(names)))
    if keys is None or (names[0] != "self" and cls.own(node.name.value) is not jit):
        return None
    is_static = 0 in keys or (names[0] in keys and signature_of(jit) is None)
    return JittedMethod(cls, node, jit, is_static)


class JittedMethods:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._changes = facts[AttributeChanges]
        self._stale: dict[cst.CSTNode, Stale | None] = {}

    def may_be_pytree(self, cls: Class) -> bool:
        """Whether the class, or the subclasses that it is written for, may be registered."""
        family = [cls, *self._changes.subclasses(cls)]
        if any(each.is_pytree or not each.is_fully_known for each in family):
            return True
        if any(
            cls.defines(name) for name in ("tree_flatten", "_tree_flatten", "__init_subclass__")
        ):
            return True
        is_abstract = any("abstractmethod" in each.unit.words for each in cls.definitions)
        return (is_abstract and len(family) == 1) or cls.node in self._handed_over

    @cached_property
    def _handed_over(self) -> set[cst.CSTNode]:
        """Classes given to code that may register them."""
        found: set[cst.CSTNode] = set()
        for frame in self._program.frames:
            for call in frame.calls.values():
                first = call.arguments.value(0)
                if call.name in PYTREE_REGISTRARS and type(first) is not Class:
                    return {cls.node for cls in self._program.classes}
                if type(first) is Class and not call.name.startswith("builtins."):
                    found.add(first.node)
        return found

    def imported_methods(self, cls: Class) -> list[JittedMethod]:
        """The methods with static self that a class inherits from other files."""
        bases = [base for base in cls.lineage if base.frame.unit.module is not self._program.module]
        frames = [d.evaluate() for base in bases for d in base.definitions if d.unit.decorated]
        methods = [jitted_method(call) for frame in frames for call in frame.calls.values()]
        return [method for method in methods if method and method.is_static]

    def reads(self, jit: Transformed, cls: Class) -> list[AttributeRead]:
        """What tracing reads from untraced instances of a class, through any helpers."""
        return [
            AttributeRead(instance, node, frame)
            for frame in self._program.traced_by(jit)
            for instance, node in frame.attribute_reads
            if instance.level is None
            and (cls in instance.cls.lineage or _is_held(frame, node, cls))
        ]

    def arrays_read(self, method: JittedMethod) -> list[str]:
        reads = [r for r in self.reads(method.jit, method.cls) if type(r.node.value) is cst.Name]
        return list(dict.fromkeys(r.name for r in reads if type(r.frame.value(r.node)) is Array))

    def unhashable_field(self, cls: Class) -> tuple[str, Value] | None:
        instances = self._program.instances
        for made in instances.made_of(cls) or [instances.generic(cls).object]:
            attributes = instances.attributes(made)
            for field in instances.fields(cls).values() if cls.hashes_fields else ():
                value = attributes.get(field.name, UNKNOWN) if field.is_hashed else UNKNOWN
                for part in hashing.hashed_parts(self._program, value):
                    if hashing.hashing_of(part.value) is Hashing.UNHASHABLE:
                        return field.name, part.value
        return None

    def stale(self, jit: Transformed, cls: Class) -> Stale | None:
        """An attribute that is compiled in, and that changes after construction."""
        if jit.site.node not in self._stale:
            self._stale[jit.site.node] = None
            for read in self.reads(jit, cls):
                change = self._changes.first(read.instance.cls, read.name)
                if change and not _is_for_its_shape(read) and not _rebuilds(change, jit):
                    self._stale[jit.site.node] = Stale(read, change)
                    break
        return self._stale[jit.site.node]

    def is_kept(self, jit: Transformed) -> bool:
        """Whether a jitted function outlives the call that made it."""
        return jit.site.node in self._stored_jits

    @cached_property
    def _stored_jits(self) -> set[cst.CSTNode]:
        return {
            each.site.node for store in self._changes.stores for each in transforms_of(store.value)
        }


def _is_held(frame: Frame, node: cst.Attribute, cls: Class) -> bool:
    """Whether this is `self.config.rate`: an attribute of an object that the class holds."""
    holder = frame.value(node.value.value) if type(node.value) is cst.Attribute else None
    return type(holder) is Instance and holder.level is None and cls in holder.cls.lineage


def _is_for_its_shape(read: AttributeRead) -> bool:
    for node in read.site.ancestors():
        if type(node) is cst.Attribute and node.attr.value in STATIC_ATTRIBUTES:
            return True
        if type(node) not in (cst.Attribute, cst.Subscript, cst.Arg):
            call = read.frame.calls.get(node)
            return call is not None and call.name in ("builtins.len", "jax.numpy.shape")
    return False


def _rebuilds(change: Store, jit: Transformed) -> bool:
    """Whether the code that makes a change also jits again, or clears the cache."""
    for frame in change.frame.reachable() if change.frame.function else ():
        again = frame.calls.get(jit.site.node)
        if again and (
            frame is not change.frame or again.index > change.index or again.context.loop
        ):
            return True
        for call in frame.calls.values():
            if "clear_cache" in (syntax.dotted(getattr(call.node, "func", None)) or ""):
                return True
        if any(store.attribute and transforms_of(store.value) for store in stores_in(frame.steps)):
            return True
    return False
