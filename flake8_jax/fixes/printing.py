"""The fix for JAX505: print when the code runs, with jax.debug.print."""

import json

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Call
from flake8_jax.analysis.values import is_jax
from flake8_jax.finding import Fix
from flake8_jax.fixes.editing import Editor, comments_in
from flake8_jax.source import syntax


def use_debug_print(facts: Facts, call: Call) -> Fix | None:
    node, editor = call.node, Editor(facts, call.frame)
    if (
        type(node) is not cst.Call
        or any(a.keyword or a.star for a in node.args)
        or comments_in(node)
    ):
        return None
    values: list[cst.BaseExpression] = []
    pieces = [_template(argument.value, values) for argument in node.args]
    if None in pieces or not all(is_jax(call.frame.value(value)) for value in values):
        return None
    template = json.dumps(" ".join(filter(None, pieces)), ensure_ascii=False)
    arguments = ", ".join([template, *map(editor.argument, values)])
    editor.replace(
        editor.site(node).range, f"{editor.spelling('jax.debug.print', node)}({arguments})"
    )
    return editor.fix("Use jax.debug.print", safe=False)


def _template(node: cst.BaseExpression, values: list[cst.BaseExpression]) -> str | None:
    """The format string for one argument of print. Adds what it formats to `values`."""
    if type(node) is cst.SimpleString:
        text = node.evaluated_value
        is_spellable = isinstance(text, str) and (text.isascii() or "\\" not in node.value)
        return str(text).replace("{", "{{").replace("}", "}}") if is_spellable else None
    if type(node) is not cst.FormattedString:
        values.append(node)
        return "{}"
    found = ""
    for part in node.parts:
        if type(part) is cst.FormattedStringText and "\\" not in part.value:
            found += part.value
        elif type(part) is cst.FormattedStringExpression and not part.conversion:
            spec = "".join(map(syntax.code, part.format_spec or ()))
            if "{" in spec:
                return None
            label = f"{syntax.code(part.expression)}{syntax.code(part.equal)}" if part.equal else ""
            found += label.replace("{", "{{").replace("}", "}}") + (
                f"{{:{spec}}}" if spec else "{}"
            )
            values.append(part.expression)
        else:
            return None
    return found
