"""What other code can notice of a function that is now made once, and kept."""

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import words
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Instance, Value
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site, piece_of

_COPIERS = words("pickle.dump pickle.dumps joblib.dump copy.copy copy.deepcopy")


def is_only_for(editor: Editor, made: cst.CSTNode, helpers: list[str], use: Call) -> bool:
    """Whether no other code can tell that there is now one function, and that it exists sooner."""
    line, around = editor.line_holding(made), editor.site(made).ancestors()
    if use.node in around:
        if any(type(each) is cst.NamedExpr for each in around[: around.index(use.node)]):
            return False
    elif type(made) is not cst.FunctionDef and type(around[0]) is not cst.Assign:
        return False
    holder = made if type(made) is cst.FunctionDef else around[0]
    targets = [syntax.dotted(each) or "" for each in liveness.targets_of(holder)]
    names = [made.name.value] if type(made) is cst.FunctionDef else targets
    if not all(map(str.isidentifier, names)):
        return False
    for read in (each for name in names for each in _reads(editor, name)):
        is_called = type(read.parent) is cst.Call and read.parent.func is read.node
        if not is_called and read.parent is not made and use.node not in read.ancestors():
            return False
    # With no passes, a later read used to raise, or to find a built-in.
    names += helpers
    block = editor.site(line).parent if line else around[-1]
    return all(block in read.ancestors() for name in names for read in _reads(editor, name))


def _reads(editor: Editor, name: str) -> list[Site]:
    if function := editor.frame.function:
        return [editor.site(each) for each in liveness.reads(function.node.body, name)]
    return [
        Site(read, unit)
        for unit in liveness.units_with(editor.module, name)
        for statement in piece_of(unit).statements
        if liveness.uses(statement, name)
        for read in liveness.reads(statement, name)
    ]


def require_uncopied(facts: Facts, this: Value) -> None:
    """A kept function cannot be pickled, and in a copy it would still read the original."""
    for call in facts[_copies]:
        copied = call.arguments.value(0, "obj")
        if type(copied) is Instance and type(this) is Instance and copied.cls is this.cls:
            raise NoFixError(f"`{call.site.brief}` would take the kept function along")


def _copies(facts: Facts) -> list[Call]:
    return [c for frame in facts.frames for c in frame.calls.values() if c.name in _COPIERS]
