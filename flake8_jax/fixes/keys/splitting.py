"""The edits that split a key before it is used.

They change the random numbers, so every fix made of them is unsafe. None is offered unless:

- the key is written in the call, and is one key: not a batch that vmap or pmap maps over;
- it cannot be None where the new split runs;
- the split has a line of its own, in the key's scope, that runs before each use that it serves;
- a variable is rebound only in its own function, and an attribute only on a mutable object
  outside traced code.
"""

import re
from collections.abc import Sequence

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Step, stores_in
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import NONE, Array, Container, Instance
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.keys.consumption import Kind, is_key_value, kind_of
from flake8_jax.queries.keys.results import assigned_by, statement_of
from flake8_jax.queries.keys.siblings import Siblings, unpacked
from flake8_jax.queries.single_use import Use
from flake8_jax.source import syntax

MAY_CHANGE = "the random numbers that are drawn"
_NEARBY = 200  # steps


class Splitter:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._siblings = editor.facts[Siblings]
        self._definitions = editor.facts[Definitions]
        self._taken: set[Step] = set()  # the discarded keys that have been given a name

    def at(self, step: Step) -> Editor:
        if step.frame.unit.module is not self.editor.module:
            raise NoFixError("the code to change is in another file")
        self.editor.frame = step.frame
        return self.editor

    def split(self, step: Step, key: cst.CSTNode, count: int | str = 2) -> str:
        editor = self.at(step)
        counted = "" if count == 2 else f", {count}"
        return f"{naming.spelling(editor, SPLIT, key)}({editor.text(key)}{counted})"

    def new_name(self, step: Step, key: cst.CSTNode) -> str:
        """`noise_key` for `noise = ...`, or `key_noise` if the keys around it are named so."""
        editor = self.at(step)
        base = "rng" if re.search(r"rng(?!_?key)", editor.text(key)) else "key"
        results = assigned_by(statement_of(step.frame, key))
        result = (syntax.dotted(results[0]) or "").rpartition(".")[2].strip("_") if results else ""
        wanted = ["subkey" if base == "key" else "sub_rng"]
        if result and base not in result:
            nearby = step.frame.steps[max(step.index - _NEARBY, 0) : step.index + _NEARBY]
            names = [each.name or "" for each in stores_in(nearby) if is_key_value(each.value)]
            is_prefixed = any(name.startswith(f"{base}_") for name in names)
            wanted.insert(0, f"{base}_{result}" if is_prefixed else f"{result}_{base}")
        return naming.fresh(editor, *map(str.lower, wanted))

    def check(self, use: Use) -> None:
        """Raises unless the use has one key, written out, that can be split."""
        if not use.is_written or type(use.call.frame.value(use.node)) is Container:
            raise NoFixError("the key is not written in the call, which finds it in a larger value")
        self.check_single(use)

    def check_single(self, use: Use) -> None:
        call, value = use.call, use.call.frame.value(use.node)
        if _is_mapped(use) or (type(value) is Array and value.length):
            raise NoFixError("it is a batch of keys, which split does not take")
        is_certain = kind_of(call) is not Kind.UNKNOWN and not use.inner
        if not is_certain and self._may_be_none(call, use.places[0][0]):
            raise NoFixError("the key may be None, which split does not take")

    def _may_be_none(self, step: Step, name: str) -> bool:
        frame = next((f for f in step.frame.enclosing() if name in f.parameters), None)
        if frame is None or frame.function is None or self._definitions.last_store(step, (name,)):
            return False
        tests = [g.test for g in flow.guards_of(step) if isinstance(g.branch, cst.If) and g.test]
        if any(name in syntax.names_in(test) for test in tests):
            return False
        parameter = next(p for p in named_parameters(frame.function.node) if p.name.value == name)
        parts = [each for each in (parameter.default, parameter.annotation) if each]
        return any(not syntax.names_in(each).isdisjoint(("None", "Optional")) for each in parts)

    def line_of(self, step: Step, key: cst.CSTNode) -> cst.BaseStatement:
        """The statement above which a split of the key can stand."""
        editor = self.at(step)
        line = editor.line_holding(key)
        function = step.frame.function
        if function and type(function.node) is cst.Lambda:
            raise NoFixError("the key is used in a lambda, which has no room for a split")
        if line is None or type(line) is cst.While:
            raise NoFixError("the statement has no line of its own to put a split above")
        around = editor.site(key).ancestors()
        inside, names = around[: around.index(line)], syntax.names_in(key)
        if any(not names.isdisjoint(syntax.bound_in(node)) for node in inside):
            raise NoFixError("the key is a comprehension's own variable")
        tests = [node.test for node in inside if type(node) is cst.IfExp]
        tests += [node.left for node in inside if type(node) is cst.BooleanOperation]
        is_conditional = any(key not in syntax.walk(test) for test in tests)
        if is_conditional and not is_key_value(step.frame.value(key)):
            raise NoFixError("the key is used only under a condition, and may be missing")
        return line

    def can_rebind(self, step: Step, key: cst.CSTNode) -> bool:
        frame = step.frame
        if type(key) is cst.Name:
            is_local = key.value in frame.variables or key.value in frame.abandoned
            return frame.function is None or is_local
        if type(key) is not cst.Attribute or step.context.tracing or key in frame.properties:
            return False
        owner = frame.value(key.value)
        if type(owner) is not Instance or syntax.dotted(key.value) != "self":
            return False
        cls = owner.cls
        return cls.is_fully_known and not (cls.traits.frozen or cls.is_pytree or cls.traits.fields)

    def renew(self, step: Step, key: cst.CSTNode) -> None:
        """Give one use a key of its own, and leave a new key in the variable for those after it."""
        editor = self.at(step)
        if type(step) is Call and (
            self._rebind_in_split(step, key) or self._name_discard(step, key)
        ):
            return
        line, name = self.line_of(step, key), self.new_name(step, key)
        self.editor.insert_before(line, f"{editor.text(key)}, {name} = {self.split(step, key)}")
        editor.replace(key, name)

    def _rebind_in_split(self, split: Call, key: cst.CSTNode) -> bool:
        """`_, sub = split(key)` and `a, b = split(key)` get `key` among their targets."""
        targets, editor = unpacked(split), self.editor
        if targets is None:
            return False
        if unread := self._siblings.unread(split):
            editor.replace(unread[0].store.node, editor.text(key))
            return True
        count = split.arguments.get(1, "num")
        if count and not (count.site and type(count.site.node) is cst.Integer):
            return False
        if any(type(each) is not cst.Element for each in targets.elements):
            return False
        total = len(targets.elements) + 1
        editor.insert(editor.range(targets.elements[0].value).start, f"{editor.text(key)}, ")
        if count and count.site:
            editor.replace(count.site.node, str(total))
        else:
            is_named = "key" in split.arguments.keywords
            editor.insert(editor.range(key).end, f", {'num=' * is_named}{total}")
        return True

    def _name_discard(self, call: Call, key: cst.CSTNode) -> bool:
        """After `key, _ = split(key)`, the use takes the half that was thrown away."""
        split = self._siblings.maker(call, key)
        if split is None or split.context != call.context:
            return False
        for store, name, _ in self._siblings.unread(split):
            if store not in self._taken and not name.strip("_"):
                self._taken.add(store)
                name = self.new_name(call, key)
                self.editor.replace(key, name)
                self.at(store).replace(store.node, name)
                return True
        return False

    def share_out(self, uses: Sequence[tuple[Step, cst.CSTNode]]) -> None:
        """Split a key that cannot be rebound once, above its first use, into one for each."""
        (first, key), *_ = uses
        line = self.line_of(first, key)
        block = self.editor.site(line).parent
        for step, node in uses:
            is_below = type(block) is cst.Module or block in step.frame.site(node).ancestors()
            if not is_below or step.context.loop is not first.context.loop:
                raise NoFixError(
                    "the key cannot be rebound, and no one split comes before every use"
                )
        names = [self.new_name(step, node) for step, node in uses]
        split = self.split(first, key, len(uses))
        self.editor.insert_before(line, f"{', '.join(names)} = {split}")
        for (step, node), name in zip(uses, names, strict=True):
            self.at(step).replace(node, name)


def _is_mapped(use: Use) -> bool:
    """Whether the key meets a transform, or a scan, that takes one key for each lane or step."""
    call = use.call
    row = call.control_flow[0] if call.control_flow else None
    xs = (
        call.arguments.get(row.parameters.index("xs"), "xs")
        if row and "xs" in row.parameters
        else None
    )
    if xs and xs.site and use.node in syntax.walk(xs.site.node):
        return True
    arguments = [each.value for each in call.node.args] if type(call.node) is cst.Call else []
    for transformed in (crossing.transformed for crossing in call.crossings):
        if transformed.transform.label.endswith(("map", "vectorize")):
            axes = transformed.option("in_axes")
            items = axes.value.items if axes and type(axes.value) is Container else None
            pairs = zip(arguments, items or (), strict=False)
            if not any(node is use.node and axis == NONE for node, axis in pairs):
                return True
    return any(map(_is_mapped, use.inner))
