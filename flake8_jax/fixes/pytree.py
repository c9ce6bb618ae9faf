"""The fix for JAX101, JAX102 and JAX108: register the class as a pytree, and trace self."""

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.self_state import JittedMethod
from flake8_jax.analysis.signatures import declared_signature, spec_items
from flake8_jax.finding import Fix, Range
from flake8_jax.fixes import pytree_layout
from flake8_jax.fixes.editing import Editor, comments_in
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import piece_of


def register(facts: Facts, method: JittedMethod) -> Fix | None:
    """Every jitted method changes at once, since a traced self cannot be static elsewhere."""
    cls = method.cls
    layout = pytree_layout.of(facts, cls) if cls.frame.unit.kind is Kind.CLASS else None
    if layout is None:
        return None
    editor = Editor(facts, cls.frame)
    editor.insert_before(
        cls.node, f"@{editor.spelling('jax.tree_util.register_pytree_node_class', cls.node)}"
    )
    if not editor.is_builtin("object", cls.node):
        return None
    for each, frame in layout.methods:
        if each.is_static and not _drop_self(editor.at(frame), each):
            return None
    last = cls.definitions[-1].evaluate()
    statement = piece_of(last.unit).statements[-1]
    editor.at(last)
    step = editor.indent(statement)
    editor.insert_after(statement, *_flattening(layout.leaves, layout.static, step))
    return editor.fix(f"Register {cls.name} as a pytree", safe=False)


def _flattening(leaves: list[str], static: list[str], step: str) -> list[str]:
    def listed(names: list[str], owner: str) -> str:
        return ", ".join(f"{owner}.{name}" for name in names) + "," * (len(names) == 1)

    def restore(names: list[str], source: str) -> list[str]:
        targets = f"({listed(names, 'self')})" if len(names) == 1 else listed(names, "self")
        return [f"{step}{targets} = {source}"] if names else []

    return [
        "",
        "def tree_flatten(self):",
        f"{step}return ({listed(leaves, 'self')}), ({listed(static, 'self')})",
        "",
        "@classmethod",
        "def tree_unflatten(cls, static, arrays):",
        f"{step}self = object.__new__(cls)  # JAX passes placeholders, so skip __init__",
        *restore(leaves, "arrays"),
        *restore(static, "static"),
        f"{step}return self",
    ]


def _drop_self(editor: Editor, method: JittedMethod) -> bool:
    """Take self out of a spec that is written in the method's own decorator."""
    decorator, row = method.jit.site.node, method.jit.transform
    call = decorator.decorator if type(decorator) is cst.Decorator else None
    specs = [spec for name in (row.numbers, row.names) if (spec := method.jit.option(name))]
    if type(call) is not cst.Call or len(specs) != 1 or not specs[0].site or comments_in(call):
        return False
    written = next((a for a in call.args if a.value is specs[0].site.node), None)
    first = declared_signature(method.node).positional[0]
    items = spec_items(specs[0]) or []
    if written is None or any(isinstance(item, int) and item < 0 for item in items):
        return False
    rest = [
        f'"{item}"' if isinstance(item, str) else str(item)
        for item in items
        if item not in (0, first)
    ]
    others = [each for each in call.args if each is not written]
    if rest:
        editor.replace(written.value, f"({', '.join(rest)}{',' * (len(rest) == 1)})")
    elif not any(each.keyword for each in others) and len(others) < 2:
        editor.replace(call, editor.text(others[0].value if others else call.func))
    else:
        kept = ", ".join(
            editor.text(Range(editor.range(a).start, editor.range(a.value).end)) for a in others
        )
        editor.replace(call, f"{editor.text(call.func)}({kept})")
    return True
