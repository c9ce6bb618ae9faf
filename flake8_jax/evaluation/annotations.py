"""What an annotation says about a value that is otherwise unknown."""

from __future__ import annotations

import libcst as cst

from flake8_jax.evaluation.names import Names
from flake8_jax.evaluation.runner import Runner
from flake8_jax.library import arrays
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import UNKNOWN, Array, External, Instance, Library, Scalar, Tree, Value
from flake8_jax.semantics import dtypes, tracers
from flake8_jax.source import syntax

_DECLARED: dict[str, Value] = {
    **dict.fromkeys(arrays.ARRAY_TYPES, Array(library=Library.DECLARED)),
    **dict.fromkeys(arrays.KEY_TYPES, Array(library=Library.DECLARED, dtype=dtypes.KEY)),
    **{f"builtins.{kind.__name__}": Scalar(kind) for kind in (bool, int, float, str)},
    "numpy.ndarray": Array(library=Library.NUMPY),
}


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
        if type(value) is Tree:
            return tracers.traced(declared, value.level, active=value.active)
        # Code annotated `float` or `np.ndarray` is often given JAX arrays.
        is_loose = declared in (Scalar(float), _DECLARED["numpy.ndarray"])
        return value if is_loose else declared

    def _declared(self, annotation: cst.BaseExpression, frame: Frame) -> Value:
        if type(annotation) is cst.Subscript:
            # jaxtyping writes `Float[Array, "n"]`.
            first = annotation.slice[0].slice
            outer = self.named(annotation.value, frame)
            name = outer.name if type(outer) is External else ""
            is_array = name.startswith("jaxtyping.") and "PyTree" not in name
            return (
                self._declared(first.value, frame)
                if is_array and type(first) is cst.Index
                else UNKNOWN
            )
        named = self.named(annotation, frame)
        if type(named) is Class:
            return Instance(named.generic)
        return _DECLARED.get(named.name, UNKNOWN) if type(named) is External else UNKNOWN

    def named(self, node: cst.BaseExpression, frame: Frame) -> Value:
        first, *rest = (syntax.dotted(node) or "").split(".")
        value = self._names.visible(frame, first) if first else UNKNOWN
        for name in rest:
            value = self._runner.attribute(value, name)
        return value
