"""Every rule, and the one pass that shows them the code."""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import libcst as cst

from flake8_jax.catalog import FAMILIES, ROWS
from flake8_jax.model.frames import Context, Frame
from flake8_jax.queries.facts import Facts
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Unit

CODES = tuple(code for code in ROWS if code[3] in FAMILIES)


@cache
def load(code: str) -> type[Rule]:
    """A rule's file and class are named after it."""
    words = ROWS[code].name.split("-")
    module = importlib.import_module(f"{__package__}.{FAMILIES[code[3]]}.{'_'.join(words)}")
    rule: type[Rule] = getattr(module, "".join(map(str.capitalize, words)))
    return rule


_Visits = list[tuple[Rule, Callable[[Any], object]]]
_Key = tuple[type, bool, bool, str]


def run(facts: Facts) -> tuple[list[Rule], list[tuple[str, Unit, Exception]]]:
    """Returns the rules with their reports, and each failure with its rule's code."""
    kinds = map(load, _codes_to_run(facts.settings))
    rules = [kind(facts) for kind in kinds if _is_wanted(kind, facts) and kind.applies(facts)]
    visits: dict[_Key, _Visits] = {}
    callees = frozenset().union(*[rule.callees for rule in rules])
    failures = []
    for frame in (each for each in facts.frames if each.reached):
        if frame.unit.module is not facts.module and not frame.callers:
            continue  # nothing in this file bears on it
        is_traced = any(each.context.tracing for each in frame.enclosing())
        for node, context in frame.reached:
            call = frame.calls.get(node) if type(node) is cst.Call else None
            callee = call.name if call and call.name in callees else ""
            key = (type(node), is_traced, call is not None and call.is_transforming, callee)
            if key not in visits:
                names = [(rule, _method(type(rule), key)) for rule in rules]
                visits[key] = [(rule, getattr(rule, name)) for rule, name in names if name]
            for rule, visit in visits[key]:
                rule.frame, rule.context = frame, context
                try:
                    visit(node)
                except Exception as error:
                    failures.append((rule.code, frame.unit, error))
    whole = Frame(facts.module.units[0], Context())
    for rule in rules:
        rule.frame, rule.context = whole, whole.context
        try:
            rule.finish()
        except Exception as error:
            failures.append((rule.code, whole.unit, error))
    return rules, failures


def selected_codes(settings: Settings) -> frozenset[str]:
    return frozenset(ROWS) if settings.codes is None else settings.codes


def _codes_to_run(settings: Settings) -> list[str]:
    """A rule that does not run is not even imported."""
    selected = selected_codes(settings)
    codes = [code for code in CODES if code in selected]
    return [code for code in codes if settings.strict or not ROWS[code].is_strict]


def _is_wanted(rule: type[Rule], facts: Facts) -> bool:
    return facts.settings.strict or rule.checks_test_files or not facts.module.is_test


@cache
def _method(rule: type[Rule], key: _Key) -> str:
    """The name of the method by which a rule visits this kind of node. Empty if it does not."""
    kind, is_traced, is_transforming, callee = key
    name, calls = f"visit_{kind.__name__}", Calls.OTHER
    calls |= Calls.TRACED if is_traced else calls
    calls |= Calls.TRANSFORMING if is_transforming else calls
    is_defined = getattr(rule, name) is not getattr(Rule, name)
    is_wanted = rule.calls & calls and (not rule.callees or callee in rule.callees)
    return name if is_defined and (kind is not cst.Call or is_wanted) else ""
