"""Moves the body of a jitted method to a jitted function that is given the attributes it reads."""

import keyword
import re
from collections.abc import Container, Sequence

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Position, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, tuple_of
from flake8_jax.fixes.preconditions.method_inputs import Inputs, inputs_of
from flake8_jax.library.state import NEUTRAL_OPTIONS
from flake8_jax.model.signatures import declared_signature
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jitted_methods import JittedMethod
from flake8_jax.source import syntax

_WIDTH = 88
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def extract(facts: Facts, methods: list[JittedMethod]) -> Fix:
    """The methods are of one class, and keep their signatures and docstrings."""
    cls = methods[0].cls
    if cls.frame.owner:
        raise NoFixError(f"`{cls.name}` lies inside another class")
    plans = [(method, inputs_of(facts, method)) for method in methods]
    editor = Editor(facts, cls.frame)
    indent, top = editor.indent(cls.node), editor.above_comments(editor.range(cls.node).start.line)
    jit = naming.spelling(editor, "jax.jit", cls.node)
    partial = naming.existing_spelling(editor, "functools.partial", cls.node)
    gap = "\n" if indent else "\n\n"
    functions = []
    for method, inputs in plans:
        editor.frame = method.frame
        lines = editor.whole_lines(method.node.decorators[0])
        comments = editor.comments_in(lines)
        editor.delete_lines(lines.start.line, lines.end.line)
        if comments or not syntax.is_stub(method.node):
            # A line holds one comment, so the last stays beside the jit and the rest go above.
            above = "".join(f"{indent}{each}\n" for each in comments[:-1])
            beside = f"  {comments[-1]}" if comments else ""
            move = _Move(editor, method, inputs, indent)
            functions.append(above + move.function(jit, partial, beside))
    editor.frame = cls.frame
    if functions:
        written = "".join(f"{each}\n{gap}" for each in functions)
        editor.insert(Position(top, 0), gap * editor.needs_gap_above(top) + written)
    return editor.fix(
        f"Move the work of {methods[0].name} to a jitted function"
        if len(methods) == 1
        else f"Move the work of {cls.name} to jitted functions",
        may_change="the precision of results, since a float64 attribute is traced as float32, "
        "results that used an attribute's old value, and whether a setting may be a list",
    )


def _is_prose(statements: Sequence[syntax.Statement]) -> bool:
    return all(type(s) is cst.Expr and type(s.value) is cst.SimpleString for s in statements)


class _Move:
    def __init__(self, editor: Editor, method: JittedMethod, inputs: Inputs, indent: str) -> None:
        self._editor, self._method, self._inputs, self._indent = editor, method, inputs, indent
        node = method.node
        body = node.body.body if type(node.body) is cst.IndentedBlock else []
        self._statements = [*body[1:]] if body and _is_prose(syntax.flatten(body[:1])) else [*body]
        if not self._statements or not editor.line_holding(self._statements[0]):
            raise NoFixError(f"the body of `{method.name}` has no lines of its own")
        self._step = editor.indent_step(node)
        taken = syntax.names_in(node)
        stem = (
            f"{_WORD_START.sub('_', method.cls.name).strip('_').lower()}_{method.name.strip('_')}"
        )
        self._name = naming.fresh(editor, f"_{stem}", everywhere=True)
        self._parameters: list[str] = []
        for each in inputs.attributes:
            self._parameters.append(_parameter(each.name, taken))
            taken.add(self._parameters[-1])

    def function(self, jit: str, partial: str | None, comments: str) -> str:
        """Rewrites the method, and returns the text of the function that it now calls."""
        indent = self._indent
        own, passed = self._own_parameters()
        header = _call(f"{indent}def {self._name}", [*self._parameters, *own], ":", self._step)
        options = self._options()
        text = f"{header}\n{self._body(passed)}"
        if not options:
            return f"{indent}@{jit}{comments}\n{text}"
        if partial:
            return f"{_call(f'{indent}@{partial}', [jit, *options], comments, self._step)}\n{text}"
        wrapped = _call(
            f"{indent}{self._name} = {jit}", [self._name, *options], comments, self._step
        )
        return text + ("\n\n" if indent else "\n\n\n") + wrapped

    def _own_parameters(self) -> tuple[list[str], list[str]]:
        """As the function declares them, and as the method passes them."""
        signature = declared_signature(self._method.node)
        star = [f"*{signature.star}"] if signature.star else []
        rest = [f"**{signature.double_star}"] if signature.double_star else []
        first, named = signature.positional[1:], signature.keyword_only
        declared = [*first, *(star or ["*"] * bool(named)), *named, *rest]
        return declared, [*first, *star, *[f"{name}={name}" for name in named], *rest]

    def _options(self) -> list[str]:
        pairs = zip(self._parameters, self._inputs.attributes, strict=True)
        static = [*[name for name, each in pairs if each.is_static], *self._inputs.static]
        quoted = [f'"{name}"' for name in static]
        found = [f"static_argnames={tuple_of(quoted)}"] if static else []
        for name, option in self._method.jit.options:
            if name in NEUTRAL_OPTIONS:
                site = option.site
                if not site or self._method.call.node not in site.ancestors():
                    raise NoFixError(f"the option `{name}` is not written in the decorator")
                found.append(f"{name}={site.text}")
        return found

    def _body(self, passed: list[str]) -> str:
        """Takes the statements out of the method, and puts the call in their place."""
        editor, first = self._editor, self._statements[0]
        start = Position(editor.above_comments(editor.range(first).start.line), 0)
        span = Range(start, editor.whole_lines(self._method.node).end)
        strings = [
            n for s in self._statements for n in syntax.walk(s) if isinstance(n, cst.BaseString)
        ]
        if any(
            "\n" in editor.text(each) and '"""' in editor.text(each).replace("'", '"')
            for each in strings
        ):
            raise NoFixError("moving the code would change a string of several lines")
        pairs = list(zip(self._parameters, self._inputs.attributes, strict=True))
        places = [(editor.site(read).range, name) for name, each in pairs for read in each.reads]
        if any(editor.comments_in(place) for place, _ in places):
            raise NoFixError("it would drop a comment")
        text, at = "", start
        for place, name in sorted(places):
            text, at = text + editor.text(Range(at, place.start)) + name, place.end
        text += editor.text(Range(at, span.end))
        old, outer = editor.indent(first), editor.indent(self._method.node)
        arguments = [each.spelling for _, each in pairs]
        call = _call(f"{old}return {self._name}", [*arguments, *passed], "", self._step)
        editor.replace(span, call)
        return "\n".join(
            self._indent + line.removeprefix(outer) if line.startswith(outer) else line
            for line in text.split("\n")
        )


def _parameter(attribute: str, taken: Container[str]) -> str:
    name = re.sub(r"\W", "_", attribute).strip("_")
    while name in taken or keyword.iskeyword(name) or not name.isidentifier():
        name = f"own_{name}"
    return name


def _call(start: str, items: list[str], end: str, step: str) -> str:
    """On one line if that fits, and otherwise as Black would break it."""
    indent = start[: len(start) - len(start.lstrip())]
    joined = ", ".join(items)
    if len(f"{start}({joined}){end}") <= _WIDTH:
        return f"{start}({joined}){end}"
    lines = [joined] if len(indent + step + joined) <= _WIDTH else [f"{item}," for item in items]
    return "\n".join([f"{start}(", *[indent + step + line for line in lines], f"{indent}){end}"])
