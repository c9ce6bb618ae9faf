"""The fix for JAX101, JAX102 and JAX108: register the class as a pytree, and trace self."""

import libcst as cst

from flake8_jax.finding import Fix, Range
from flake8_jax.fixes import pytree_layout
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, tuple_of
from flake8_jax.fixes.pytree_layout import Layout
from flake8_jax.model.signatures import declared_signature, spec_items
from flake8_jax.model.values import External, Partial
from flake8_jax.queries.classes.jitted_methods import JittedMethod
from flake8_jax.queries.facts import Facts
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import piece_of

_REGISTER = "jax.tree_util.register_pytree_node_class"


def register(facts: Facts, method: JittedMethod) -> Fix | None:
    """Every jitted method changes at once, since a traced self cannot be static elsewhere."""
    cls = method.cls
    editor = Editor(facts, cls.frame)
    if cls.frame.unit.kind is not Kind.CLASS or cls.frame.unit.module is not facts.module:
        return None
    layout = pytree_layout.of(facts, cls)
    if layout is None or not naming.is_builtin(editor, "object", cls.node):
        return None
    editor.insert_before(cls.node, f"@{naming.spelling(editor, _REGISTER, cls.node)}")
    for each, frame in layout.methods:
        editor.frame = frame
        if each.is_static and not _drop_self(editor, each):
            return None
    editor.frame = cls.definitions[-1].evaluate()
    last = piece_of(editor.frame.unit).statements[-1]
    editor.insert_after(last, *_flattening(layout, editor.indent(last)))
    return editor.fix(
        f"Register {cls.name} as a pytree",
        may_change="the low bits of results, and how tree.map treats an instance",
    )


def _flattening(layout: Layout, indent: str) -> list[str]:
    groups = {
        "arrays": [f"self.{name}" for name in layout.leaves],
        "static": [f"self.{name}" for name in layout.static],
    }
    restores = [
        f"{indent}{', '.join(names) if len(names) > 1 else tuple_of(names)} = {group}"
        for group, names in groups.items()
        if names
    ]
    return [
        "",
        "def tree_flatten(self):",
        *(f"{indent}{group} = {tuple_of(names)}" for group, names in groups.items()),
        f"{indent}return arrays, static",
        "",
        "@classmethod",
        "def tree_unflatten(cls, static, arrays):",
        f"{indent}self = object.__new__(cls)  # JAX passes placeholders, so skip __init__",
        *restores,
        f"{indent}return self",
    ]


def _drop_self(editor: Editor, method: JittedMethod) -> bool:
    """Take self out of a spec that is written in the method's own decorator."""
    decorator, row = method.jit.site.node, method.jit.transform
    call = decorator.decorator if type(decorator) is cst.Decorator else None
    specs = [spec for name in (row.numbers, row.names) if (spec := method.jit.option(name))]
    if (
        type(call) is not cst.Call
        or len(specs) != 1
        or not specs[0].site
        or editor.comments_in(call)
    ):
        return False
    if "noqa" in editor.text(editor.whole_lines(call)).lower():
        return False  # the fix for another method must not change this one
    written = next((each for each in call.args if each.value is specs[0].site.node), None)
    items = spec_items(specs[0]) or []
    if written is None or any(isinstance(item, int) and item < 0 for item in items):
        return False
    own = (0, declared_signature(method.node).positional[0])
    rest = [
        f'"{each}"' if isinstance(each, str) else str(each) for each in items if each not in own
    ]
    if rest:
        editor.replace(written.value, tuple_of(rest))
        return True
    return _drop_argument(editor, call, written)


def _drop_argument(editor: Editor, call: cst.Call, dropped: cst.Arg) -> bool:
    others = [each for each in call.args if each is not dropped]
    if len(others) > 1 or any(each.keyword or each.star for each in others):
        spans = [Range(editor.range(a).start, editor.range(a.value).end) for a in others]
        editor.replace(call, f"{editor.text(call.func)}({', '.join(map(editor.text, spans))})")
        return True
    # `partial(jax.jit)` and `jax.jit()` are `jax.jit`, but a factory of the project's is not.
    bare = others[0].value if others else call.func
    editor.replace(call, editor.text(bare))
    is_direct = not others or editor.frame.value(call.func) == External("functools.partial")
    return is_direct and isinstance(editor.frame.value(bare), External | Partial)
