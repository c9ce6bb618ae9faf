"""Building instances: constructors, dataclass fields, and what other methods store."""

from __future__ import annotations

from collections.abc import Mapping

import libcst as cst

from flake8_jax import limits
from flake8_jax.evaluation.annotations import Annotations
from flake8_jax.evaluation.runner import Runner
from flake8_jax.library import objects
from flake8_jax.library.state import STATIC_MARKS
from flake8_jax.model.classes import Class, Definition, Field, Object, StaticMark
from flake8_jax.model.frames import Call, Context, Frame, Store, stores_in
from flake8_jax.model.lattice import join, join_all, overridable
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Container,
    External,
    Instance,
    Value,
    is_unknown,
    truth,
)
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS, Kind

_DEFAULTS = frozenset({"default", "default_factory"})


class Instances:
    def __init__(self, runner: Runner, annotations: Annotations) -> None:
        self._annotations = annotations
        self._copies: dict[object, Object] = {}
        self._runner = runner
        self._made: dict[Class, dict[object, Object]] = {}
        self._first_arguments: dict[Object, Arguments] = {}
        self._fields: dict[Class, dict[str, Field]] = {}
        self._later: dict[tuple[Class, str], Value] = {}

    def generic(self, cls: Class) -> Instance:
        """The instance that stands for any other."""
        return Instance(cls.generic)

    def made_of(self, cls: Class) -> list[Object]:
        """The instances that the code is seen to construct."""
        return list(self._made.get(cls, {}).values())

    def construct(self, call: Call, cls: Class, arguments: Arguments, context: Context) -> Object:
        known = self._made.setdefault(cls, {})
        key = (context.tracing, tuple(arguments.keywords), *arguments.values())
        if key not in known and len(known) >= limits.MAX_INSTANCES and not cls.traits.fields:
            key, arguments = (context.tracing,), Arguments([], {}, is_open=True)
        if key not in known:
            made = known[key] = Object(cls, context.depth)
            self._first_arguments[made] = arguments
            self._build(made, call, arguments, context)
        elif cls.defines("__init__"):
            pairs = zip(self._first_arguments[known[key]].all(), arguments.all(), strict=True)
            own: dict[object, Argument] = {(a.site, a.unpacked): each for a, each in pairs}
            own.pop((None, None), None)
            for target in known[key].constructors:
                bound = {name: _as_given(each, own) for name, each in target.bound.items()}
                call.targets.append(target._replace(bound=bound))
        return known[key]

    def copy_of(self, original: Instance, changes: Mapping[str, Value], depth: int) -> Object:
        """Copies that are alike are one object, so that their callees run once."""
        source = original.object
        attributes = {**self.attributes(source), **changes}
        key = (source.original, depth, *attributes.items())
        if key not in self._copies:
            made = self._copies[key] = Object(source.cls, depth)
            made.attributes, made.original = attributes, source.original
            made.is_generic = source.is_generic
        return self._copies[key]

    def attributes(self, made: Object) -> dict[str, Value]:
        if made.parts and not made.attributes:
            for part in sorted(made.parts, key=lambda part: part.number):
                for name, value in list(self.attributes(part).items()):
                    made.attributes[name] = join(made.attributes.get(name, value), value)
        if made.pending is not None:
            arguments, made.pending = made.pending, None
            call = self._runner.imagined_call(made.cls.frame, made.cls.node)
            self._runner.afresh(self._build, made, call, arguments, Context())
        return made.attributes

    def _build(self, made: Object, call: Call, arguments: Arguments, context: Context) -> None:
        cls, receiver = made.cls, Argument(Instance(made))
        made.is_building, before = True, len(call.targets)
        constructor = cls.lookup("__init__")
        if cls.has_fields:
            self._fill_fields(made, Arguments([], {}, True) if constructor else arguments)
        if constructor:
            self._runner.call(call, constructor, arguments.after(receiver), context)
        elif not cls.traits.fields and not cls.is_fully_known:
            call.lost_sight = LostSight.UNKNOWN_BASE
        later = ["__post_init__"] + ["setup"] * cls.inherits(objects.LINEN_MODULE)
        for method in filter(None, map(cls.lookup, later)):
            self._runner.call(call, method, given(receiver.value), context)
        made.is_building, made.constructors = False, call.targets[before:]

    def _fill_fields(self, made: Object, arguments: Arguments) -> None:
        for position, field in enumerate(self.fields(made.cls).values()):
            argument = arguments.get(position, field.name)
            if argument and not is_unknown(argument.value):
                value = argument.value
            elif field.default is None or argument:
                given_value = argument.value if argument else UNKNOWN
                value = self._annotations.refine(given_value, field.annotation, field.frame)
            elif arguments.is_open:
                value = overridable(field.default)
            else:
                value = field.default
            made.attributes[field.name] = value

    def fields(self, cls: Class) -> dict[str, Field]:
        if cls not in self._fields:
            found = self._fields[cls] = {}
            for each in reversed(cls.lineage) if cls.has_fields else ():
                for definition in each.definitions:
                    # The members of a nested class all lie in the unit around it.
                    unit = definition.unit
                    if unit.kind is not Kind.FUNCTION or unit is each.frame.unit:
                        found.update(_fields_in(definition.evaluate()))
        return self._fields[cls]

    def may_store(self, cls: Class, name: str) -> bool:
        """Whether instances may have this attribute of their own."""
        return name in cls.stored_attributes or name in self.fields(cls)

    def stores(self, cls: Class, name: str, *, into: bool = False) -> list[Store]:
        """The methods' stores to an attribute after construction; with `into`, into it as well."""
        found = []
        for ancestor in cls.lineage:
            for definition in ancestor.definitions:
                unit = definition.unit
                if name not in unit.stored_attributes and not (
                    into and name in unit.touched_attributes
                ):
                    continue
                for frame in self.run_methods(cls, definition):
                    found += [store for store in stores_in(frame.steps) if store.attribute == name]
        return [s for s in found if into or type(s.owner) is Instance]

    def run_methods(self, cls: Class, definition: Definition) -> list[Frame]:
        """Run what a part of a class body defines, constructors aside, on any instance."""
        functions = [f for f in definition.evaluate().functions if f.name not in CONSTRUCTORS]
        runs = [self._runner.run_generic(function, self.generic(cls)) for function in functions]
        return [frame for frame in runs if frame]

    def stored_later(self, cls: Class, name: str) -> Value:
        if (cls, name) not in self._later:
            self._later[cls, name] = UNKNOWN
            self._later[cls, name] = join_all([store.value for store in self.stores(cls, name)])
        return self._later[cls, name]


def _fields_in(frame: Frame) -> dict[str, Field]:
    found = {}
    for node in frame.annotated:
        if type(node.target) is not cst.Name or _is_class_variable(node.annotation.annotation):
            continue
        default: Value | None = frame.value(node.value) if node.value else None
        is_static, is_hashed, mark = False, True, None
        call = frame.calls.get(node.value) if node.value else None
        if maker := call and _field_maker(call):
            options = maker.arguments
            has_default = not _DEFAULTS.isdisjoint(options.keywords)
            default = options.value(None, "default") if has_default else None
            is_hashed = options.keywords.keys().isdisjoint(("hash", "compare", "converter"))
            mark = _static_mark(maker)
            # Any other option, such as `metadata`, may mark the field as static.
            has_others = options.is_open or bool(options.keywords.keys() - _DEFAULTS)
            is_static = has_others and truth(options.value(None, "pytree_node")) is not True
        elif call and (default is UNKNOWN or (call.targets and type(default) is External)):
            is_static = True
        name = node.target.value
        found[name] = Field(name, node, frame, default, is_static or bool(mark), is_hashed, mark)
    return found


def _field_maker(call: Call) -> Call | None:
    """The call of `field` that a call is, or whose result it hands back."""
    if call.name in objects.FIELD_MAKERS:
        return call
    if type(call.result) is not External or len(call.targets) != 1:
        return None
    frames = call.targets[0].frame.reachable()
    found = [c for frame in frames for c in frame.calls.values() if c.name in objects.FIELD_MAKERS]
    return found[0] if len(found) == 1 else None


def _static_mark(call: Call) -> StaticMark | None:
    if call.name == objects.STATIC_FIELD_MAKER:
        return StaticMark(call, None)
    options = call.arguments.keywords.items()
    return next((StaticMark(call, k) for k, each in options if _marks_static(k, each.value)), None)


def _marks_static(keyword: str, value: Value) -> bool:
    if keyword == "metadata" and type(value) is Container and value.keys and value.items:
        return any(map(_marks_static, map(str, value.keys), value.items))
    return keyword in STATIC_MARKS and truth(value) is STATIC_MARKS[keyword]


def _is_class_variable(annotation: cst.BaseExpression) -> bool:
    outer = annotation.value if type(annotation) is cst.Subscript else annotation
    written = outer.value if type(outer) is cst.SimpleString else syntax.dotted(outer)
    return "ClassVar" in (written or "")


def _as_given(first: Argument, own: Mapping[object, Argument]) -> Argument:
    """The argument of a later call that stands where this one did in the first."""
    if first.packed is not None:
        packed = {key: _as_given(each, own) for key, each in first.packed.items()}
        return Argument(first.value, packed=packed)
    return own.get((first.site, first.unpacked), first).with_value(first.value)
