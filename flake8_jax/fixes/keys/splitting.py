"""The edits that split a key before it is used.

They change the random numbers, so every fix made of them is unsafe. None is offered unless:

- the key is written in the call, and is one key: not a batch that vmap or pmap maps over;
- it cannot be None where the new split runs;
- the split has a line of its own, in the key's scope, that runs before each use that it serves;
- a variable is rebound only in its own function, and an attribute only on a mutable object
  outside traced code.
"""

from collections.abc import Sequence

import libcst as cst

from flake8_jax.dataflow import calls, conditions, origins
from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Call, Step
from flake8_jax.model.values import Array, Instance, is_key
from flake8_jax.queries.keys import slips
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Handover
from flake8_jax.queries.keys.tree import KeyTree, steps_to
from flake8_jax.source import syntax
from flake8_jax.source.syntax import named_parameters

MAY_CHANGE = "the random numbers that are drawn"


class Splitter:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._tree = editor.facts[KeyTree]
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
        base = "rng" if "rng" in (text := editor.text(key)) and "key" not in text else "key"
        wanted = ["subkey" if base == "key" else "sub_rng"]
        if (result := _result_name(step, key)) and base not in result:
            assigned = graph_of(step.frame).assignments.values()
            names = [each.store.name or "" for each in assigned if is_key(each.value.value)]
            is_prefixed = any(name.startswith(f"{base}_") for name in names)
            wanted.insert(0, f"{base}_{result}" if is_prefixed else f"{result}_{base}")
        bound = step.targets[0].bound if type(step) is Call and step.targets else {}
        parameters = [name for name, each in bound.items() if each.site and each.site.node is key]
        wanted[-1:-1] = [name for name in parameters if name != base and base in name]
        if type(step) is Call and (callee := syntax.dotted(getattr(step.node, "func", None))):
            wanted.append(f"{callee.rpartition('.')[2].strip('_')}_{base}")
        return naming.fresh(editor, *map(str.lower, wanted))

    def written(self, given: Handover) -> cst.CSTNode:
        """The key's expression. Raises unless it is one key, written out, that can be split."""
        key, consumer = node_of(given.step.frame, given.expression), given.consumer
        if given.expression is None or key is None:
            raise NoFixError("the key is not written in the call, which finds it in a larger value")
        ours, taken = (self._tree.lineages(n, consumer.node)[0] for n in (key, consumer.key))
        is_batch = ours.is_batch or (type(key.value) is Array and key.value.length is not None)
        if is_batch or ours.address is not taken.address or _is_mapped(consumer.node):
            raise NoFixError("it is a batch of keys, which split does not take")
        if (consumer.node.via or consumer.usage is Usage.UNSEEN) and _may_be_none(given, key):
            raise NoFixError("the key may be None, which split does not take")
        return given.expression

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
        if is_conditional and not is_key(step.frame.value(key)):
            raise NoFixError("the key is used only under a condition, and may be missing")
        return line

    def renew(self, given: Handover) -> None:
        """Give one use a key of its own, and leave a new key in the variable for those after it."""
        step, key = given.step, self.written(given)
        editor = self.at(step)
        if self._rebind_in_split(given.consumer.node, key) or self._name_discard(given, key):
            return
        line, name = self.line_of(step, key), self.new_name(step, key)
        editor.insert_before(line, f"{editor.text(key)}, {name} = {self.split(step, key)}")
        editor.replace(key, name)

    def _rebind_in_split(self, split: Node, key: cst.CSTNode) -> bool:
        """`_, sub = split(key)` and `a, b = split(key)` get `key` among their targets."""
        editor, statement = self.editor, split.site.parent
        if split.name != SPLIT or split.via or type(statement) is not cst.Assign or not split.call:
            return False
        targets = statement.targets[0].target
        if type(targets) is not cst.Tuple or len(statement.targets) > 1:
            return False
        if unread := slips.unread_halves(split):
            editor.replace(unread[0].store.node, editor.text(key))
            return True
        count = split.call.arguments.get(1, "num")
        if count and not (count.site and type(count.site.node) is cst.Integer):
            return False
        if any(type(each) is not cst.Element for each in targets.elements):
            return False
        total = len(targets.elements) + 1
        editor.insert(editor.range(targets.elements[0].value).start, f"{editor.text(key)}, ")
        if count and count.site:
            editor.replace(count.site.node, str(total))
        else:
            is_named = "key" in split.call.arguments.keywords
            editor.insert(editor.range(key).end, f", {'num=' * is_named}{total}")
        return True

    def _name_discard(self, given: Handover, key: cst.CSTNode) -> bool:
        """After `key, _ = split(key)`, the use takes the half that was thrown away."""
        half = node_of(given.step.frame, key)
        split = half.inputs[0] if half and half.op is Op.FIELD else None
        if split is None or split.name != SPLIT or split.step.context != given.step.context:
            return False
        for store, name in slips.unread_halves(split):
            if store not in self._taken and not name.strip("_"):
                self._taken.add(store)
                name = self.new_name(given.step, key)
                self.editor.replace(key, name)
                self.at(store).replace(store.node, name)
                return True
        return False

    def share_out(self, uses: Sequence[Handover]) -> None:
        """Split a key that cannot be rebound once, above its first use, into one for each."""
        written = [(each.step, self.written(each)) for each in uses]
        if len({each.name for each in uses}) > 1:
            raise NoFixError("the uses reach the key through different variables")
        (first, key), *_ = written
        line = self.line_of(first, key)
        block = self.editor.site(line).parent
        for step, node in written:
            is_below = type(block) is cst.Module or block in step.frame.site(node).ancestors()
            if not is_below or step.context.loop is not first.context.loop:
                raise NoFixError("the key cannot be rebound, and no split comes before every use")
        names = [self.new_name(step, node) for step, node in written]
        split = self.split(first, key, len(uses))
        self.editor.insert_before(line, f"{', '.join(names)} = {split}")
        for (step, node), name in zip(written, names, strict=True):
            self.at(step).replace(node, name)


def can_rebind(given: Handover) -> bool:
    """Whether the key's variable or attribute can be assigned where it is used."""
    step, key = given.step, given.expression
    frame = step.frame
    if type(key) is cst.Name:
        is_local = key.value in frame.variables or key.value in frame.abandoned
        return frame.function is None or is_local
    if type(key) is not cst.Attribute or key in frame.calls:
        return False
    runs = frame.by_unit[frame.unit]
    if any(each.context.tracing for each in runs if each.function == frame.function):
        return False
    owner = frame.value(key.value)
    if type(owner) is not Instance or syntax.dotted(key.value) != "self":
        return False
    cls = owner.cls
    return cls.is_fully_known and not (cls.traits.frozen or cls.is_pytree or cls.traits.fields)


def _result_name(step: Step, key: cst.CSTNode) -> str:
    """The first name that the statement around a key assigns to."""
    for node in step.frame.site(key).ancestors():
        if isinstance(node, cst.Assign | cst.AnnAssign | cst.AugAssign):
            target = node.targets[0].target if isinstance(node, cst.Assign) else node.target
            first = next(iter(syntax.targets(target)), None)
            return (syntax.dotted(first) or "").rpartition(".")[2].strip("_")
        if isinstance(node, cst.BaseStatement | cst.Lambda):
            break
    return ""


def _is_mapped(consumer: Node) -> bool:
    """Whether the library function itself is mapped, and so takes a key for each member."""
    call = steps_to(consumer)[-1]
    return type(call) is Call and any(map(calls.maps, call.crossings))


def _may_be_none(given: Handover, key: Node) -> bool:
    if any(key in each.operands for each in conditions.path(given.step)):
        return False
    for each in (key, *origins.origins(key)):
        function = each.frame.function if each.op is Op.PARAMETER else None
        for parameter in named_parameters(function.node) if function else ():
            parts = filter(None, (parameter.default, parameter.annotation))
            words = {name for part in parts for name in syntax.names_in(part)}
            if parameter.name is each.syntax and not words.isdisjoint(("None", "Optional")):
                return True
    return False
