"""Jitted methods: whether self is static, what they read from it, and what changes later."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.analysis import hashing, paths
from flake8_jax.analysis.classes import Class
from flake8_jax.analysis.evaluation.program import Program
from flake8_jax.analysis.frames import Call, Frame, Store
from flake8_jax.analysis.repetition import Repetition, sets_up
from flake8_jax.analysis.signatures import declared_signature, given, signature_of, static_keys
from flake8_jax.analysis.values import (
    NONE,
    UNKNOWN,
    Array,
    Function,
    Instance,
    Transformed,
    Value,
    transforms_of,
    unwrap,
)
from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.objects import PYTREE_REGISTRARS, Hashing
from flake8_jax.library.transforms import Traces
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS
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
        return Site(self.node, self.frame.unit)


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
    decorators = {syntax.dotted(each.decorator) for each in node.decorators}
    if not names or names[0] == "cls" or decorators & {"staticmethod", "classmethod"}:
        return None
    if jit.transform.traces is Traces.ARRAYS:
        return JittedMethod(cls, node, jit, cls.is_fully_known and not cls.is_pytree)
    keys = static_keys(jit, given(*[UNKNOWN] * len(names)))
    if keys is None or (names[0] != "self" and cls.own(node.name.value) is not jit):
        return None
    is_static = 0 in keys or (names[0] in keys and signature_of(jit) is None)
    return JittedMethod(cls, node, jit, is_static)


class SelfState:
    def __init__(self, program: Program, repetition: Repetition) -> None:
        self._program = program
        self._repetition = repetition
        self._changes: dict[tuple[Class, str], Store | None] = {}
        self._stale: dict[cst.CSTNode, Stale | None] = {}

    def subclasses(self, cls: Class) -> list[Class]:
        return self._descendants.get(cls.node, [])

    @cached_property
    def _descendants(self) -> dict[cst.CSTNode, list[Class]]:
        found: dict[cst.CSTNode, list[Class]] = defaultdict(list)
        for cls in self._program.classes:
            for ancestor in cls.lineage[1:]:
                if ancestor.node is not cls.node:
                    found[ancestor.node].append(cls)
        return found

    def may_be_pytree(self, cls: Class) -> bool:
        """Whether the class, or the subclasses that it is written for, may be registered."""
        family = [cls, *self.subclasses(cls)]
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
        frames = [f for top in self._program.traces.get(jit.site.node, ()) for f in top.reachable()]
        return [
            AttributeRead(instance, node, frame)
            for frame in dict.fromkeys(frames)
            for instance, node in frame.attribute_reads
            if cls in instance.cls.lineage and instance.level is None
        ]

    def arrays_read(self, method: JittedMethod) -> list[str]:
        reads = self.reads(method.jit, method.cls)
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
                change = self.change(read.instance.cls, read.name)
                if change and not _is_for_its_shape(read) and not _rebuilds(change, jit):
                    self._stale[jit.site.node] = Stale(read, change)
                    break
        return self._stale[jit.site.node]

    def change(self, cls: Class, name: str) -> Store | None:
        if (cls, name) not in self._changes:
            inside = self._program.instances.stores(cls, name, into=True)
            stores = [
                store
                for store in (*inside, *self._outside_stores.get(name, ()))
                if store.instance and store.instance.cls in cls.lineage
            ]
            self._changes[cls, name] = next(filter(self._comes_later, stores), None)
        return self._changes[cls, name]

    @cached_property
    def _outside_stores(self) -> dict[str, list[Store]]:
        found = defaultdict(list)
        for store in self.stores:
            if store.attribute and store.frame.context.tracing is None:
                found[store.attribute].append(store)
        return found

    @cached_property
    def stores(self) -> list[Store]:
        """Every store in the checked file that is not to a plain variable."""
        frames = [f for f in self._program.frames if f.unit.module is self._program.module]
        flows = {id(frame.steps): frame.steps for frame in frames}.values()
        stores = [step for steps in flows for step in steps if type(step) is Store]
        return [store for store in stores if type(store.node) is not cst.Name]

    def is_kept(self, jit: Transformed) -> bool:
        """Whether a jitted function outlives the call that made it."""
        return jit.site.node in self._stored_jits

    @cached_property
    def _stored_jits(self) -> set[cst.CSTNode]:
        return {each.site.node for store in self.stores for each in transforms_of(store.value)}

    def _comes_later(self, store: Store) -> bool:
        if _fills_a_blank(store) or self._only_sets_up(store.frame, set()):
            return False
        if self._completes_construction(store):
            return False
        birth = store.instance.birth if store.instance else None
        if birth and birth.frame.steps is store.frame.steps:
            # Setting up an object just made is part of constructing it.
            if store.context.loop and store.context.loop is not birth.loop:
                return True
            earlier = store.frame.steps[max(store.index - paths.MAX_SEARCH, 0) : store.index]
            return any(_uses(step, store) for step in earlier if type(step) is Call)
        return True

    def _completes_construction(self, store: Store) -> bool:
        """A private or set-up method gives a first value to what the constructor left empty."""
        function, instance = store.frame.function, store.instance
        if not function or not instance or not function.closure.owner:
            return False
        initial = self._program.instances.attributes(instance.object).get(store.attribute or "")
        is_set_up = sets_up(function) or function.name.startswith("_set_")
        return is_set_up and (initial in (None, NONE, UNKNOWN) or type(initial) is Function)

    def _only_sets_up(self, frame: Frame, seen: set[cst.CSTNode]) -> bool:
        """Whether a function runs only during construction, or only while tracing."""
        function = frame.function
        if function is None or function.node in seen:
            return function is not None
        seen.add(function.node)
        if function.name in (*CONSTRUCTORS, "__setstate__") or frame.context.staged:
            return True
        owner = function.closure.owner
        if owner and transforms_of(owner.own(function.name) or UNKNOWN):
            return True
        if owner and _is_getter(function):
            return True  # what a property stores is a cache
        for cls in (owner, *self.subclasses(owner)) if owner else ():
            for definition in cls.definitions:
                if function.name in definition.unit.words:
                    self._program.instances.run_methods(cls, definition)
        runs = self._program.runs[function.node]
        calls = [call for run in runs for call in run.callers]
        calls = [c for c in calls if not c.is_imagined or _builds(c)]
        return bool(calls) and all(
            call.is_imagined or call.context.staged or self._only_sets_up(call.frame, seen)
            for call in calls
        )


def _is_getter(function: Function) -> bool:
    decorators = function.node.decorators if type(function.node) is cst.FunctionDef else ()
    return any((syntax.dotted(each.decorator) or "").endswith("property") for each in decorators)


def _builds(call: Call) -> bool:
    return type(call.node) is cst.ClassDef


def _uses(call: Call, store: Store) -> bool:
    """Whether a call is handed the object that `store` changes, after its construction."""
    made = store.instance.object if store.instance else None
    values = [argument.value for target in call.targets for argument in target.bound.values()]
    is_construction = type(call.result) is Instance and call.result.object is made
    return not is_construction and any(type(v) is Instance and v.object is made for v in values)


def _fills_a_blank(store: Store) -> bool:
    """`if self.x is None: self.x = ...` runs once."""
    tests = [syntax.code(guard.test) for guard in paths.guards_of(store) if guard.test]
    name = store.attribute
    return any(f".{name} is None" in t or ("hasattr" in t and str(name) in t) for t in tests)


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
        if jit.site.node in frame.calls:
            return True
        for call in frame.calls.values():
            if "clear_cache" in (syntax.dotted(getattr(call.node, "func", None)) or ""):
                return True
        if any(type(s) is Store and s.attribute and transforms_of(s.value) for s in frame.steps):
            return True
    return False
