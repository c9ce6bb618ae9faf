"""The names that a fix may write: the file's own for JAX, and new ones that clash with none."""

import itertools
import re
import sys
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache

import libcst as cst

from flake8_jax.finding import NoFixError, Position
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import is_jax
from flake8_jax.model.values import UNKNOWN, External, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.timeit_bodies import timeit_body

_USUAL_NAMES = {
    "jax.numpy": "jnp",
    "numpy": "np",
    "flax.nnx": "nnx",
    "haiku": "hk",
    "equinox": "eqx",
}
_DELETION = re.compile(r"\bdel\b(.*)")


class _Imports:
    """A module's top-level imports, without those that are local to a `%%timeit` cell."""

    def __init__(self, module: Outline) -> None:
        self.units = [
            unit
            for unit in module.units
            if unit.kind is Kind.IMPORT and not timeit_body(module, unit.first)
        ]
        self.of_jax = next((unit for unit in self.units if "jax" in _packages(unit)), None)
        plain = (unit for unit in self.units if unit.text.startswith("import jax"))
        self.after_jax = max(plain, key=lambda unit: unit.last, default=None)
        self.of_family = next((unit for unit in self.units if _needs_jax(unit)), None)
        self.has_jax = any(map(_needs_jax, module.all_units()))
        deletions = " ".join(_DELETION.findall(module.text))
        self.deleted = set(re.findall(r"(?<![\w.])\w+(?![\w.\[])", deletions))
        self.rebound = module.global_names | {
            name
            for name, binders in module.binders.items()
            if not all(any(each.name == name for each in unit.imports) for unit in binders)
        }


@lru_cache(maxsize=8)
def _words(holder: Unit | Outline) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", holder.text))


def _imports_by_module(facts: Facts) -> Callable[[Outline], _Imports]:
    return cache(_Imports)


def _imports_of(editor: Editor) -> _Imports:
    return editor.facts[_imports_by_module](editor.module)


def fresh(editor: Editor, *wanted: str, everywhere: bool = False) -> str:
    """The first of these names that the code does not use yet, or else a numbered one."""
    unit = editor.frame.unit if editor.frame.function and not everywhere else None
    # Comments and strings count too, so that the word can be renamed wherever a fix writes it.
    used = _words(unit or editor.module)
    numbered = (f"{wanted[0]}_{number}" for number in itertools.count(2))
    names = itertools.chain(wanted, numbered)
    name = next(each for each in names if each not in used and each not in editor.coined)
    editor.coined[name] = unit.first if unit else 0
    return name


def discard(editor: Editor) -> str:
    """A name for a value that is not needed. Some programs do read `_`."""
    frame = editor.frame
    is_read = scopes.is_ever_read(frame.unit, "_", is_in_function=frame.function is not None)
    return fresh(editor, "_unused") if is_read else "_"


def is_builtin(editor: Editor, name: str, at: cst.CSTNode) -> bool:
    return _meaning(editor, name, at) == External(f"builtins.{name}")


def spelling(editor: Editor, wanted: str, at: cst.CSTNode) -> str:
    """How the code at `at` can name a library's function. Adds an import if it has none."""
    if found := existing_spelling(editor, wanted, at):
        return found
    package = wanted.partition(".")[0]
    module = next((each for each in _USUAL_NAMES if wanted.startswith(f"{each}.")), package)
    name = _USUAL_NAMES.get(module, module)
    if _is_taken(editor, name, module, at):
        name = fresh(editor, f"_{name}", everywhere=True)
        del editor.coined[name]  # every use, in any fix, shares the import
    statement = f"import {module}" + (f" as {name}" if name != module else "")
    if module.endswith(f".{name}"):
        statement = f"from {package} import {name}"
    _import(editor, statement, package, at)
    return name + wanted.removeprefix(module)


def existing_spelling(editor: Editor, wanted: str, at: cst.CSTNode) -> str | None:
    found = []
    for name in sorted(editor.module.imports):
        value = _meaning(editor, name, at)
        if type(value) is not External or not f"{wanted}.".startswith(f"{value.name}."):
            continue
        if _is_imported_by_then(editor, name, at):
            found.append(name + wanted.removeprefix(value.name))
    return min(found, key=len, default=None)


def _is_taken(editor: Editor, name: str, meaning: str, at: cst.CSTNode) -> bool:
    """The same import, further down or in another function, does not take the name."""
    module, imports = editor.module, _imports_of(editor)
    others = {".".join(filter(None, (i.module, i.attribute))) for i in module.imports.get(name, ())}
    return (
        name in imports.rebound
        or name in imports.deleted
        or bool(others - {meaning})
        or any(unit.kind is not Kind.IMPORT for unit in module.binders.get(name, ()))
        or _scope_of(editor, name, at) is not None
        or _is_bound_in_timeit(module, name, editor.frame.unit.first)
        or _meaning(editor, name, at) not in (UNKNOWN, External(meaning))
    )


def _scope_of(editor: Editor, name: str, at: cst.CSTNode) -> cst.CSTNode | None:
    return next((n for n in editor.site(at).ancestors() if scopes.is_local(n, name)), None)


def _meaning(editor: Editor, name: str, at: cst.CSTNode) -> Value:
    imports, scope = _imports_of(editor), _scope_of(editor, name, at)
    is_certain = _only_imports(scope, name) if scope else name not in imports.rebound
    if not is_certain or name in imports.deleted:
        return UNKNOWN
    return editor.facts.program.names.visible(editor.frame, name)


def _only_imports(scope: cst.CSTNode, name: str) -> bool:
    """Whether a function binds the name by import, and in no other way."""
    if type(scope) is not cst.FunctionDef or name in syntax.names_in(scope.params):
        return False
    binders = scopes.binders(scope.body, name)
    return all(isinstance(each, cst.Import | cst.ImportFrom) for each in binders)


def _is_imported_by_then(editor: Editor, name: str, at: cst.CSTNode) -> bool:
    if scopes.is_bound_before(editor.site(at), name):
        return True
    if _scope_of(editor, name, at):
        return False
    # Code that runs JAX is past `try: import jax`, but may not be past `if ...: import jax`.
    module, first = editor.module, editor.frame.unit.first
    if not editor.frame.function and _is_bound_in_timeit(module, name, first):
        return False
    return any(
        (unit.kind is Kind.IMPORT or unit.text.startswith("try"))
        and not timeit_body(module, unit.first)
        for unit in itertools.takewhile(lambda u: u.last < first, module.binders.get(name, ()))
    )


def _is_bound_in_timeit(module: Outline, name: str, line: int) -> bool:
    body = timeit_body(module, line)
    return body is not None and any(unit.first in body for unit in module.binders.get(name, ()))


def _import(editor: Editor, statement: str, package: str, at: cst.CSTNode) -> None:
    module, imports, first = editor.module, _imports_of(editor), editor.frame.unit.first
    count = bisect_left(imports.units, first, key=lambda unit: unit.last)
    is_optional = imports.has_jax and not (imports.of_family and imports.of_family.last < first)
    top = next((unit for unit in imports.units if _packages(unit) != {"__future__"}), None)
    if package in sys.stdlib_module_names and top and top.last < first:
        gap = "" if _packages(top) <= sys.stdlib_module_names else "\n"
        editor.insert(Position(top.first, 0), f"{statement}\n{gap}")
    elif package > "jax" and imports.after_jax and imports.after_jax.last < first:
        _insert_below(editor, imports.after_jax, statement)
    elif imports.of_jax and imports.of_jax.last < first:
        editor.insert(Position(imports.of_jax.first, 0), f"{statement}\n")
    elif count and not is_optional:
        _insert_below(editor, imports.units[count - 1], statement)
    elif (line := editor.line_holding(at)) and not timeit_body(module, first):
        # The file does without JAX at the top, and that must stay so.
        editor.insert_before(line, statement)
    else:
        raise NoFixError("there is no sure place for the import that it needs")


def _insert_below(editor: Editor, unit: Unit, statement: str) -> None:
    editor.insert(Position(unit.last, len(editor.module.line(unit.last))), f"\n{statement}")


def _packages(unit: Unit) -> set[str]:
    return {each.module.partition(".")[0] for each in unit.imports}


def _needs_jax(unit: Unit) -> bool:
    return any(is_jax(each.module) for each in unit.imports)
