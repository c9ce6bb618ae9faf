"""Whether a spec, such as `argnums` or `in_axes`, fits the function and the call."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.dataflow.building import argument_node
from flake8_jax.library.contracts import Form, Keywords, Spec
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import signature_of, spec_items
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    Const,
    Container,
    External,
    Function,
    Transformed,
    Value,
    unwrap,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.tracing.donation import Donation, later_reads
from flake8_jax.queries.transforms import applications, evidence
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.source.syntax import is_stub


class Misfit(NamedTuple):
    spec: Spec
    needed: int  # how many positional arguments the spec speaks of
    found: int  # how many the call passes, or the function takes
    keyword: str = ""  # one that the transform refuses or ignores


def value_of(transformed: Transformed, spec: Spec) -> Value:
    """What is given for a spec, or else its default."""
    if option := dict(transformed.options).get(spec.option):
        return option.value
    return UNKNOWN if transformed.is_open else Const(spec.default)


def positions(transformed: Transformed, spec: Spec) -> list[int]:
    """Those that a spec of positions surely lists, counted from the front."""
    items = spec_items(Argument(value_of(transformed, spec))) or ()
    return [each for each in items if type(each) is int and each >= 0]


def _needed(facts: Facts, transformed: Transformed, spec: Spec) -> int | None:
    if spec.form is Form.POSITIONS:
        return max(positions(transformed, spec), default=-1) + 1
    entries = value_of(transformed, spec)
    if type(entries) is not Container or not entries.items or spec.keywords is Keywords.BOUND:
        return None
    if entries.kind == "list" and (made := applications.maker(facts, transformed)):
        node = argument_node(made, transformed.option(spec.option))
        return None if evidence.may_be_edited(facts, node, made) else len(entries.items)
    return len(entries.items) if entries.kind == "tuple" else None


def with_function(facts: Facts, transformed: Transformed) -> Iterator[Misfit]:
    """The specs that speak of more arguments than the function takes, so that no call fits."""
    function = unwrap(transformed)
    # A decorator may pass other arguments than `wraps` shows, and a stub is there to be replaced.
    is_plain = type(function) is Function and not (function.wraps or is_stub(function.node))
    signature = signature_of(transformed.function) if is_plain else None
    if signature is None or signature.star:
        return
    for spec in applications.contract_of(transformed).specs:
        needed = _needed(facts, transformed, spec) or 0
        if needed > len(signature.positional) and spec.keywords is not Keywords.IGNORED:
            yield Misfit(spec, needed, len(signature.positional))


def with_call(facts: Facts, application: Application) -> Iterator[Misfit]:
    """The specs that fit the function, but not this call of it."""
    transformed = application.transformed
    for spec in application.contract.specs:
        misfit = _of_keywords(application, spec) or _of_count(facts, application, spec)
        if misfit is None or any(with_function(facts, transformed)):
            continue
        if spec.keywords is Keywords.IGNORED or applications.is_sure(facts, application):
            yield misfit


def _of_keywords(application: Application, spec: Spec) -> Misfit | None:
    keywords = application.arguments.keywords
    written = [name for name, argument in keywords.items() if argument.site]
    count, value = len(application.arguments.positional), value_of(application.transformed, spec)
    if not written or value == NONE:
        return None
    if spec.keywords is Keywords.REFUSED and isinstance(value, Container | External):
        return Misfit(spec, count + len(keywords), count, written[0])
    if spec.keywords is Keywords.IGNORED:
        listed = positions(application.transformed, spec)
        for name in (application.name_of(each) for each in listed):
            if name in written and not _is_read_later(application.call, keywords[name]):
                return Misfit(spec, max(listed) + 1, count, name)
    return None


def _is_read_later(call: Call, argument: Argument) -> bool:
    """Whether the caller still needs an argument, so that it could not be donated."""
    node = argument_node(call, argument)
    return node is None or bool(later_reads(Donation(node, call)))


def _of_count(facts: Facts, application: Application, spec: Spec) -> Misfit | None:
    needed = _needed(facts, application.transformed, spec)
    if not needed or not application.is_counted or spec.keywords is Keywords.IGNORED:
        return None
    count = len(application.arguments.positional)
    if spec.form is Form.POSITIONS:
        return Misfit(spec, needed, count) if needed > count else None
    static = application.static
    if static is None or (static and spec.counts_static):
        return None  # releases of pmap differ in whether a static argument needs an entry
    count -= len(static.intersection(range(count)))
    return Misfit(spec, needed, count) if needed != count else None
