"""JAX701: a loop's carry, or a branch's result, changes its structure or its kind of dtype."""

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Frame, Return, Role
from flake8_jax.model.values import NONE, UNKNOWN, Container, Function, Value, unwrap
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import structure
from flake8_jax.queries.transforms.structure import Comparison, Difference
from flake8_jax.rules.base import Calls, Rule

_KEEP_STRUCTURE = (Traces.NON_STATIC, Traces.MAPPED)


class CarryMismatch(Rule):
    code = "JAX701"
    no_fix = "the code does not show which of the two is meant"
    calls = Calls.TRANSFORMING
    raises = True
    follows_imports = True

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not call.control_flow or call.arguments.is_open or call.name.startswith("flax.linen"):
            return
        if any(each.transformed.transform.traces not in _KEEP_STRUCTURE for each in call.crossings):
            return
        row, functions = call.control_flow
        if row.label in ("cond", "switch"):
            self._check_branches(call, row.label, functions)
        elif row.label != "map":
            name = "init" if row.label == "scan" else "init_val"
            first = call.arguments.get(row.parameters.index(name), name)
            returns = _returns(call, functions[-1], Role.LOOP_BODY)
            if row.label == "scan" and returns and not any(map(_may_be_pair, returns)):
                found = structure.described(_value(returns[0]))
                cause = f"scan's body must return a pair, but this is {found}, so it raises"
                self._report(
                    call, returns[0], f"{cause}. Return `(carry, output)` or `(carry, None)`"
                )
            elif first and first.site and returns:
                self._check_carry(call, row.label, first.value, first.site.node, returns)

    def _check_carry(
        self, call: Call, label: str, first: Value, node: cst.CSTNode, returns: list[Return]
    ) -> None:
        carries = [_carry(_value(each)) if label == "scan" else _value(each) for each in returns]
        pairs = [(first, carry, each) for carry, each in zip(carries, returns, strict=True)]
        if node in self.frame.values and (found := self._differ(pairs, (self.frame, node), True)):
            subject = f"`carry{found.path}`" if found.path else "the carry"
            self._report(
                call,
                returns[0],
                f"{subject} starts as {found.first} but comes back as {found.second}, so {label} "
                "raises. Make the first value and the returned one alike",
                Stop(self.site(node), "the carry starts here"),
            )

    def _check_branches(self, call: Call, label: str, functions: list[Value]) -> None:
        branches = [found for each in functions if (found := _returns(call, each, Role.BRANCH))]
        for returns in branches[1:]:
            first = branches[0][0]
            pairs = [
                (_value(other), _value(each), each) for other in branches[0] for each in returns
            ]
            if found := self._differ(pairs, (first.frame, first.node), False):
                where = f" at `{found.path}`" if found.path else ""
                self._report(
                    call,
                    returns[0],
                    f"this branch returns {found.second}{where} where the first returns "
                    f"{found.first}, so {label} raises. Make every branch return the same types",
                    Stop(first.site, "the first branch returns here"),
                )

    def _differ(
        self,
        pairs: list[tuple[Value, Value, Return]],
        other: tuple[Frame, cst.CSTNode],
        is_carry: bool,
    ) -> Difference | None:
        """Returns that differ by a flag may each go with another start, so all must differ."""
        if not all(Comparison(is_carry, True).difference(a, b) for a, b, _ in pairs):
            return None
        places = [other, *[(step.frame, step.node) for *_, step in pairs]]
        comparison = Comparison(is_carry, all(_is_settled(self.facts, *each) for each in places))
        found = [comparison.difference(a, b) for a, b, _ in pairs]
        return found[0] if all(found) else None

    def _report(self, call: Call, step: Return, message: str, *related: Stop) -> None:
        """A body in another module may be right for its other users, so the call is reported."""
        if (
            step.frame.unit.module is call.frame.unit.module
            or step.frame.unit.module is self.facts.module
        ):
            self.report(
                step.site, message, related=[*related, Stop(call.site, "it is traced here")]
            )
        else:
            self.report(call.site, message, related=[Stop(step.site, "it returns here"), *related])


def _returns(call: Call, function: Value, role: Role) -> list[Return]:
    inner = unwrap(function)
    frames = {
        target.frame
        for target in call.targets
        if target.role is role and type(inner) is Function and target.frame.function == inner
    }
    return structure.returns_of(frames.pop()) if len(frames) == 1 else []


def _value(step: Return) -> Value:
    return step.frame.value(step.node)


def _may_be_pair(step: Return) -> bool:
    """Any pytree with two children will do."""
    value = _value(step)
    if type(value) is Container:
        return (
            (value.kind != "tuple" and type(step.node) is not cst.List)
            or value.items is None
            or len(value.items) == 2
        )
    return value != NONE and not structure.is_leaf(value)


def _carry(pair: Value) -> Value:
    is_pair = type(pair) is Container and pair.kind in ("tuple", "list")
    items = pair.items or () if type(pair) is Container and is_pair else ()
    return items[0] if len(items) == 2 else UNKNOWN


def _is_settled(facts: Facts, frame: Frame, node: cst.CSTNode) -> bool:
    return structure.is_settled(origins.term_of(facts, frame, node))
