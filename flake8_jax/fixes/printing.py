"""The fix for JAX505: print when the code runs, with jax.debug.print."""

import json

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Container, Value, is_jax, is_number, parts_of
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax


def use_debug_print(facts: Facts, call: Call) -> Fix:
    node, editor = cst.ensure_type(call.node, cst.Call), Editor(facts, call.frame)
    is_print = call.name == "builtins.print"
    written = [each for each in node.args if syntax.dotted(each.keyword) != "flush"]
    if any(each.keyword or each.star for each in written) or (written[1:] and not is_print):
        raise NoFixError("jax.debug.print does not take these arguments")
    if is_print and syntax.dotted(node.func) != "print":
        raise NoFixError("the function is not named in the call")
    values: list[cst.BaseExpression] = []
    pieces = [_template(argument.value, values) for argument in written]
    if None in pieces:
        raise NoFixError("jax.debug.print cannot format this text")
    if not all(_holds_only_arrays(call.frame.value(each)) for each in values):
        raise NoFixError("it also prints something that may not be an array")
    template = json.dumps(" ".join(piece or "" for piece in pieces), ensure_ascii=False)
    if any(not each.isascii() and each not in editor.text(node) for each in template):
        raise NoFixError("the file's encoding may not hold a character that the text escapes")
    arguments = ", ".join([template, *map(editor.argument, values)])
    function = (
        naming.spelling(editor, "jax.debug.print", node) if is_print else editor.text(node.func)
    )
    editor.replace(editor.site(node).range, f"{function}({arguments})")
    return editor.fix("Use jax.debug.print", may_change="when and how often it prints")


def _holds_only_arrays(value: Value) -> bool:
    if type(value) is Container:
        is_pytree = value.kind in ("tuple", "list", "dict")
        return is_pytree and all(map(_holds_only_arrays, parts_of(value)))
    return is_jax(value) or is_number(value)


def _template(node: cst.BaseExpression, values: list[cst.BaseExpression]) -> str | None:
    """The format string for one argument of print. Adds what it formats to `values`."""
    if type(node) is cst.SimpleString:
        text = node.evaluated_value
        return _literal(text) if isinstance(text, str) else None
    if type(node) is not cst.FormattedString:
        values.append(node)
        return "{}"
    pieces: list[str | None] = []
    for part in node.parts:
        if type(part) is cst.FormattedStringExpression:
            values.append(part.expression)
            pieces.append(_placeholder(part, label=pieces[-1] or "" if pieces else ""))
        elif type(part) is cst.FormattedStringText:
            pieces.append(_literal(part.value))
    return None if None in pieces else "".join(piece or "" for piece in pieces)


def _placeholder(part: cst.FormattedStringExpression, label: str) -> str | None:
    # Python reads `{x=}` as `x={x!r}`.
    if part.conversion and not (part.conversion == "r" and label.rstrip().endswith("=")):
        return None
    if any(type(each) is not cst.FormattedStringText for each in part.format_spec or ()):
        return None
    spec = "".join(getattr(each, "value", "") for each in part.format_spec or ())
    return f"{{:{spec}}}" if spec else "{}"


def _literal(text: str) -> str | None:
    """After an escaped brace, jax.debug.print can miss the placeholders and print them as text."""
    return None if "{" in text or "}" in text else text
