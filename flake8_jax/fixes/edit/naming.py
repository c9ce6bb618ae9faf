"""The names that a fix may write: the file's own for JAX, and new ones that clash with none."""

import itertools
import re
from functools import lru_cache

import libcst as cst

from flake8_jax.finding import NoFixError, Position
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import is_jax
from flake8_jax.model.values import UNKNOWN, External, Value
from flake8_jax.queries import liveness
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Unit

_USUAL_NAMES = {"jax.numpy": "jnp"}
_bound_in = lru_cache(maxsize=32)(syntax.bound_in)  # asked once for each imported name


def fresh(editor: Editor, *wanted: str, everywhere: bool = False) -> str:
    """The first of these names that the code does not use yet, or else a numbered one."""
    is_local = editor.frame.function is not None and not everywhere
    # Comments count too: two fixes that pick one name are told apart by its being new to the text.
    text = editor.frame.unit.text if is_local else editor.module.text
    used = editor.coined.union(re.findall(r"\w+", text))
    numbered = (f"{wanted[0]}_{number}" for number in itertools.count(2))
    name = next(each for each in itertools.chain(wanted, numbered) if each not in used)
    editor.coined.add(name)
    return name


def discard(editor: Editor) -> str:
    """A name for a value that is not needed. Some programs do read `_`."""
    return fresh(editor, "_unused") if liveness.is_ever_read(editor.frame, "_") else "_"


def is_builtin(editor: Editor, name: str, at: cst.CSTNode) -> bool:
    return _meaning(editor, name, at) == External(f"builtins.{name}")


def spelling(editor: Editor, wanted: str, at: cst.CSTNode) -> str:
    """How the code at `at` can name a JAX function. Adds an import if it has none."""
    if found := existing_spelling(editor, wanted, at):
        return found
    module = next((each for each in _USUAL_NAMES if wanted.startswith(f"{each}.")), "jax")
    name = _USUAL_NAMES.get(module, module)
    if _is_taken(editor, name, at):
        name = fresh(editor, f"_{name}", everywhere=True)
        editor.coined.discard(name)  # a second use in this fix shares the import
    _import(editor, f"import {module}" + (f" as {name}" if name != module else ""), at)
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


def _is_taken(editor: Editor, name: str, at: cst.CSTNode) -> bool:
    return (
        name in editor.module.binders
        or name in editor.module.global_names
        or name in editor.module.imports
        or _scope_of(editor, name, at) is not None
        or _meaning(editor, name, at) is not UNKNOWN
    )


def _scope_of(editor: Editor, name: str, at: cst.CSTNode) -> cst.CSTNode | None:
    return next((n for n in editor.site(at).ancestors() if name in _bound_in(n)), None)


def _meaning(editor: Editor, name: str, at: cst.CSTNode) -> Value:
    module = editor.module
    if scope := _scope_of(editor, name, at):
        is_certain = _only_imports(scope, name)
    else:
        is_certain = name not in module.global_names and all(
            any(each.name == name for each in unit.imports) for unit in module.binders.get(name, ())
        )
    if not is_certain or re.search(rf"\bdel {name}\b", module.text):
        return UNKNOWN
    return editor.facts.program.names.visible(editor.frame, name)


def _only_imports(scope: cst.CSTNode, name: str) -> bool:
    """Whether a function binds the name by import, and in no other way."""
    if type(scope) is not cst.FunctionDef or name in syntax.names_in(scope.params):
        return False
    binders = liveness.binders(scope.body, name)
    return all(isinstance(each, cst.Import | cst.ImportFrom) for each in binders)


def _is_imported_by_then(editor: Editor, name: str, at: cst.CSTNode) -> bool:
    if liveness.is_bound_before(editor.site(at), name):
        return True
    if _scope_of(editor, name, at):
        return False
    # Code that runs JAX is past `try: import jax`, but may not be past `if ...: import jax`.
    earlier = [u for u in editor.module.binders.get(name, ()) if u.last < editor.frame.unit.first]
    return any(unit.kind is Kind.IMPORT or unit.text.startswith("try") for unit in earlier)


def _import(editor: Editor, statement: str, at: cst.CSTNode) -> None:
    module = editor.module
    earlier = [
        u for u in module.units if u.kind is Kind.IMPORT and u.last < editor.frame.unit.first
    ]
    of_jax = [u for u in earlier if any(i.module.partition(".")[0] == "jax" for i in u.imports)]
    is_optional = any(map(_needs_jax, module.all_units())) and not any(map(_needs_jax, earlier))
    if of_jax:
        editor.insert(Position(of_jax[0].first, 0), f"{statement}\n")
    elif earlier and not is_optional:
        last = earlier[-1].last
        editor.insert(Position(last, len(module.line(last))), f"\n{statement}")
    elif line := editor.line_holding(at):
        # The file does without JAX at the top, and that must stay so.
        editor.insert_before(line, statement)
    else:
        raise NoFixError("there is no sure place for the import that it needs")


def _needs_jax(unit: Unit) -> bool:
    return any(is_jax(each.module) for each in unit.imports)
