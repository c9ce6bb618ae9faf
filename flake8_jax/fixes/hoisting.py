"""The fixes for JAX104 and JAX106: make a function once instead of every time.

It goes before a loop, to the top level of the module, or into a cached property, whichever
first is allowed by `preconditions/invariance.py` and ends the repetition.
"""

import builtins
import enum
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.preconditions import closed_functions, copying, invariance
from flake8_jax.fixes.preconditions.invariance import Invariance
from flake8_jax.model.frames import Call, Loop, stores_to
from flake8_jax.model.values import (
    Birth,
    Const,
    Function,
    Member,
    Partial,
    Transformed,
    Value,
    transforms_of,
    unwrap,
)
from flake8_jax.queries import frequency
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Outline
from flake8_jax.source.piece import piece_of

_MOVABLE = (Const, Function, Partial, Transformed)
_SLIGHT = (cst.Name, cst.BaseNumber)
_GAP = "\0"  # among lines, where blank ones belong
_FROZEN = "results, since one function is kept and is traced only once"


class _Scope(enum.Enum):
    LOOP = enum.auto()
    MODULE = enum.auto()
    INSTANCE = enum.auto()


class _Place(NamedTuple):
    """The line before which the moved code goes."""

    scope: _Scope
    line: int
    indent: str


class _Binding(NamedTuple):
    """`name = <made>` or `def name`."""

    name: str
    line: cst.BaseStatement
    made: cst.CSTNode


def argument(facts: Facts, static: JitArgument, fresh: hashing.Part) -> Fix:
    value, use = fresh.value, static.call
    if fresh.birth is None or getattr(value, "birth", None) != fresh.birth:
        raise NoFixError("it is made as a part of another object")
    editor = Editor(facts, fresh.birth.frame)
    role = static.name if static.name.isidentifier() and value is static.value else "function"
    callee = _name_of(use.callee) or "static"
    _hoist(editor, fresh.birth, use, [role, f"{callee}_{role}"])
    is_safe = closed_functions.is_safe_to_make_once(facts, static)
    return editor.fix("Make it once", may_change="" if is_safe else _FROZEN)


def jit(facts: Facts, wrapped: Transformed, use: Call) -> Fix:
    assert wrapped.birth
    editor = Editor(facts, wrapped.birth.frame)
    done = "pmapped" if "pmap" in wrapped.transform.label else "jitted"
    inner = [each.transform.label.rpartition(".")[2] for each in transforms_of(wrapped)[1:]]
    name = _name_of(wrapped) or _called_by(unwrap(wrapped)) or "function"
    _hoist(editor, wrapped.birth, use, ["_".join([done, *inner, name])])
    return editor.fix(f"Apply {wrapped.transform.label} once", may_change=_FROZEN)


def bodies(facts: Facts, use: Call) -> Fix:
    """Control flow finds its compiled code again if it is given the same functions."""
    if use.control_flow is None or use.control_flow[0].always_recompiles:
        raise NoFixError("it compiles again even for the same function")
    row, functions = use.control_flow
    editor = Editor(facts, use.frame)
    roles = dict(zip(functions, itertools.cycle(row.functions), strict=False))
    for part in filter(None, map(hashing.as_cache_key, roles)):
        if part.birth is None or part.birth.frame is not use.frame:
            raise NoFixError("its function is made by a caller")
        written = part.birth.node
        if type(written) is cst.Lambda and isinstance(written.body, _SLIGHT):
            raise NoFixError(f"`{editor.site(written).brief}` is too slight for a name of its own")
        role = f"{row.label}_body" if len(row.functions) == 1 else roles[part.value]
        _hoist(editor, part.birth, use, [role])
    return editor.fix("Make its function once", may_change=_FROZEN)


def _name_of(function: Value | None) -> str:
    """The name of the function under any transforms; empty for a lambda."""
    inner = unwrap(function) if function else None
    name = inner.name if isinstance(inner, Function | Member) else ""
    return "" if name == "lambda" else name.strip("_")  # a class would mangle two underscores


def _called_by(function: Value) -> str:
    """The `pmean` of `lambda x: lax.pmean(x, "i")`; empty for any other function."""
    body = function.node.body if type(function) is Function else None
    called = syntax.dotted(body.func) if type(body) is cst.Call else None
    return (called or "").rpartition(".")[2].strip("_")


def _names_for(editor: Editor, wanted: list[str], place: _Place) -> list[str]:
    """Outside its function, a new name is private and says where it is used."""
    owner = _name_of(editor.frame.function)
    if place.scope is _Scope.LOOP:
        return wanted[::-1] if not owner else wanted
    if wanted[0].startswith(("jitted_", "pmapped_")) or not owner:
        return [f"_{wanted[-1]}"]
    return [f"_{owner}_{wanted[0].lstrip('_')}"]


def _hoist(editor: Editor, birth: Birth, use: Call, wanted: list[str]) -> None:
    made = birth.node
    if type(made) is cst.Decorator:
        made = editor.site(made).parent or made
    binding = _binding(editor, made)
    if binding is None and not isinstance(made, cst.Lambda | cst.Call | cst.Attribute):
        raise NoFixError("its definition cannot move as a whole")
    helpers = _helpers(editor, made, birth)
    moved = {each.made: each.name for each in helpers} | {made: binding.name if binding else ""}
    place = _place(editor, Invariance(editor.facts, editor.frame, moved, use), birth)
    names = _names_for(editor, wanted, place)
    lines = [line for each in helpers for line in _cut(editor, each, place)]
    if place.scope is _Scope.INSTANCE:
        _require_unshared(editor, helpers, moved)
        copying.require_uncopied(editor.facts, next(iter(editor.frame.parameters.values())))
        editor.admit("whether the object can be pickled or copied")
        lines = _cached(editor, made, binding, names[0], lines)
    elif binding and (type(made) is cst.FunctionDef or _keeps_its_name(editor, binding, place)):
        lines += _cut(editor, binding, place)
    else:
        lines += _extract(editor, made, names)
    _put(editor, lines, place)


def _helpers(editor: Editor, made: cst.CSTNode, birth: Birth) -> list[_Binding]:
    """The functions and constants that it uses from earlier in its own block, in order."""
    line, found = editor.line_holding(made), dict[str, _Binding]()
    if line is None or (birth.loop and not isinstance(birth.loop.node, cst.For | cst.While)):
        return []
    queue = [made]
    for node in queue:
        for name in sorted(syntax.free_names(node) - found.keys()):
            for store in stores_to(name, editor.frame.steps)[:1]:
                statement = store.site.parent
                source = statement if type(statement) is cst.FunctionDef else store.whole
                is_movable = store.frame is editor.frame and isinstance(store.value, _MOVABLE)
                if not is_movable or not isinstance(source, cst.CSTNode) or source is made:
                    continue
                binding = _binding(editor, source)
                if binding and _precedes(editor, binding.line, line):
                    found[name] = binding
                    queue.append(source)
    return sorted(found.values(), key=lambda each: editor.range(each.line))


def _precedes(editor: Editor, first: cst.CSTNode, second: cst.CSTNode) -> bool:
    is_beside = editor.site(first).parent is editor.site(second).parent
    return is_beside and editor.range(first) < editor.range(second)


def _require_unshared(
    editor: Editor, helpers: list[_Binding], moved: Iterable[cst.CSTNode]
) -> None:
    assert editor.frame.function
    inside = {name for each in moved for name in syntax.variables(each)}
    for helper in helpers:
        if not inside.issuperset(scopes.reads(editor.frame.function.node.body, helper.name)):
            raise NoFixError(f"the rest of the method uses `{helper.name}` too")


def _place(editor: Editor, moved: Invariance, birth: Birth) -> _Place:
    """The farthest place that is needed and allowed."""
    frame, place = editor.frame, None
    try:
        for loop in _loops_around(editor, birth):
            moved.before(loop)
            place = _before(editor, _Scope.LOOP, loop.node)
    except NoFixError:
        if place is None:
            raise
        return place
    is_called_again = any(map(frequency.repeats, frame.real_callers))
    if place and not is_called_again:
        return place
    if frame.function is None:
        raise NoFixError("there is no place before it")
    try:
        moved.at_module_level()
    except NoFixError:
        if place:
            return place
        if not frame.function.closure.owner:
            raise
        moved.on_instance()
        return _before(editor, _Scope.INSTANCE, frame.function.node)
    return _Place(_Scope.MODULE, editor.above_comments(invariance.top_unit(frame).first), "")


def _loops_around(editor: Editor, birth: Birth) -> Iterator[Loop]:
    """Innermost first. The clauses of one comprehension have one place before them."""
    ancestors = editor.site(birth.node).ancestors()
    for loop in birth.loop.chain() if birth.loop else ():
        if loop.node not in ancestors or (loop.outer and loop.outer.node is loop.node):
            raise NoFixError("it is made in a comprehension with several loops")
        line = editor.line_holding(loop.node)
        if line is None or editor.frame.owner:
            raise NoFixError("the loop does not have its lines to itself")
        if line is not loop.node and not _starts_with(editor, line, loop):
            raise NoFixError("the comprehension is only a part of its statement")
        yield loop


def _starts_with(editor: Editor, line: cst.BaseStatement, comprehension: Loop) -> bool:
    """Whether nothing in a statement decides if, or how often, a comprehension in it runs."""
    ancestors = editor.site(comprehension.node).ancestors()
    deciding = (cst.IfExp, cst.BooleanOperation, cst.Lambda, cst.BaseComp, cst.NamedExpr)
    is_decided = any(isinstance(each, deciding) for each in ancestors[: ancestors.index(line)])
    return type(line) is cst.SimpleStatementLine and not is_decided


def _before(editor: Editor, scope: _Scope, node: cst.CSTNode) -> _Place:
    line = editor.line_holding(node) or node
    first = editor.above_comments(editor.range(line).start.line)
    return _Place(scope, first, editor.indent(line))


def _binding(editor: Editor, made: cst.CSTNode) -> _Binding | None:
    """The statement that names what is made, if it can move as a whole."""
    statement, line = editor.site(made).parent, editor.line_holding(made)
    if type(made) is cst.FunctionDef:
        name = made.name.value
    elif type(statement) is cst.Assign and len(statement.targets) == 1:
        name = syntax.dotted(statement.targets[0].target) or ""
    else:
        return None
    if line is None or not name.isidentifier() or not _is_only_binding(editor, name):
        return None
    block = editor.site(line).parent
    is_followed = type(block) is cst.IndentedBlock and block.body[-1] is not line
    # Taking away indentation would change a string that spans lines.
    strings = [part for part in syntax.walk(line) if isinstance(part, cst.BaseString)]
    values = [each for each in strings if type(editor.site(each).parent) is not cst.Expr]
    has_long_string = any("\n" in editor.text(each) for each in values)
    return _Binding(name, line, made) if is_followed and not has_long_string else None


def _is_only_binding(editor: Editor, name: str) -> bool:
    frame, module = editor.frame, editor.module
    if len(stores_to(name, frame.steps)) > 1:
        return False
    if frame.function is None:
        count = sum(unit.binds.count(name) for unit in module.binders.get(name, ()))
        return count == 1 and name not in module.global_names
    is_local = name not in frame.parameters and name not in frame.outer_names
    return is_local and len(scopes.binders(frame.function.node.body, name)) == 1


def _keeps_its_name(editor: Editor, binding: _Binding, place: _Place) -> bool:
    """A local variable can become a global only if it meets no other use of its name."""
    if place.scope is not _Scope.MODULE:
        return True
    name = binding.name
    frame, module = editor.frame, editor.module
    is_nested = any(each.function for each in frame.enclosing() if each is not frame)
    if is_nested or name in module.binders or name in vars(builtins) or name.startswith("__"):
        return False
    return editor.facts[_claims_by_module](editor.module).get(name, 0) == 1


def _claims_by_module(facts: Facts) -> Callable[[Outline], dict[str, int]]:
    return cache(_claims)


def _claims(module: Outline) -> dict[str, int]:
    """For each name, how many units read it as a global, or have a variable that may become one."""
    found: Counter[str] = Counter()
    for unit in module.all_units():
        statements = piece_of(unit).statements
        nodes = [node for each in statements for node in syntax.walk(each)]
        names = [syntax.assigned_names(n.body) for n in nodes if type(n) is cst.FunctionDef]
        found.update(set().union(*names, *map(syntax.free_names, statements)))
    return found


def _cut(editor: Editor, binding: _Binding, place: _Place | None = None) -> list[str]:
    """Take a statement out with its comments, and return its lines. A `def` is set apart."""
    if place and not _keeps_its_name(editor, binding, place):
        raise NoFixError(f"the name `{binding.name}` is taken at the top level")
    start, end = editor.range(binding.line)
    first, last, indent = editor.above_comments(start.line), end.line, editor.indent(binding.line)
    lines = [editor.module.line(each).removeprefix(indent) for each in range(first, last + 1)]
    is_definition = type(binding.line) is cst.FunctionDef
    editor.delete_lines(first, last + (is_definition and not editor.module.line(last + 1).strip()))
    return [_GAP, *lines, _GAP] if is_definition else lines


def _extract(editor: Editor, made: cst.CSTNode, wanted: list[str]) -> list[str]:
    assert isinstance(made, cst.BaseExpression)
    name = naming.fresh(editor, *wanted, everywhere=wanted[0].startswith("_"))
    editor.replace(made, name)
    if type(made) is not cst.Lambda or "\n" in editor.text(made):
        return [f"{name} = {editor.standalone(made)}"]
    written = editor.text(Range(editor.site(made).range.start, editor.range(made.body).start))
    header = f"def {name}({written.removeprefix('lambda').rpartition(':')[0].strip()}):"
    return [_GAP, header, f"{editor.indent_step(made)}return {editor.text(made.body)}", _GAP]


def _cached(
    editor: Editor, made: cst.CSTNode, binding: _Binding | None, wanted: str, body: list[str]
) -> list[str]:
    """A property that makes it after `body`, and that the method now reads."""
    assert editor.frame.function
    method, this = editor.frame.function.node, next(iter(editor.frame.parameters))
    name, step = naming.fresh(editor, wanted, everywhere=True), editor.indent_step(method)
    if isinstance(made, cst.BaseExpression):
        body = [*body, f"return {editor.standalone(made)}"]
        editor.replace(made, f"{this}.{name}")
    else:
        assert binding
        body = [*body, *_cut(editor, binding), f"return {binding.name}"]
        for each in scopes.reads(method.body, binding.name):
            if made not in editor.site(each).ancestors():
                editor.replace(each, f"{this}.{name}")
    decorator = naming.spelling(editor, "functools.cached_property", method)
    inner = [each and step + each for each in _spaced(body, 1, has_gap_above=False)]
    return [_GAP, f"@{decorator}", f"def {name}({this}):", *inner, _GAP]


def _put(editor: Editor, lines: list[str], place: _Place) -> None:
    if place.scope is _Scope.MODULE:
        lines = [_GAP, *lines, _GAP]
    width, has_gap_above = 1 if place.indent else 2, editor.needs_gap_above(place.line)
    editor.insert_lines(
        place.line, place.indent, *_spaced(lines, width, has_gap_above=has_gap_above)
    )


def _spaced(lines: list[str], width: int, *, has_gap_above: bool) -> list[str]:
    found: list[str] = []
    for is_gap, run in itertools.groupby(lines, lambda line: line == _GAP):
        found += [""] * width * (bool(found) or has_gap_above) if is_gap else run
    return found
