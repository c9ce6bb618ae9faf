"""Which units could lead to a finding, judged by their words alone. The rest are not parsed.

A wrong "yes" only costs time, so every doubt is settled that way.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from flake8_jax.library.index import EVERYDAY_WORDS, KEY_WORDS, REGISTERING_WORDS, TRIGGER_WORDS
from flake8_jax.library.names import ALIASES, last_part
from flake8_jax.project import locating, modules
from flake8_jax.project.imports import origin
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.statements import Import

_MAX_SEARCH = 300  # units, for one question about an import
_MAX_REEXPORTS = 8
_REMEMBERED_MODULES = 256

_verdicts: dict[frozenset[str], dict[Unit, bool]] = defaultdict(dict)


def forget() -> None:
    _verdicts.clear()
    for lookup in (_imported_triggers, _project_imports, _defined_at, _bases):
        lookup.cache_clear()


def _triggers_for(module: Outline, settings: Settings) -> frozenset[str]:
    wrappers = frozenset(map(last_part, settings.jit_wrappers))
    # Key reuse is not reported in tests.
    return TRIGGER_WORDS | wrappers | (frozenset() if module.is_test else KEY_WORDS)


def relevant_units(module: Outline, settings: Settings) -> set[Unit]:
    units = [unit for unit in module.all_units() if unit.kind is not Kind.IMPORT]
    if not settings.shortcuts or "*" in module.imports:
        return set(units)
    triggers = _triggers_for(module, settings)
    mentions: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        for word in unit.words & module.defined_words:
            mentions[word].append(unit)
    queue = [unit for unit in units if unit.updates_item or _is_seed(unit, triggers)]
    if queue:
        code = [unit for unit in units if unit.kind is not Kind.CLASS]
        queue += [unit for unit in code if not REGISTERING_WORDS.isdisjoint(unit.words)]
    found: set[Unit] = set()
    while queue:
        unit = queue.pop()
        if unit not in found:
            found.add(unit)
            queue += [unit.owner] if unit.owner else []
            for word in (*unit.binds, *unit.stored_attributes):
                queue += mentions.pop(word, ())
    script = [unit for unit in module.units if unit.kind is Kind.STATEMENT]
    if not found.isdisjoint(script):
        # A script is one flow: any statement may wait, or rebind a key.
        found.update(script)
    return found


def _is_seed(unit: Unit, triggers: frozenset[str]) -> bool:
    if _mentions_trigger(unit, triggers):
        return True
    named = _imported_by(unit)
    if unit.module.is_test:
        named = [each for each in named if not each or not is_opaque_to_tests(each)]
    return any(each is None or _leads_to(each, triggers) for each in named)


def is_opaque_to_tests(unit: Unit) -> bool:
    """A test runs the functions that it imports, so only their transforms and clocks matter."""
    is_plain = unit.kind is Kind.FUNCTION and not unit.decorated and not unit.owner
    return is_plain and not _mentions_trigger(unit, TRIGGER_WORDS)


def _mentions_trigger(unit: Unit, triggers: frozenset[str]) -> bool:
    words, module = unit.words, unit.module
    if not triggers.isdisjoint(words):
        return True
    if not words.isdisjoint(_imported_triggers(module, triggers)):
        return True
    if EVERYDAY_WORDS.isdisjoint(words):
        return False
    chains = [chain.split(".") for chain in unit.chains if "." in chain]
    doubtful = [parts for parts in chains if not EVERYDAY_WORDS.isdisjoint(parts)]
    pairs = [pair for parts in doubtful for pair in itertools.pairwise(parts)]
    for owner, word in [pair for pair in pairs if pair[1] in EVERYDAY_WORDS]:
        imports = module.imports.get(owner, ())
        spellings = [owner, *[i.attribute or last_part(i.module) for i in imports]]
        spellings += [ALIASES.get(f"{i.module}.{i.attribute}", "") for i in imports]
        # An owner that is a variable, or that stands on another line, could be any module.
        is_variable = not owner or any(
            each.kind is Kind.STATEMENT for each in module.binders.get(owner, ())
        )
        if is_variable or any(f"{each}.{word}" in triggers for each in spellings):
            return True
    return False


@lru_cache(maxsize=_REMEMBERED_MODULES)
def _imported_triggers(module: Outline, triggers: frozenset[str]) -> set[str]:
    """The module's own names for them, as after `from jax import jit as compiled`."""
    found = set()
    for imported in itertools.chain.from_iterable(module.imports.values()):
        parts = [*imported.module.split("."), *filter(None, [imported.attribute])]
        if not triggers.isdisjoint([*parts, ".".join(parts[-2:])]):
            found.add(imported.name)
    return found


def _leads_to(start: Unit, triggers: frozenset[str]) -> bool:
    """Whether a unit mentions a trigger, itself or through the code that it names."""
    verdicts = _verdicts[triggers]
    if start in verdicts:
        return verdicts[start]
    came_from: dict[Unit, Unit | None] = {start: None}
    queue = [start]
    for unit in queue:
        if verdicts.get(unit) is False:
            continue
        is_found = verdicts.get(unit) or _mentions_trigger(unit, triggers)
        named = [] if is_found else [*unit.members, *_named_nearby(unit), *_imported_by(unit)]
        if is_found or None in named or len(queue) > _MAX_SEARCH:
            step: Unit | None = unit
            while step:
                verdicts[step], step = True, came_from[step]
            return True
        for other in named:
            if other and other not in came_from:
                came_from[other] = unit
                queue.append(other)
    verdicts.update(dict.fromkeys(queue, False))
    return False


def _named_nearby(unit: Unit) -> Iterator[Unit]:
    for word in unit.words & unit.module.defined_words:
        yield from unit.module.definers[word]


def _imported_by(unit: Unit) -> list[Unit | None]:
    """The units of other modules that a unit names; None stands for some that cannot be listed."""
    module = unit.module
    found: list[Unit | None] = [None] if "*" in module.imports else []
    if names := unit.words & _project_imports(module).keys():
        for chain in sorted(each for each in unit.chains if each.partition(".")[0] in names):
            found += _defined_at(module, chain)
    if unit.owner and ("self" in unit.words or "super" in unit.words):
        found += _inherited(unit.owner, unit.words, _MAX_REEXPORTS)
    return found


@lru_cache(maxsize=_REMEMBERED_MODULES)
def _project_imports(module: Outline) -> dict[str, list[Import]]:
    return {
        name: ours
        for name, imports in module.imports.items()
        if (ours := [each for each in imports if isinstance(origin(module.path, each), Path)])
    }


@lru_cache(maxsize=16 * _REMEMBERED_MODULES)
def _defined_at(module: Outline, chain: str) -> list[Unit | None]:
    name, *attributes = chain.split(".")
    imports = _project_imports(module)[name]
    return [u for each in imports for u in _targets(module, each, (*attributes,), _MAX_REEXPORTS)]


def _inherited(cls: Unit, words: frozenset[str], hops: int) -> Iterator[Unit | None]:
    """What a method with these words may use of its class's bases."""
    for base in _bases(cls):
        if base is None or base.kind is not Kind.CLASS or not hops:
            yield base if hops else None
            continue
        for member in base.members:
            if not (words.isdisjoint(member.binds) and words.isdisjoint(member.stored_attributes)):
                yield member
        yield from _inherited(base, words, hops - 1)


@lru_cache(maxsize=_REMEMBERED_MODULES)
def _bases(cls: Unit) -> list[Unit | None]:
    """With whatever else the class's header names."""
    return [base for base in (*_named_nearby(cls), *_imported_by(cls)) if base is not cls]


def _targets(
    module: Outline, imported: Import, attributes: tuple[str, ...], hops: int
) -> Iterator[Unit | None]:
    """Where `<imported name>.<attributes>` is defined."""
    source = origin(module.path, imported)
    if not isinstance(source, Path) or f"{imported.module}.{imported.attribute}" in ALIASES:
        return
    names = (imported.attribute, *attributes) if imported.attribute else attributes
    while names and (inner := locating.submodule(source, names[0])):
        outline = modules.outline_of(source) if source != module.path else None
        if outline and names[0] in outline.binders:
            yield from _bound(outline, names, hops)
        source, names = inner, names[1:]
    outline = modules.outline_of(source)
    if not names or (outline and "*" in outline.imports):
        yield None  # the module itself is passed around, or may get the name from anywhere
    elif outline:
        yield from _bound(outline, names, hops)


def _bound(module: Outline, names: tuple[str, ...], hops: int) -> Iterator[Unit | None]:
    for unit in module.binders.get(names[0], ()):
        if unit.kind is not Kind.IMPORT or not hops:
            yield unit if hops else None
            continue
        for imported in (each for each in unit.imports if each.name == names[0]):
            if isinstance(origin(module.path, imported), str):
                yield None  # a library's name, perhaps under another
            yield from _targets(module, imported, names[1:], hops - 1)
