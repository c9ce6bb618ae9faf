"""The options that change what is found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    unroll_limit: int = 32
    jit_wrappers: tuple[str, ...] = ()
    # Off only in tests and benchmarks, which show that skipping code changes no finding.
    shortcuts: bool = True
