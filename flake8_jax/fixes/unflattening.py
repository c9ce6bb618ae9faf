"""The fix for JAX113: an unflatten function that sets the attributes, and calls no constructor."""

import libcst as cst

from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, tuple_of
from flake8_jax.model.classes import Class
from flake8_jax.model.signatures import declared_signature
from flake8_jax.model.values import Const, Function, unwrap
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.rebuilding import leaf_names
from flake8_jax.queries.pytrees.registrations import Registrations, attribute, parts
from flake8_jax.queries.staleness.jitted_methods import JittedMethods
from flake8_jax.source import syntax


def skip_constructor(facts: Facts, cls: Class) -> Fix:
    flattening = facts[Registrations].flattening(cls)
    if flattening is None:
        raise NoFixError("the code that builds the class must call a new classmethod")
    function = unwrap(flattening.unflatten)
    node = function.node if type(function) is Function and function.closure.owner is cls else None
    if type(function) is not Function or type(node) is not cst.FunctionDef:
        raise NoFixError("the unflatten function is no method of this class")
    names = declared_signature(node).positional
    if len(names) != 3 or "self" in names or cls.traits.frozen or cls.defines("__new__"):
        raise NoFixError("an instance cannot simply be made empty, and then filled")
    if facts[JittedMethods].subclasses(cls):
        raise NoFixError("subclasses may set more attributes")
    leaves = leaf_names(flattening)
    sources = dict.fromkeys(leaves, names[2]) | _static_sources(flattening.static, names[1])
    attributes = facts.program.instances.attributes(cls.generic)
    if None in sources or not sources.keys() >= attributes.keys() or _does_more(facts, function):
        raise NoFixError("rebuilding sets attributes that the flatten function does not return")
    editor = Editor(facts, function.closure)
    if not naming.is_builtin(editor, "object", node):
        raise NoFixError("the file gives `object` another meaning")
    lines = [
        f"self = object.__new__({names[0]})",
        f"{_targets(leaves)} = {names[2]}",
        *[f"self.{name} = {source}" for name, source in sources.items() if name not in leaves],
        "return self",
    ]
    _replace_body(editor, node, lines)
    return editor.fix(
        f"Rebuild {cls.name} without its constructor",
        may_change="results, since the constructor no longer converts or checks rebuilt leaves",
    )


def _static_sources(static: Node, name: str) -> dict[str | None, str]:
    """Each static attribute, with the expression that gets it back from the static part."""
    if type(static.value) is Const:
        return {}
    inner = parts(static)
    if attribute(static) or not all(isinstance(label, int | str) for label, _ in inner):
        return {attribute(static): name}
    return {attribute(each): f"{name}[{label!r}]".replace("'", '"') for label, each in inner}


def _does_more(facts: Facts, unflatten: Function) -> bool:
    """Whether it sets attributes of its own accord, which the new body would drop."""
    stores = [a for run in facts.program.runs[unflatten.node] for a in graph_of(run).assignments]
    return any(store.attribute for store in stores)


def _targets(names: list[str | None]) -> str:
    items = [f"self.{name}" for name in names]
    return ", ".join(items) if len(items) > 1 else tuple_of(items)


def _replace_body(editor: Editor, function: cst.FunctionDef, lines: list[str]) -> None:
    statements = syntax.statements(function.body)
    code = [
        s for s in statements if not (type(s) is cst.Expr and type(s.value) is cst.SimpleString)
    ]
    if not editor.line_holding(code[0]):
        raise NoFixError(f"the body of `{function.name.value}` has no lines of its own")
    span = Range(editor.range(code[0]).start, editor.range(code[-1]).end)
    editor.replace(span, f"\n{editor.indent(code[0])}".join(lines))
