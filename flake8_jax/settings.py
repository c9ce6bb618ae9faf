"""The options that the engine obeys."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    strict: bool = False
    unroll_limit: int = 32
    jit_wrappers: tuple[str, ...] = ()
    # Patterns for the dotted names of functions that only a library's users jit.
    traced: tuple[str, ...] = ()
    jax_version: tuple[int, ...] | None = None
    disable_noqa: bool = False
    exclude: tuple[str, ...] = ()  # flake8's patterns. What they match is no importer
    asks_importers: bool = True  # off for a quick first answer in an editor
    codes: frozenset[str] | None = None  # of the rules to run; None for all
    most_fixes: int | None = None  # in one file; later findings get neither a fix nor a reason
    # On only in the front ends. It never changes a finding.
    use_cache: bool = False
