"""A row for each rule. Codes and names are public and permanent."""

from typing import NamedTuple

from flake8_jax.finding import Severity

_ERROR, _WARNING, _NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE


class Row(NamedTuple):
    name: str
    level: Severity  # unless a finding has reason for another
    is_strict: bool = False  # the whole rule needs --jax-strict


ROWS = {
    "JAX001": Row("not-analysed", _WARNING),
    "JAX002": Row("internal-error", _WARNING),
    "JAX003": Row("unused-noqa", _NOTE),
    "JAX101": Row("static-self", _NOTE),
    "JAX102": Row("stale-self", _WARNING),
    "JAX103": Row("unhashable-static", _ERROR),
    "JAX104": Row("fresh-static", _WARNING),
    "JAX105": Row("varying-static", _WARNING),
    "JAX106": Row("rebuilt-jit", _WARNING),
    "JAX107": Row("bad-static-spec", _ERROR),
    "JAX108": Row("jit-on-method", _ERROR),
    "JAX109": Row("stale-capture", _WARNING),
    "JAX110": Row("array-in-static-field", _ERROR),
    "JAX111": Row("varying-shape", _NOTE, is_strict=True),
    "JAX112": Row("weak-typed-state", _NOTE, is_strict=True),
    "JAX113": Row("init-on-unflatten", _WARNING),
    "JAX201": Row("split-in-loop", _WARNING),
    "JAX202": Row("unrolled-loop", _WARNING),
    "JAX301": Row("unsynced-timing", _WARNING),
    "JAX302": Row("timed-compile", _WARNING),
    "JAX401": Row("key-reuse", _WARNING),
    "JAX402": Row("spent-key-kept", _WARNING),
    "JAX403": Row("constant-key", _WARNING),
    "JAX404": Row("shared-key", _WARNING),
    "JAX501": Row("traced-branch", _ERROR),
    "JAX502": Row("concretized-tracer", _ERROR),
    "JAX503": Row("array-mutation", _ERROR),
    "JAX504": Row("discarded-update", _ERROR),
    "JAX505": Row("trace-time-effect", _WARNING),
    "JAX506": Row("leaked-tracer", _WARNING),
    "JAX507": Row("use-after-donate", _ERROR),
    "JAX508": Row("discarded-result", _WARNING),
    "JAX509": Row("lost-update", _WARNING),
    "JAX510": Row("jnp-on-static", _NOTE, is_strict=True),
    "JAX601": Row("where-nan-gradient", _WARNING),
    "JAX602": Row("singular-gradient", _WARNING),
    "JAX603": Row("unstable-log", _WARNING),
    "JAX604": Row("probabilities-as-logits", _WARNING),
    "JAX701": Row("carry-mismatch", _ERROR),
    "JAX702": Row("bad-transform-spec", _ERROR),
    "JAX703": Row("non-array-argument", _ERROR),
    "JAX901": Row("removed-api", _ERROR),
    "JAX902": Row("late-config", _WARNING),
}
# Where an importer shows the second at the same place, the first says nothing more.
GIVES_WAY_TO = {"JAX101": "JAX102"}
# An importer that registers the class as a pytree shows this to be false.
NEEDS_NO_PYTREE = "JAX108"
# An importer that jits the function shows this to be false, unless it rests on another caller.
NEEDS_NO_JIT = "JAX106"
NAMES = {code: row.name for code, row in ROWS.items()}
# A code's first digit gives the folder of `rules/` that holds it. JAX0 is about the linter itself.
FAMILIES = {
    "1": "jit",
    "2": "loops",
    "3": "timing",
    "4": "keys",
    "5": "tracing",
    "6": "numerics",
    "7": "transforms",
    "9": "setup",
}
