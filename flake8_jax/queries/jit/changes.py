"""Which variables and attributes some code is seen to change, itself or through what it calls.

Objects are told apart by the words that lead to them: `self.log[0]` is reached by `self` and
by `.log`. Two things of one name are taken for one, which can only withhold a fix.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import libcst as cst

from flake8_jax.library.names import last_part, words
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Step, Store
from flake8_jax.model.values import Array, Callable, Container, Tree, Value, is_jax
from flake8_jax.queries import purity
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS, Kind, Unit
from flake8_jax.source.piece import piece_of

ANY_ATTRIBUTE = "its attributes"
_FILLING = words("append appendleft extend insert add")  # they leave their arguments as they are
# Optax's `update` returns its result; a dict's stands alone, as any call for an effect does.
_MUTATORS = (CONTAINER_MUTATORS - {"update"}) | words("popleft popitem")
_ADVANCING = words("builtins.next heapq.heappop")


@dataclass
class Changed:
    words: set[str] = field(default_factory=set)  # objects that change in place
    rebound: set[str] = field(default_factory=set)  # through `global` or `nonlocal`


def is_immutable(value: Value) -> bool:
    if type(value) is Container:
        return value.kind == "tuple" and all(map(is_immutable, value.items or (value.element,)))
    return purity.is_constant(value) or (type(value) is Array and is_jax(value))


def words_of(node: cst.CSTNode | None) -> set[str]:
    """Those of `a.b[c].d`, or of each such path in a display."""
    if type(node) is cst.Name:
        return {node.value}
    if type(node) is cst.Attribute:
        return words_of(node.value) | {f".{node.attr.value}"}
    if type(node) is cst.Subscript:
        return words_of(node.value)
    if isinstance(node, cst.Tuple | cst.List | cst.Dict):
        return {word for element in node.elements for word in words_of(element.value)}
    return set()


class Changes:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        script = (f for f in facts.frames if f.unit.kind is Kind.STATEMENT and not f.parent)
        self._script = [each for each in script if each.unit.module is facts.module][:1]
        self._of_frames: dict[Frame, Changed] = {}
        self._of_steps: dict[int, Changed] = {}
        self._anywhere: set[str] | None = None

    def of_steps(self, steps: list[Step]) -> Changed:
        if id(steps) not in self._of_steps:
            changed = self._of_steps[id(steps)] = Changed()
            for step in steps:
                if type(step) is Store and _is_in_place(step):
                    changed.words |= words_of(step.node)
                elif type(step) is Call:
                    self._add_call(changed, step)
            for unit in {step.frame.unit for step in steps}:
                changed.words |= _deleted_in(unit)
            changed.words = self.with_aliases(steps[0].frame, changed.words) if steps else set()
        return self._of_steps[id(steps)]

    def anywhere(self) -> set[str]:
        """The globals and attributes that any code in sight changes."""
        if self._anywhere is None:
            self._anywhere = {f".{name}" for name in self._facts.module.changed_attributes}
            for frame in self._facts.frames:
                changed = self._outside(frame) if frame.function else self.of_steps(frame.steps)
                self._anywhere |= changed.words | changed.rebound
        return self._anywhere

    def with_aliases(self, frame: Frame, found: Iterable[str]) -> set[str]:
        """These words, and those of the objects that their variables were given to hold."""
        queue = list(found)
        seen = set(queue)
        for word in queue:
            for scope in (*frame.enclosing(), *self._script):
                for store in self._facts[Definitions].stores(scope, word):
                    queue += (fresh := _held_by(store) - seen)
                    seen |= fresh
        return seen

    def _add_call(self, changed: Changed, call: Call) -> None:
        for frame, bound, _ in call.targets:
            inner, outside = self.of_steps(frame.steps), self._outside(frame)
            changed.words |= outside.words
            changed.rebound |= outside.rebound
            for name in inner.words.intersection(bound):
                site = bound[name].site
                changed.words |= words_of(site.node if site else getattr(call.node, "func", None))
        arguments = call.arguments.all()
        if any(each.transformed.transform.lifts_modules for each in call.crossings):
            changed.words |= {w for a in arguments if a.site for w in words_of(a.site.node)}
        if (call.targets and not call.is_opaque) or call.name == "builtins.print":
            return
        if call.name == "builtins.setattr":
            changed.words.add(f".{getattr(call.arguments.value(1), 'value', ANY_ATTRIBUTE)}")
        is_filling = call.method_name in _FILLING
        if purity.is_pure_call(call):
            return
        is_for_effect = type(call.site.parent) is cst.Expr or "out" in call.arguments.keywords
        if is_for_effect or call.method_name in _MUTATORS or call.name in _ADVANCING:
            if not is_immutable(call.frame.value(call.receiver)):
                changed.words |= words_of(call.receiver)
            for each in () if is_filling else arguments:
                if each.site and not is_immutable(each.value) and type(each.value) is not Tree:
                    changed.words |= words_of(each.site.node)

    def _outside(self, frame: Frame) -> Changed:
        """What a function changes beyond its own variables, and the object that it constructs."""
        if frame not in self._of_frames:
            inner = self.of_steps(frame.steps)
            local = frame.variables.keys() - frame.outer_names
            is_building = frame.function is not None and frame.function.name in CONSTRUCTORS
            found = {word for word in inner.words - local if not (is_building and word[0] == ".")}
            self._of_frames[frame] = Changed(found, inner.rebound | frame.outer_names)
        return self._of_frames[frame]


def _deleted_in(unit: Unit) -> set[str]:
    """Evaluation leaves no step for a `del`, so each one counts for all the code around it."""
    statements = piece_of(unit).statements if "del" in unit.words else ()
    nodes = [node for each in statements for node in syntax.walk(each) if type(node) is cst.Del]
    targets = [target for node in nodes for target in syntax.targets(node.target)]
    return {word for each in targets if type(each) is not cst.Name for word in words_of(each)}


def _is_in_place(store: Store) -> bool:
    """Unlike an assignment, `w *= 2` changes the object, if that is a list or a NumPy array."""
    if purity.changes_an_object(store):
        return True
    before = store.frame.value(store.node)
    is_augmented = store.source is None and type(store.site.parent) is cst.AugAssign
    return is_augmented and not is_immutable(before) and not is_jax(before)


def _held_by(store: Store) -> set[str]:
    is_holder = isinstance(store.value, Callable) or not is_immutable(store.value)
    if type(store.node) is not cst.Name or store.in_place or not is_holder:
        return set()
    parent = store.site.parent
    return _kept_in(store.frame, parent.iter if type(parent) is cst.For else store.source)


def _kept_in(frame: Frame, node: cst.CSTNode | None) -> set[str]:
    """A constructor keeps its arguments, and so does whatever makes a function."""
    call = frame.calls.get(node) if node else None
    if call is None or type(node) is not cst.Call:
        return words_of(node)
    is_constructor = last_part(syntax.dotted(node.func) or "")[:1].isupper()
    if not (is_constructor or type(call.callee) is Class or isinstance(call.result, Callable)):
        return set()
    values = [(each.value, frame.value(each.value)) for each in node.args]
    kept = [n for n, value in values if isinstance(value, Callable) or not is_immutable(value)]
    return {word for each in kept for word in _kept_in(frame, each)}
