"""What it costs a class that its jitted methods make self static."""

from typing import NamedTuple

from flake8_jax.dataflow import uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.library.objects import Hashing
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Array, Instance, Method, Value
from flake8_jax.queries import frequency
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness import equality
from flake8_jax.queries.staleness.histories import Histories
from flake8_jax.queries.staleness.jits import Jits
from flake8_jax.queries.staleness.jitted_methods import JittedMethod, JittedMethods
from flake8_jax.source.piece import Site


class Harm(NamedTuple):
    raises: bool
    attribute: tuple[str, Value] | None = None  # that makes the hash raise


class StaticSelves:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._harm: dict[Class, Harm | None] = {}
        self._inherits: dict[Class, bool] = {}

    def harm(self, cls: Class) -> Harm | None:
        """None for a value that is built to be static."""
        if cls not in self._harm:
            self._harm[cls] = self._find_harm(cls)
        return self._harm[cls]

    def _find_harm(self, cls: Class) -> Harm | None:
        if attribute := equality.unhashable_attribute(self._facts, cls):
            return Harm(True, attribute)
        kind = cls.traits.hashing
        if kind is Hashing.UNKNOWN:
            return Harm(False) if self._is_plain(cls) else None
        if kind is Hashing.VALUE:
            return None
        methods = self._facts[JittedMethods]
        children = methods.subclasses(cls)
        is_mixin = children and all(each.traits.hashing is not kind for each in children)
        return None if is_mixin else Harm(kind is Hashing.UNHASHABLE)

    def _is_plain(self, cls: Class) -> bool:
        """With a base that cannot be read, a class still shows that it is no frozen value."""
        if cls.defines("__hash__") or cls.defines("__eq__"):
            return False
        if any(each.decorators or each.node.keywords for each in cls.lineage):
            return False
        definitions = [d for each in cls.lineage for d in each.members.get("__init__", ())]
        stored = {name for each in definitions for name in each.unit.stored_attributes}
        # Equinox lets `__init__` set the fields that the class declares.
        return any(not self._is_declared(cls, name) for name in stored)

    def _is_declared(self, cls: Class, name: str) -> bool:
        definitions = [d for each in cls.lineage for d in each.definitions if name in d.unit.words]
        targets = [node.target for each in definitions for node in each.evaluate().annotated]
        return any(getattr(each, "value", None) == name for each in targets)

    def methods(self, cls: Class) -> list[JittedMethod]:
        """Those of its own whose static self has a cost, and is not known to go stale."""
        marked = [each for each in self._facts[JittedMethods].of(cls) if each.is_marked_static]
        if not marked or not self.harm(cls):
            return []
        stale = self._facts[Histories]
        found = [(method, stale.of_self(method.jit)) for method in marked]
        return [method for method, each in found if not (each and each.is_likely)]

    def follows_its_base(self, cls: Class) -> bool:
        """Whether a base class already makes self static, and so has the finding."""
        for each in reversed(cls.lineage) if cls not in self._inherits else ():
            if each not in self._inherits:
                bases = [base for base in each.bases if type(base) is Class]
                self._inherits[each] = any(map(self._passes_it_on, bases))
        return self._inherits[cls]

    def _passes_it_on(self, base: Class) -> bool:
        is_marked = any(each.is_marked_static for each in self._facts[JittedMethods].of(base))
        return self._inherits.get(base, False) or (is_marked and self.harm(base) is not None)

    def built_in_a_loop(self, method: JittedMethod) -> Site | None:
        """Where the objects that the method is called on are made, if that happens many times."""
        for call in self._facts[Jits].calls.get(method.jit.site.node, ()):
            receiver = _receiver(call)
            birth = receiver.birth if type(receiver) is Instance else None
            if birth and birth.frame.unit.module is self._facts.module:
                made = birth.frame.calls.get(birth.node)
                is_often = made is not None and bool(frequency.repeats(made))
                if is_often and frequency.minds_recompiles(call.frame):
                    return birth.frame.site(birth.node)
        return None

    def arrays_read(self, method: JittedMethod) -> list[str]:
        """The attributes of self that the method reads, and that hold arrays."""
        tops = self._facts.program.traces.get(method.jit.site.node, [])[:1]
        selves = [this for top in tops if top.steps and (this := graph_of(top).receiver)]
        fields = [use.user for this in selves for use in uses.uses(this) if use.user]
        arrays = [each.key for each in fields if type(each.value) is Array]
        return list(dict.fromkeys(key for key in arrays if type(key) is str))


def _receiver(call: Call) -> Value:
    return call.callee.receiver if type(call.callee) is Method else call.callee
