"""Replaces a removed name or keyword with its successor.

It is safe only when the successor is the same function in every release that the project allows and
that had the old name, and the arguments keep their order.
"""

import re
from collections.abc import Sequence

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.removals import Fit, version_of
from flake8_jax.model.frames import Context, Frame
from flake8_jax.project.pins.targets import TargetRelease
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.setup.imported_names import bound_by
from flake8_jax.queries.setup.removed_uses import RemovedUse, RemovedUses
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

# Without a lower pin, a project is taken to support every release that has `jax.Array` on.
_ASSUMED_FLOOR = (0, 4, 1)
_SHORT_TREE_NAMES = (0, 4, 25)
_TREE_FUNCTION = re.compile(r"jax\.tree_util\.tree_(map|leaves|(un)?flatten|structure|transpose)")
_SUCCESSOR = re.compile(r"(-?)([\w.]+)(?:\((.*)\))?")  # a sign, a name, an added argument
_WIDER = "which values match it in `isinstance` or `singledispatch`, since `jax.Array` is wider"
_INDEXERS = ("jax.ops.index", "jax.numpy.index_exp", "jax.numpy.s_", "numpy.index_exp", "numpy.s_")


def advice(use: RemovedUse, target: TargetRelease) -> str:
    row = use.row
    if row.fit is Fit.POSITION:
        return "a positional argument"
    if row.fit is Fit.AT:
        return f"`x.at[i].{row.successor}(v)`"
    if row.fit in (Fit.ADVICE, Fit.IMPORT):
        return row.successor
    if row.name == "jax.config.config":
        return "`from jax import config`"
    name = _successor(use, target)
    if row.needs and version_of(row.needs) > target.release:
        return f"`{name}`, with JAX {row.needs} or later"
    return f"`{name}`"


def is_type_test(use: RemovedUse) -> bool:
    """Whether a class of keys is given to `isinstance`, where its successor would not serve."""
    calls = (each for each in use.site.ancestors() if type(each) is cst.Call)
    is_tested = any(syntax.dotted(each.func) in ("isinstance", "issubclass") for each in calls)
    return use.row.fit is Fit.ANNOTATION and is_tested


def fix(facts: Facts, use: RemovedUse) -> Fix:
    row, target = use.row, facts[RemovedUses].target
    editor = Editor(facts, Frame(use.site.unit, Context()))
    if row.fit in (Fit.ADVICE, Fit.IMPORT):
        raise NoFixError("nothing takes its place as it is")
    if row.fit is Fit.POSITION:
        return _by_position(editor, use)
    if row.fit is Fit.AT:
        return _with_at(editor, use)
    if row.needs and version_of(row.needs) > target.release:
        raise NoFixError(f"its successor needs JAX {row.needs}")
    if is_type_test(use):
        raise NoFixError("every array is a `jax.Array`, so a test for that cannot tell keys")
    may_change = _WIDER if row.fit in (Fit.TYPE, Fit.ANNOTATION) else row.differs
    if not may_change and row.needs and version_of(row.needs) > (target.floor or _ASSUMED_FLOOR):
        may_change = (
            f"what it does before JAX {row.needs}, where the successor is missing or differs"
        )
    successor = _successor(use, target)
    if isinstance(use.site.node, cst.ImportAlias | cst.ImportFrom):
        _in_import(editor, use, successor + use.name.removeprefix(row.name))
    else:
        _in_expression(editor, use, successor)
    return editor.fix(f"Use `{successor}`", may_change=may_change)


def _successor(use: RemovedUse, target: TargetRelease) -> str:
    is_imported = type(use.site.node) is cst.ImportAlias  # `map` would hide the builtin
    short = _TREE_FUNCTION.fullmatch(use.row.successor)
    if short and target.floor >= _SHORT_TREE_NAMES and not is_imported:
        return f"jax.tree.{short[1]}"
    return use.row.successor


def _in_expression(editor: Editor, use: RemovedUse, successor: str) -> None:
    site = use.site
    sign, name, argument = _SUCCESSOR.findall(successor)[0]
    text = sign + _spelled(editor, site, name)
    is_tight = isinstance(site.parent, cst.Attribute | cst.Subscript) or (
        type(getattr(site.parent, "operator", None)) is cst.Power
    )
    editor.replace(site.range, f"({text})" if sign and is_tight else text)
    if use.row.module:
        _import_module(editor, site, use.row.module)
    if argument:
        call = site.parent
        if type(call) is not cst.Call or call.func is not site.node or not call.args:
            raise NoFixError(f"it must be called with `{argument}`, and is not called here")
        editor.insert(editor.range(call.args[-1].value).end, f", {argument}")


def _spelled(editor: Editor, site: Site, wanted: str) -> str:
    """From the variable that the code starts from already, if that leads there."""
    root = (syntax.dotted(site.node) or "").partition(".")[0]
    meaning = editor.facts[RemovedUses].names.meaning(root, site)
    if wanted.startswith(f"{meaning}."):
        return root + wanted.removeprefix(meaning)
    return naming.spelling(editor, wanted, site.node)


def _import_module(editor: Editor, site: Site, module: str) -> None:
    """`import jax` does not load it. The new import goes after that one."""
    names = editor.facts[RemovedUses].names
    bindings = names.bindings("jax", site) if names.meaning("jax", site) == "jax" else []
    aliases = [each for each in bindings if type(each.node) is cst.ImportAlias]
    if len(aliases) < len(bindings) or not aliases:
        raise NoFixError(f"there is no sure place to import `{module}`")
    if any(each.text == module and each.range < site.range for each in aliases):
        return
    editor.frame = Frame(aliases[0].unit, Context())
    line = editor.line_holding(aliases[0].node)
    if line is None:
        raise NoFixError(f"there is no sure place to import `{module}`")
    editor.insert_after(line, f"import {module}")
    editor.frame = Frame(site.unit, Context())


def _in_import(editor: Editor, use: RemovedUse, successor: str) -> None:
    """The import goes on binding the same variable, so its uses need no change."""
    alias, statement = use.site.node, use.site.parent
    if not re.fullmatch(r"[\w.]+", successor):
        raise NoFixError("its uses would have to change too")
    if type(alias) is not cst.ImportAlias or statement is None:
        editor.replace(alias, f"from {successor} import *")
        return
    if type(statement) is cst.Import:
        renaming = f" as {bound_by(alias)}" if alias.asname else ""
        editor.replace(use.site.range, successor + renaming)
        return
    module, _, name = successor.rpartition(".")
    if name != bound_by(alias) or alias.asname:
        name = f"{name} as {bound_by(alias)}"
    whole, part = editor.range(statement), use.site.range
    head, tail = (
        editor.text(Range(whole.start, part.start)),
        editor.text(Range(part.end, whole.end)),
    )
    # The whole statement is replaced, so that two fixes never empty it between them.
    if head.split()[1] == module:
        editor.replace(whole, head + name + tail)
    elif _moves_whole(editor, use, getattr(statement, "names", ())):
        editor.replace(whole, re.sub(r"jax[\w.]*", module, head, count=1) + name + tail)
    elif editor.line_holding(statement):
        added = f"from {module} import {name}\n{editor.indent(statement)}"
        editor.replace(whole, added + _without_name(head, tail))
    else:
        raise NoFixError("the import shares its line with other code")


def _moves_whole(editor: Editor, use: RemovedUse, aliases: Sequence[cst.ImportAlias]) -> bool:
    """Whether a `from` import has this name alone, or its module moved and took them all along."""
    module, removed = use.name.rpartition(".")[0], editor.facts[RemovedUses]
    uses = (
        removed.of_import(editor.site(alias), f"{module}.{syntax.dotted(alias.name)}")
        for alias in aliases
        if alias is not use.site.node
    )
    return all(each and each.row == use.row and each.name != use.row.name for each in uses)


def _without_name(head: str, tail: str) -> str:
    """A `from` import, given its text on both sides of a name that goes."""
    if re.search(r"\n[ \t]*$", head) and (rest := re.match(r"[ \t]*,?[ \t]*\n", tail)):
        return head.rstrip(" \t") + tail[rest.end() :]
    if comma := re.match(r"\s*,[ \t]*", tail):
        return (
            head.rstrip(" ") + tail[comma.end() :]
            if tail[comma.end() :][:1] == "\n"
            else head + tail[comma.end() :]
        )
    return head + tail if "#" in head else re.sub(r",[\s\\]*$", "", head) + tail


def _by_position(editor: Editor, use: RemovedUse) -> Fix:
    call, order = use.site.parent, use.row.successor.split()
    if type(call) is not cst.Call or any(each.star for each in call.args):
        raise NoFixError("its other arguments cannot be counted")
    if editor.facts[RemovedUses].names.name_of(editor.site(call.func)) != use.name:
        raise NoFixError("a partial cannot give a later argument by position")
    given = sum(each.keyword is None for each in call.args)
    named = {each.keyword.value: each for each in call.args if each.keyword}
    slots = [named.get(name.rstrip("?")) for name in order[given:]]
    moved = [each for each in slots if each]
    slots = slots[: slots.index(moved[-1]) + 1] if moved else []
    gaps = [name for name, each in zip(order[given:], slots, strict=False) if not each]
    others = [each for each in named.values() if each not in moved]
    if use.site.node not in moved or (gaps and others) or not all(n[-1] == "?" for n in gaps):
        raise NoFixError("its other arguments leave no place for it")
    # Each argument is written into the place of another, which keeps the layout and the comments.
    texts, pending = [], ""
    for each in slots:
        if each:
            texts.append(pending + editor.argument(each.value))
        pending = "" if each else pending + "None, "
    texts += [editor.text(each) for each in others]
    for place, text in zip(named.values(), texts, strict=True):
        editor.replace(editor.site(place).range, text)
    is_reordered = [*moved, *others] != list(named.values())
    may_change = "the order in which the arguments run" if is_reordered else ""
    return editor.fix("Pass the arguments by position", may_change=may_change)


def _with_at(editor: Editor, use: RemovedUse) -> Fix:
    call = use.site.parent
    if type(call) is not cst.Call or call.func is not use.site.node or len(call.args) < 3:
        raise NoFixError("it is not called here with an array, an index and a value")
    if any(each.star or each.keyword for each in call.args[:3]):
        raise NoFixError("its arguments are not given by position")
    array, index, value = (each.value for each in call.args[:3])
    key = editor.argument(index)
    names = editor.facts[RemovedUses].names
    if type(index) is cst.Subscript and names.name_of(editor.site(index.value)) in _INDEXERS:
        after = editor.text(Range(editor.range(index.value).end, editor.site(index).range.end))
        key = after.strip()[1:-1]
    start = Range(editor.site(call).range.start, editor.range(value).start)
    editor.replace(start, f"{editor.operand(array)}.at[{key}].{use.row.successor}(")
    may_change = "whether it runs, if the array is not a JAX array"
    return editor.fix(f"Use `.at[...].{use.row.successor}(...)`", may_change=may_change)
