"""All that the meaning of a library call may ask of the interpreter."""

from collections.abc import Mapping
from typing import Protocol

import libcst as cst

from flake8_jax.model.classes import Object
from flake8_jax.model.frames import Call, Context, Frame, Role
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import Birth, Instance, Transformed, Value
from flake8_jax.source.outline import Outline


class Evaluator(Protocol):
    module: Outline  # the checked one
    transformed: list[tuple[Transformed, Frame]]  # each use of a transform
    traces: dict[cst.CSTNode, list[Frame]]  # the frames that each of those has begun
    donates: bool
    options: dict[str, Value]  # the defaults of command-line options
    overloads: dict[Value, list[tuple[Value | None, Value]]]  # of singledispatch, with their types
    derivative_rules: dict[cst.CSTNode, list[Value]]  # of each custom_jvp or custom_vjp function

    @property
    def is_joining(self) -> bool:
        """Whether an imported function is running on code that the checked file brought to it."""

    def call(
        self,
        call: Call,
        callee: Value,
        arguments: Arguments,
        context: Context,
        role: Role | None = None,
    ) -> Value:
        """With a `role`, on behalf of a library function, which stays the one that `call` names."""

    def imagined_call(self, frame: Frame, node: cst.CSTNode) -> Call:
        """A call that is not in the code, standing for callers that cannot be seen."""

    def attribute(self, owner: Value, name: str, birth: Birth | None = None) -> Value:
        """A property comes back as a method, for the caller to call."""

    def attributes_of(self, made: Object) -> Mapping[str, Value]: ...

    def copy_of(self, original: Instance, changes: Mapping[str, Value], depth: int) -> Object: ...

    def annotated(self, annotation: cst.BaseExpression, frame: Frame) -> Value:
        """The class that an annotation names."""
