"""Registers a class as a pytree, so that its jitted methods can trace self."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, tuple_of
from flake8_jax.fixes.preconditions.pytree_layout import PytreeLayout, PytreeLayouts
from flake8_jax.model.classes import Class
from flake8_jax.model.signatures import declared_signature, spec_items
from flake8_jax.model.values import External, Partial
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jitted_methods import JittedMethod, JittedMethods
from flake8_jax.source.piece import piece_of

_REGISTER = "jax.tree_util.register_pytree_node_class"
_WIDTH = 60  # of a list of attributes on one line


def register(facts: Facts, cls: Class) -> Fix:
    """Every jitted method changes at once, since a traced self cannot be static elsewhere."""
    layout, editor = facts[PytreeLayouts].of(cls), Editor(facts, cls.frame)
    if not naming.is_builtin(editor, "object", cls.node):
        raise NoFixError("the file gives `object` another meaning")
    editor.insert_before(cls.node, f"@{naming.spelling(editor, _REGISTER, cls.node)}")
    for method in facts[JittedMethods].of(cls):
        editor.frame = method.frame
        if method.is_silenced:
            raise NoFixError(f"a pytree would also change `{method.name}`, which has a noqa")
        if method.is_static and not _drop_self(editor, method):
            raise NoFixError(f"the decorator of `{method.name}` does not spell out what is static")
    editor.frame = cls.definitions[-1].evaluate()
    last = piece_of(editor.frame.unit).statements[-1]
    editor.insert_after(last, *_flattening(layout, editor.indent(last)))
    return editor.fix(
        f"Register {cls.name} as a pytree",
        may_change="the precision of results, since a float64 attribute is traced as float32, how "
        "tree.map treats an instance, and subclasses in other files, which must be registered too",
    )


def _flattening(layout: PytreeLayout, indent: str) -> list[str]:
    def listed(names: list[str], before: str = "", after: str = "") -> list[str]:
        items = [f"self.{name}" for name in names]
        if len(tuple_of(items)) > _WIDTH:
            middle = [f"{indent * 2}{item}," for item in items]
            return [f"{indent}{before}(", *middle, f"{indent}){after}"]
        written = ", ".join(items) if after and len(items) > 1 else tuple_of(items)
        return [f"{indent}{before}{written}{after}"]

    groups = {"arrays": layout.leaves, "static": layout.static}
    return [
        "",
        "def tree_flatten(self):",
        *(line for group, names in groups.items() for line in listed(names, f"{group} = ")),
        f"{indent}return arrays, static",
        "",
        "@classmethod",
        "def tree_unflatten(cls, static, arrays):",
        f"{indent}self = object.__new__(cls)  # JAX passes placeholders, so skip __init__",
        *(line for g, names in groups.items() if names for line in listed(names, after=f" = {g}")),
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


def arguments_text(editor: Editor, arguments: list[cst.Arg]) -> str:
    spans = [Range(editor.range(each).start, editor.range(each.value).end) for each in arguments]
    return ", ".join(map(editor.text, spans))


def _drop_argument(editor: Editor, call: cst.Call, dropped: cst.Arg) -> bool:
    others = [each for each in call.args if each is not dropped]
    if len(others) > 1 or any(each.keyword or each.star for each in others):
        editor.replace(call, f"{editor.text(call.func)}({arguments_text(editor, others)})")
        return True
    # `partial(jax.jit)` and `jax.jit()` are `jax.jit`, but a factory of the project's is not.
    bare = others[0].value if others else call.func
    editor.replace(call, editor.text(bare))
    is_direct = not others or editor.frame.value(call.func) == External("functools.partial")
    return is_direct and isinstance(editor.frame.value(bare), External | Partial)
