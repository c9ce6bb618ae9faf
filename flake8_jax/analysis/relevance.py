"""Which units could lead to a finding, judged by their words alone. The rest are not parsed."""

from collections import defaultdict

from flake8_jax.analysis.imports import origin
from flake8_jax.library.index import TRIGGER_WORDS
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Import, Kind, Outline, Unit


def relevant_units(module: Outline, settings: Settings) -> set[Unit]:
    units = [unit for unit in module.all_units() if unit.kind is not Kind.IMPORT]
    imports = [each for unit in module.all_units() for each in unit.imports]
    if not settings.shortcuts or any(each.name == "*" for each in imports):
        return set(units)
    mentions: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        for word in unit.words:
            mentions[word].append(unit)
    owners = {member: unit for unit in module.units for member in unit.members}
    live = {*TRIGGER_WORDS, *[name.rpartition(".")[2] for name in settings.jit_wrappers]}
    live.update([each.name for each in imports if _may_matter(module, each, live)])
    queue = [unit for word in live for unit in mentions.pop(word, ())]
    queue += [unit for unit in units if unit.updates_item]
    found: set[Unit] = set()
    while queue:
        unit = queue.pop()
        if unit in found:
            continue
        found.add(unit)
        queue += [owners[unit]] if unit in owners else []
        if unit.kind is Kind.CLASS:
            # Any method may call one that a base class has jitted.
            queue += unit.members
        for word in (*unit.binds, *unit.stored_attributes):
            queue += mentions.pop(word, ())
    script = [unit for unit in module.units if unit.kind is Kind.STATEMENT]
    if not found.isdisjoint(script):
        # A script is one flow: any statement may wait, or rebind a key.
        found.update(script)
    return found


def _may_matter(module: Outline, imported: Import, live: set[str]) -> bool:
    if not isinstance(origin(module.path, imported), str):
        return True
    return not live.isdisjoint([*imported.module.split("."), imported.attribute])
