"""Whether a project puts a removed name back, as in `jax.tree_map = jax.tree.map`."""

import re

import libcst as cst

from flake8_jax.library.names import last_part
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.setup.imported_names import ImportedNames, string_of
from flake8_jax.queries.setup.surroundings import modules_around
from flake8_jax.source import syntax
from flake8_jax.source.outline import Outline
from flake8_jax.source.piece import Site, piece_of


class Patches:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._answers: dict[str, bool] = {}

    def restore(self, name: str) -> bool:
        if name not in self._answers:
            store = rf"""{re.escape(last_part(name))}(?:\s*=[^=]|["']\s*[],])"""
            modules = [self._facts.module, *modules_around(self._facts, store)]
            self._answers[name] = any(_stores(each, name) for each in modules)
        return self._answers[name]


def _stores(module: Outline, name: str) -> bool:
    names, word = ImportedNames(module), last_part(name)
    units = [unit for unit in module.all_units() if word in unit.words]
    sites = (Site(node, unit) for unit in units for node in piece_of(unit).parents)
    return any(_stored_by(site, names) == name for site in sites)


def _stored_by(site: Site, names: ImportedNames) -> str:
    node = site.node
    if type(node) is cst.AssignTarget and type(node.target) is cst.Attribute:
        return names.name_of(Site(node.target, site.unit))
    if type(node) is cst.AssignTarget and type(node.target) is cst.Subscript:
        is_module = names.name_of(Site(node.target.value, site.unit)) == "sys.modules"
        return string_of(syntax.sole_index(node.target)) if is_module else ""
    if type(node) is cst.Call and len(node.args) > 1:
        callee, (first, second, *_) = syntax.dotted(node.func) or "", node.args
        if last_part(callee) == "setattr":
            return f"{names.name_of(Site(first.value, site.unit))}.{string_of(second.value)}"
        return string_of(first.value) if callee.endswith("modules.setdefault") else ""
    return ""
