"""The analysis of one file, as queries, rules and fixes see it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from flake8_jax.evaluation import entries
from flake8_jax.evaluation.program import Program
from flake8_jax.model.frames import Call
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import scopes
from flake8_jax.source.outline import Outline, Unit

_Answer = TypeVar("_Answer")


class Facts:
    """Evaluates the given units. `facts[Query]` is `Query(facts)`, made once for the file."""

    def __init__(
        self, module: Outline, units: set[Unit], settings: Settings, project: Project
    ) -> None:
        self.module = module
        self.settings = settings
        self.project = project
        self.program = Program(module, settings, project)
        self.failures = entries.evaluate(self.program, units)
        self.frames = list(self.program.frames)
        self._answers: dict[object, Any] = {}
        self.helpers: list[object] = []  # parts of queries that are released with them

    @cached_property
    def calls(self) -> list[Call]:
        """Those of every frame."""
        return [call for frame in self.frames for call in frame.calls.values()]

    def __getitem__(self, query: Callable[["Facts"], _Answer]) -> _Answer:
        if query not in self._answers:
            self._answers[query] = query(self)
        answer: _Answer = self._answers[query]
        return answer

    def release(self) -> None:
        """Break the queries' reference cycles, which would hold every frame until a collection."""
        for query in (*self._answers.values(), *self.helpers):
            if hasattr(query, "__dict__"):
                vars(query).clear()
        self._answers.clear()
        self.helpers.clear()
        self.program.release()
        scopes.forget()
