"""What a profile holds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Line(NamedTuple):
    filename: str
    row: int


@dataclass
class Entry:
    kind: str  # recompile, unrolled-loop or eager-loop
    line: Line
    count: int  # of compiles, passes or samples
    seconds: float
    cause: str
    remedy: str
    # The rules that can find this cause in the source. The first one's page explains it.
    rules: tuple[str, ...]
    # Other lines that it involves, where the linter's finding may lie.
    related: set[Line] = field(default_factory=set)
    finding: dict[str, Any] | None = None  # as `check` gives it in JSON


class Profile(NamedTuple):
    entries: list[Entry]  # dearest first
    compiles: int
    compile_seconds: float  # with tracing and lowering
    seconds: float
    warnings: list[str]
