"""What an annotation says about a value that is otherwise unknown."""

from __future__ import annotations

from dataclasses import replace

import libcst as cst

from flake8_jax.evaluation.names import Names
from flake8_jax.evaluation.runner import Runner
from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame
from flake8_jax.model.lattice import join, join_all
from flake8_jax.model.values import (
    MAYBE_TRACED,
    UNKNOWN,
    Array,
    Container,
    Either,
    External,
    Instance,
    Level,
    Library,
    Scalar,
    Tree,
    Value,
    is_jax,
    options_of,
)
from flake8_jax.semantics import dtypes, tracers
from flake8_jax.source import syntax

_DECLARED: dict[str, Value] = {
    **dict.fromkeys(arrays.ARRAY_TYPES, Array(library=Library.DECLARED)),
    **dict.fromkeys(arrays.KEY_TYPES, Array(library=Library.DECLARED, dtype=dtypes.KEY)),
    **{f"builtins.{kind.__name__}": Scalar(kind) for kind in (bool, int, float, str)},
    "numpy.ndarray": Array(library=Library.NUMPY),
}
_LISTS = words("builtins.list typing.List typing.Sequence collections.abc.Sequence")


class Annotations:
    def __init__(self, runner: Runner, names: Names) -> None:
        self._names = names
        self._runner = runner
        self._known: dict[cst.CSTNode, Value] = {}

    def refine(self, value: Value, annotation: cst.BaseExpression, frame: Frame) -> Value:
        """Sharpen an unknown value, or a pytree of unknown shape; `frame` resolves the names."""
        if annotation not in self._known:
            self._known[annotation] = self._declared(annotation, frame)
        declared = self._known[annotation]
        if declared is UNKNOWN:
            return value
        if UNKNOWN in options_of(declared) and value is not UNKNOWN:
            return value
        if type(value) is Tree:
            return tracers.traced(declared, value.level, active=value.active)
        if value is MAYBE_TRACED:
            if declared == _DECLARED["numpy.ndarray"]:
                return UNKNOWN
            if type(declared) is Instance and self._holds_arrays(declared.cls):
                return replace(declared, level=Level.ABSTRACT, filtered=True)
            is_static = type(declared) is Scalar and declared.kind is not float
            is_loose = not is_static and not (
                is_jax(declared) or type(declared) in (Instance, Either)
            )
            return value if is_loose else tracers.traced(declared, Level.ABSTRACT, only_arrays=True)
        # Code annotated `float` or `np.ndarray` is often given JAX arrays.
        is_loose = declared in (Scalar(float), _DECLARED["numpy.ndarray"])
        return value if is_loose else declared

    def _holds_arrays(self, cls: Class) -> bool:
        """Whether a record whose base cannot be read declares an array, and so is a pytree."""
        if cls.is_fully_known or not cls.has_fields:
            return False
        frames = [each.evaluate() for each in cls.definitions]
        fields = [(node.annotation.annotation, each) for each in frames for node in each.annotated]
        return any(is_jax(self._declared(*field)) for field in fields)

    def _declared(self, annotation: cst.BaseExpression, frame: Frame) -> Value:
        if type(annotation) is cst.Subscript:
            return self._subscripted(annotation, frame)
        if type(annotation) is cst.BinaryOperation:
            return self._union([annotation.left, annotation.right], frame)
        named = self.named(annotation, frame)
        if type(named) is Class:
            return Instance(named.generic)
        return _DECLARED.get(named.name, UNKNOWN) if type(named) is External else UNKNOWN

    def _union(self, parts: list[cst.BaseExpression], frame: Frame) -> Value:
        """One of the project's classes. Whatever else it may be, None included, is unknown."""
        union = join_all([self._declared(part, frame) for part in parts])
        return union if isinstance(union, Instance | Either) else UNKNOWN

    def _subscripted(self, annotation: cst.Subscript, frame: Frame) -> Value:
        """jaxtyping's `Float[Array, "n"]`, a list of the project's objects, or a generic class."""
        outer, first = self.named(annotation.value, frame), annotation.slice[0].slice
        if type(outer) is Class:
            return Instance(outer.generic)
        if type(outer) is not External or type(first) is not cst.Index:
            return UNKNOWN
        if outer.name in ("typing.Union", "typing.Optional"):
            parts = [each.slice.value for each in annotation.slice if type(each.slice) is cst.Index]
            union = self._union(parts, frame)
            return join(union, UNKNOWN) if outer.name == "typing.Optional" else union
        inner = self._declared(first.value, frame)
        if outer.name in _LISTS and type(inner) is Instance:
            return Container("list", element=inner)
        if not outer.name.startswith("jaxtyping.") or "PyTree" in outer.name:
            return UNKNOWN
        if outer.name == "jaxtyping.Bool" and type(inner) is Array:
            axes = annotation.slice[-1].slice
            text = axes.value if type(axes) is cst.Index else None
            # Booleans with no named axis may be a single one, which is no mask.
            if type(text) is cst.SimpleString and text.raw_value.strip()[:1].isalnum():
                return replace(inner, dtype=dtypes.BOOLEAN)
        return inner

    def named(self, node: cst.BaseExpression, frame: Frame) -> Value:
        written = node.raw_value if type(node) is cst.SimpleString else syntax.dotted(node)
        first, *rest = (written or "").split(".")
        value = self._names.visible(frame, first) if first else UNKNOWN
        for name in rest:
            value = self._runner.attribute(value, name)
        return value
