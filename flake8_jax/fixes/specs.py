"""Fixes to a static or donate spec, for JAX107 and JAX703.

One for JAX107 is safe: the code could only raise, the value is written in the spec itself, and
each name or number then fits the function.
"""

import libcst as cst

from flake8_jax.finding import Edit, Fix, NoFixError, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, as_written, tuple_of
from flake8_jax.fixes.preconditions import catching
from flake8_jax.fixes.preconditions.closed_functions import is_literal
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.signatures import signature_of, spec_items
from flake8_jax.model.values import External, Function, Transformed, is_jax
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.source.piece import Site


def rename_option(call: Call, jit: Transformed, wrong: str, right: str) -> Fix:
    site, items = _written(jit, wrong), spec_items(jit.option(wrong)) or []
    if jit.is_open or right in dict(jit.options):
        raise NoFixError(f"{right} may be given as well")
    kind = str if right.endswith("names") else int
    if any(type(item) is not kind for item in items):
        raise NoFixError("it mixes names and positions")
    _require_fit(jit, items)
    argument = Site(site.parent or site.node, site.unit)
    if not argument.text.startswith(wrong):
        raise NoFixError("the option is not written as a keyword")
    start = argument.range.start
    edit = Edit(Range(start, start._replace(column=start.column + len(wrong))), right)
    return Fix(f"Use {right}", (edit,), _risk(call, jit, site), path=site.unit.module.path)


def split_names(call: Call, jit: Transformed, option: str) -> Fix:
    site = _written(jit, option)
    node = site.node
    elements: list[cst.CSTNode] = []
    if isinstance(node, cst.Tuple | cst.List):
        elements += [each.value for each in node.elements]
    edits = []
    for string in [Site(each, site.unit) for each in elements or [node]]:
        text = as_written(string) if type(string.node) is cst.SimpleString else None
        if text is None or (elements and string.is_parenthesized):
            raise NoFixError("the names are not one plain string")
        names = [name.strip() for name in text.raw_value.split(",") if name.strip()]
        _require_fit(jit, list(names))
        quoted = [f"{text.quote}{name}{text.quote}" for name in names]
        listed = ", ".join(quoted) if elements else tuple_of(quoted)
        if string.is_parenthesized:
            listed = tuple_of(quoted)[1:-1]
        edits.append(Edit(string.range, listed))
    return Fix("Split the names", tuple(edits), _risk(call, jit, site), path=site.unit.module.path)


def _risk(call: Call, jit: Transformed, spec: Site) -> str:
    """What the fix may change: nothing, if the program can only raise."""
    if catching.may_be_caught(call):
        return catching.CAUGHT
    if not all(map(is_literal, _elements(spec.node))):
        return "calls in which the spec has another value"
    return "" if _is_always_wrapped(call, jit) else "calls that wrap another function"


def _elements(spec: cst.CSTNode) -> list[cst.CSTNode]:
    return [each.value for each in spec.elements] if type(spec) is cst.List else [spec]


def _is_always_wrapped(call: Call, jit: Transformed) -> bool:
    """Whether the function is written there, or named by a `def` and not by a variable."""
    given = call.arguments.get(0, "fun")
    if type(call.node) is cst.Decorator or not given or not given.site:
        return type(call.node) is cst.Decorator
    function, name = jit.function, given.site.text
    is_parameter = any(name in each.parameters for each in call.frame.enclosing())
    is_named = type(function) is Function and function.name == name and not is_parameter
    return is_named or type(given.site.node) is cst.Lambda


def make_static(facts: Facts, argument: JitArgument) -> Fix:
    jit, row = argument.crossing.transformed, argument.transform
    if not hashing.is_hashed_by_value(facts.program, argument.value):
        raise NoFixError("it would not make a good static argument")
    signature = signature_of(jit.function)
    if signature is None or argument.name not in (*signature.positional, *signature.keyword_only):
        raise NoFixError("the parameter that takes it is not known")
    traces = facts.program.traces.get(jit.site.node, ())
    passed = [c.arguments for f in traces for call in f.real_callers for c in call.compilers()]
    if any(
        is_jax(bound.value) for each in passed if (bound := signature.bind(each).get(argument.name))
    ):
        raise NoFixError("another call passes an array for it")
    frame = next((f for f in facts.frames if jit.site.node in f.calls), None)
    if frame is None or frame.unit.module is not argument.site.unit.module:
        raise NoFixError(f"{row.label} is applied in another file")
    if frame.function and any(jit.function is each for each in frame.parameters.values()):
        raise NoFixError(f"that {row.label} wraps other functions too")
    editor = Editor(facts, frame)
    # Given both options, jit no longer works out one from the other.
    by_number = not row.names or argument.name not in signature.keywords or jit.option(row.numbers)
    if by_number and (argument.name not in signature.positional or jit.option(row.names)):
        raise NoFixError("the spec would need both a name and a position")
    option = row.numbers if by_number else row.names or ""
    item = str(signature.positional.index(argument.name)) if by_number else f'"{argument.name}"'
    if option in dict(jit.options):
        _extend(editor, _written(jit, option).node, item)
    else:
        _add_option(editor, frame, jit, f"{option}={item}")
    return editor.fix("Make it static", may_change="how often it compiles: once for each value")


def _extend(editor: Editor, spec: cst.CSTNode, item: str) -> None:
    if isinstance(spec, cst.Tuple | cst.List) and spec.elements:
        last = spec.elements[-1].value
        end = editor.range(last).end
        # The comma of `(1,)` is no longer needed.
        is_single = len(spec.elements) == 1 and editor.module.line(end.line)[
            end.column :
        ].startswith(",)")
        editor.replace(Range(end, end._replace(column=end.column + is_single)), f", {item}")
    elif isinstance(spec, cst.SimpleString | cst.Integer):
        editor.replace(spec, tuple_of([Site(spec, editor.frame.unit).text.strip("()"), item]))
    else:
        raise NoFixError("the spec is not written out in the call")


def _add_option(editor: Editor, frame: Frame, jit: Transformed, option: str) -> None:
    node = jit.site.node
    written = node.decorator if type(node) is cst.Decorator else node
    wrapper = frame.value(getattr(written, "func", written))
    if type(wrapper) is not External:
        raise NoFixError("its options are given elsewhere")
    if type(written) is cst.Call and written.args:
        editor.insert(editor.range(written.args[-1].value).end, f", {option}")
    else:
        # `@jax.jit(...)` needs JAX 0.8.1, and `partial` works in every release.
        function = editor.text(written.func if type(written) is cst.Call else written)
        partial = naming.spelling(editor, "functools.partial", node)
        editor.replace(written, f"{partial}({function}, {option})")


def _written(jit: Transformed, option: str) -> Site:
    """Where the option's value is written, if that is for this function alone."""
    spec = jit.option(option)
    site = spec.site if spec else None
    if site is None or site.unit is not jit.site.unit or jit.site.node not in site.ancestors():
        raise NoFixError("the option is given elsewhere, perhaps for other functions too")
    return site


def _require_fit(jit: Transformed, items: list[object]) -> None:
    signature = signature_of(jit.function)
    if signature is None:
        raise NoFixError("the function's parameters are not known")
    fitting = [*signature.keywords, *range(len(signature.positional))]
    if not items or not all(item in fitting for item in items):
        raise NoFixError("it would still not fit the function's parameters")
