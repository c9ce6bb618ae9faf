"""The jitted methods of a class, and whether their self is static."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.state import NEUTRAL_OPTIONS, STATIC_OPTIONS
from flake8_jax.library.transforms import Traces
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.signatures import declared_signature, given, signature_of, static_keys
from flake8_jax.model.values import UNKNOWN, Function, Transformed, unwrap
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

_CODES = ("JAX101", "JAX102", "JAX108")


class JittedMethod(NamedTuple):
    cls: Class
    node: cst.FunctionDef
    jit: Transformed
    is_static: bool
    call: Call  # that applies the transform

    @property
    def name(self) -> str:
        return self.node.name.value

    @property
    def frame(self) -> Frame:
        return self.call.frame

    @property
    def is_plain_jit(self) -> bool:
        """Whether `jax.jit` is its one decorator, with no option that refers to positions."""
        is_alone = list(self.node.decorators) == [self.call.node]
        is_known = {name for name, _ in self.jit.options} <= STATIC_OPTIONS | NEUTRAL_OPTIONS
        return is_alone and self.call.name == "jax.jit" and is_known and not self.jit.is_open

    @property
    def is_silenced(self) -> bool:
        """The fix for one method must not change another that its author has left on purpose."""
        site = self.jit.site
        noqa = site.unit.module.noqa
        return any(noqa.silences(site.range.start.line, code) for code in _CODES)

    @property
    def is_marked_static(self) -> bool:
        """By the author, rather than by a library that handles a module's self in its own way."""
        row = self.jit.transform
        return self.is_static and row.traces is not Traces.ARRAYS and row.label != "nn.jit"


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
        return JittedMethod(cls, node, jit, cls.is_fully_known and not cls.is_pytree, call)
    keys = static_keys(jit, given(*[UNKNOWN] * len(names)))
    if keys is None or (names[0] != "self" and cls.own(node.name.value) is not jit):
        return None
    is_static = 0 in keys or (names[0] in keys and signature_of(jit) is None)
    return JittedMethod(cls, node, jit, is_static, call)


class JittedMethods:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._methods: dict[Class, list[JittedMethod]] = {}

    def of(self, cls: Class) -> list[JittedMethod]:
        """Those that the class itself defines, in order."""
        if cls not in self._methods:
            frames = [each.evaluate() for each in cls.definitions if each.may_be_wrapped]
            calls = [call for frame in frames for call in frame.calls.values()]
            self._methods[cls] = [method for call in calls if (method := jitted_method(call))]
        return self._methods[cls]

    def subclasses(self, cls: Class) -> list[Class]:
        """Those that the checked file derives directly from it."""
        return self._children.get(cls.node, [])

    def family(self, cls: Class) -> list[Class]:
        """The class and all that the checked file derives from it."""
        found, seen = [cls], {cls}
        for each in found:
            fresh = [child for child in self.subclasses(each) if child not in seen]
            seen.update(fresh)
            found += fresh
        return found

    @cached_property
    def _children(self) -> dict[cst.CSTNode, list[Class]]:
        found: dict[cst.CSTNode, list[Class]] = defaultdict(list)
        for cls in self._facts.program.classes:
            for base in cls.bases:
                if type(base) is Class and base.node is not cls.node:
                    found[base.node].append(cls)
        return found
