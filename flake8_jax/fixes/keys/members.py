"""JAX404: a key of its own for each member of a batch, or each device."""

import libcst as cst

from flake8_jax.dataflow import calls
from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.keys.repeats import append_argument, parameter_range
from flake8_jax.fixes.keys.splitting import MAY_CHANGE, Splitter
from flake8_jax.library.randomness import FOLD_IN
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Argument, Array, Const, Container, Value, is_key
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.forks import Handover
from flake8_jax.queries.keys.members import SharedDraw
from flake8_jax.source import syntax


def vary_by_member(facts: Facts, call: Call, shared: SharedDraw, given: Handover) -> Fix:
    if shared.is_on_devices:
        splitter = Splitter(Editor(facts, given.step.frame))
        _fold_in_the_index(splitter, shared, given)
        return splitter.editor.fix("Fold in the device's index", may_change=MAY_CHANGE)
    splitter = Splitter(Editor(facts, call.frame))
    transform = shared.crossing.transformed.site.node
    if transform is not getattr(call.node, "func", None) or len(call.crossings) > 1:
        raise NoFixError("the mapped function may have other callers")
    if shared.crossing.transformed.options:
        _map_over_the_argument(splitter, call, shared)
    else:
        _add_a_parameter(splitter, call, shared, given)
    return splitter.editor.fix("Map over split keys", may_change=MAY_CHANGE)


def _fold_in_the_index(splitter: Splitter, shared: SharedDraw, given: Handover) -> None:
    key, editor = splitter.written(given), splitter.editor
    options = shared.crossing.transformed
    spec = options.option("axis_name") or options.option("in_specs")
    names = set(_axis_names(spec.value)) if spec else set()
    if len(names) != 1:
        raise NoFixError("the code does not give the devices one axis with a name")
    fold, index = (naming.spelling(editor, each, key) for each in (FOLD_IN, "jax.lax.axis_index"))
    editor.replace(key, f'{fold}({editor.text(key)}, {index}("{names.pop()}"))')


def _axis_names(spec: Value) -> list[str]:
    if type(spec) is Const:
        return [spec.value] if isinstance(spec.value, str) and spec.value.isidentifier() else []
    parts = spec.items if type(spec) is Container else getattr(spec, "arguments", ())
    return [name for part in parts or () for name in _axis_names(part)]


def _map_over_the_argument(splitter: Splitter, call: Call, shared: SharedDraw) -> None:
    """`in_axes=(None, 0)` becomes `(0, 0)`, and the key a batch of keys."""
    crossing, editor = shared.crossing, splitter.editor
    spec, arguments = crossing.transformed.option("in_axes"), crossing.arguments.positional
    axes = spec.site.node if spec and spec.site else None
    whole = [i for i in range(len(arguments)) if not calls.is_mapped(crossing, i)]
    keys = [i for i in whole if is_key(arguments[i].value)]
    if not isinstance(axes, cst.Tuple | cst.List) or len(axes.elements) != len(arguments):
        raise NoFixError("`in_axes` is not written out")
    if len(keys) != 1 or (site := arguments[keys[0]].site) is None:
        raise NoFixError("the key is not an argument of its own")
    written = [editor.text(each.value) for each in axes.elements]
    size = _size(
        editor, [each for each, axis in zip(arguments, written, strict=True) if axis == "0"]
    )
    editor.replace(axes.elements[keys[0]].value, "0")
    editor.replace(site.node, splitter.split(call, site.node, size))


def _add_a_parameter(splitter: Splitter, call: Call, shared: SharedDraw, given: Handover) -> None:
    """For a lambda that takes the key from outside."""
    function, arguments = given.step.frame.function, shared.crossing.arguments
    key, root = given.expression, shared.use.lineage.root
    if function is None or function.node not in syntax.walk(call.node) or arguments.keywords:
        raise NoFixError("the mapped function is not written in the call")
    parameters = function.node.params.params
    is_plain = len(syntax.children(function.node.params)) == len(arguments.positional)
    if key is None or not is_plain or not syntax.dotted(key) or root.variable is None:
        raise NoFixError("the key is not written in the call, which finds it in a larger value")
    size = _size(splitter.editor, arguments.positional)
    append_argument(splitter, call, splitter.split(given.step, key, size))
    name = splitter.new_name(given.step, key)
    splitter.editor.insert(parameter_range(splitter, given, parameters[-1]).end, f", {name}")
    splitter.editor.replace(key, name)


def _size(editor: Editor, mapped: list[Argument]) -> str:
    """How many members there are, from an array that is mapped along its first axis."""
    for each in mapped:
        if type(each.value) is Array and each.site and syntax.dotted(each.site.node):
            return f"{editor.text(each.site.node)}.shape[0]"
    raise NoFixError("no array is at hand to give the number of keys")
