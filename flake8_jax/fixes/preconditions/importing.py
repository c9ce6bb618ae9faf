"""Whether a fix may name JAX without importing it earlier than the program does."""

import libcst as cst

from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.source import scopes, syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.timeit_bodies import timeit_body


def has_imported_jax(editor: Editor, at: cst.CSTNode) -> bool:
    """Whether some module of JAX is surely imported by then, at the top or in the same scope."""
    module, unit = editor.module, editor.frame.unit
    visible = (None, timeit_body(module, unit.first))
    for earlier in module.units:
        is_plain = earlier.kind is Kind.IMPORT and earlier.last < unit.first
        has_jax = is_plain and any(_is_of_jax(each.module) for each in earlier.imports)
        if has_jax and timeit_body(module, earlier.first) in visible:
            return True
    function = editor.frame.function
    lines = function.node.body if function else None
    if type(lines) is not cst.IndentedBlock:
        return False
    imports = [s for s in syntax.statements(lines) if isinstance(s, cst.Import | cst.ImportFrom)]
    bound = {name for each in imports for name in syntax.assigned_names(each)}
    names = [each.name for each in unit.imports if _is_of_jax(each.module) and each.name in bound]
    return any(scopes.is_bound_before(editor.site(at), name) for name in names)


def _is_of_jax(module: str) -> bool:
    return module.partition(".")[0] == "jax"
