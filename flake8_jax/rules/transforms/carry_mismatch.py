"""JAX701: a loop's carry, or a branch's result, changes its structure or its kind of dtype."""

import libcst as cst

from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import carries, structure
from flake8_jax.queries.transforms.carries import Mismatch
from flake8_jax.rules.base import Calls, Rule


class CarryMismatch(Rule):
    code = "JAX701"
    no_fix = "the code does not show which of the two is meant"
    calls = Calls.TRANSFORMING
    raises = True

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        for found in carries.mismatches(self.facts, call):
            assert call.control_flow is not None
            message, related = _words(call.control_flow[0].label, found)
            site = found.returned.site
            # A function of another module may be right for its other users.
            if site.unit.module in (call.frame.unit.module, self.facts.module):
                self.report(site, message, related=[*related, Stop(call.site, "it is traced here")])
            else:
                self.report(node, message, related=[Stop(site, "it returns here"), *related])


def _words(label: str, found: Mismatch) -> tuple[str, list[Stop]]:
    if found.other is None or found.difference is None:
        returned = structure.described(found.returned.value)
        return (
            f"scan's body must return a pair, but this returns {returned}, so it raises. Return "
            "`(carry, output)` or `(carry, None)`"
        ), []
    (keys, first, second, _), other = found.difference, found.other.site
    path = "".join(f"[{key!r}]" for key in keys)
    if label in ("cond", "switch"):
        return (
            f"this branch returns {second}{f' at `{path}`' * bool(path)} where the first returns "
            f"{first}, so {label} raises. Make every branch return the same types"
        ), [Stop(other, "the first branch returns here")]
    return (
        f"{f'`carry{path}`' if path else 'the carry'} starts as {first} but comes back as "
        f"{second}, so {label} raises. Make the first value and the returned one alike"
    ), [Stop(other, "the carry starts here")]
