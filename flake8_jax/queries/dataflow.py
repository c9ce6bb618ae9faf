"""Which facts reach each step of a flow. A set of facts is an integer, with one bit for each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flake8_jax.model.frames import Step


class Transfer(NamedTuple):
    gen: int
    kill: int


class Reaching(NamedTuple):
    """The facts that hold just before each step, by the step's index."""

    in_one_pass: list[int]  # along paths that go round no loop
    ever: list[int]


def solve(steps: list[Step], transfers: Mapping[Step, Transfer]) -> Reaching:
    before, after = [0] * len(steps), [0] * len(steps)

    def sweep() -> bool:
        has_changed = False
        for index, step in enumerate(steps):
            facts = 0
            for earlier in step.before:
                facts = facts | after[earlier.index] if facts else after[earlier.index]
            has_changed = has_changed or facts != before[index]
            before[index] = facts
            transfer = transfers.get(step)
            after[index] = (facts & ~transfer.kill) | transfer.gen if transfer else facts
        return has_changed

    sweep()
    in_one_pass = list(before)
    has_loops = any(step.context.loop for step in transfers)
    while has_loops and sweep():
        pass
    return Reaching(in_one_pass, before)


def members(facts: int) -> Iterator[int]:
    """The number of each fact, lowest first."""
    while facts:
        lowest = facts & -facts
        yield lowest.bit_length() - 1
        facts ^= lowest
