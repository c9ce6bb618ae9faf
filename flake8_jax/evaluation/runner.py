"""How the parts of the interpreter see the program that builds them."""

from collections.abc import Callable
from typing import ParamSpec, Protocol, TypeVar

from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Context, Frame
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import Argument, Function, Instance, Value
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import syntax
from flake8_jax.source.outline import Outline, Unit

Given = ParamSpec("Given")
Made = TypeVar("Made")


class Runner(Evaluator, Protocol):
    settings: Settings
    project: Project
    library_calls: set[str]  # the name of each function called

    def define(self, function: Function) -> Value: ...

    def define_class(self, cls: Class) -> None: ...

    def afresh(
        self, work: Callable[Given, Made], *args: Given.args, **kwargs: Given.kwargs
    ) -> Made:
        """Work whose result is shared must not depend on how deep its first user was."""

    def running_unit(self, module: Outline) -> Frame | None: ...

    def run_unit(self, unit: Unit, owner: Class | None = None, position: int = 0) -> Frame:
        """Module code, or a member of a top-level class. It runs once, when first needed."""

    def run_member(self, statement: syntax.Statement, owner: Class, position: int) -> Frame:
        """A member of a nested class."""

    def run_generic(self, function: Function, receiver: Instance | None = None) -> Frame | None:
        """Run a function knowing nothing of its caller."""

    def enter(
        self, function: Function, arguments: Arguments, context: Context
    ) -> tuple[Frame, dict[str, Argument]] | LostSight:
        """The frame for a call, made now or remembered, or why the call is not followed."""
