"""How arguments bind to parameters, and how JAX reads a static or donate spec."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import libcst as cst

from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Const,
    Container,
    Function,
    Instance,
    Method,
    Partial,
    Transformed,
    Value,
)
from flake8_jax.source import syntax


@dataclass(slots=True)
class Arguments:
    positional: list[Argument]
    keywords: dict[str, Argument]
    is_open: bool = False  # there may be more, through `*` or `**`
    rest: Value = UNKNOWN  # what each of those that come through `*` is

    def get(self, position: int | None, keyword: str | None = None) -> Argument | None:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return self.keywords.get(keyword or "")

    def value(self, position: int | None, keyword: str | None = None) -> Value:
        argument = self.get(position, keyword)
        return argument.value if argument else UNKNOWN

    def all(self) -> list[Argument]:
        return [*self.positional, *self.keywords.values()]

    def values(self) -> list[Value]:
        return [each.value for each in (self.all() if self.keywords else self.positional)]

    def after(self, *first: Argument) -> "Arguments":
        return Arguments([*first, *self.positional], self.keywords, self.is_open, self.rest)

    def dropping(self, count: int) -> "Arguments":
        return Arguments(self.positional[count:], self.keywords, self.is_open, self.rest)

    def map(self, change: Callable[[int | str, Value], Value]) -> "Arguments":
        """New values for the same arguments; `change` gets each one's position or keyword."""
        positional = [a.with_value(change(i, a.value)) for i, a in enumerate(self.positional)]
        keywords = {k: a.with_value(change(k, a.value)) for k, a in self.keywords.items()}
        return Arguments(positional, keywords, self.is_open)

    def items(self) -> Iterator[tuple[int | str, Argument]]:
        yield from enumerate(self.positional)
        yield from self.keywords.items()


def given(*values: Value) -> Arguments:
    return Arguments([Argument(value) for value in values], {})


class Signature(NamedTuple):
    positional: tuple[str, ...]
    positional_only: int
    keyword_only: tuple[str, ...]
    star: str | None
    double_star: str | None
    optional: frozenset[str]

    @property
    def keywords(self) -> tuple[str, ...]:
        """The parameters that can be passed by name."""
        return self.positional[self.positional_only :] + self.keyword_only

    def without(self, count: int, keywords: tuple[str, ...] = ()) -> "Signature":
        """What is left once a partial or a method has bound some arguments."""
        rest = self.positional[count:]
        cut = min((rest.index(name) for name in keywords if name in rest), default=len(rest))
        return self._replace(
            positional=rest[:cut],
            positional_only=max(self.positional_only - count, 0),
            keyword_only=rest[cut:] + self.keyword_only,
            star=self.star if cut == len(rest) else None,
            optional=self.optional.union(keywords),
        )

    def name_of(self, key: int | str) -> str | None:
        if isinstance(key, str):
            return key
        return self.positional[key] if 0 <= key < len(self.positional) else None

    def accepts(self, arguments: Arguments) -> bool:
        count, given = len(arguments.positional), arguments.keywords.keys()
        needed = {*self.positional[count:], *self.keyword_only} - self.optional
        fits = bool(self.star) or count <= len(self.positional)
        return fits and needed <= given and (bool(self.double_star) or given <= {*self.keywords})

    def bind(self, arguments: Arguments) -> dict[str, Argument]:
        bound = dict(zip(self.positional, arguments.positional, strict=False))
        named = self.keywords
        extra: dict[int | str, Argument] = {}
        for name, argument in arguments.keywords.items():
            if name in named:
                bound[name] = argument
            else:
                extra[name] = argument
        if self.star:
            rest = arguments.positional[len(self.positional) :]
            items = tuple([each.value for each in rest])
            packed = Container("tuple", items)
            if arguments.is_open:
                element = UNKNOWN if items else arguments.rest
                packed = Container("tuple", element=element, leading=items)
            bound[self.star] = Argument(packed, packed=dict(enumerate(rest)))
        if self.double_star:
            known = Container("dict", tuple([e.value for e in extra.values()]), keys=tuple(extra))
            value = Container("dict") if arguments.is_open else known
            bound[self.double_star] = Argument(value, packed=extra)
        return bound


def declared_signature(node: cst.FunctionDef | cst.Lambda) -> Signature:
    return _signature(node.params)


@lru_cache(maxsize=256)  # not of the function, whose whole body would be kept
def _signature(params: cst.Parameters) -> Signature:
    positional = [*params.posonly_params, *params.params]
    return Signature(
        tuple([each.name.value for each in positional]),
        len(params.posonly_params),
        tuple([each.name.value for each in params.kwonly_params]),
        params.star_arg.name.value if type(params.star_arg) is cst.Param else None,
        params.star_kwarg.name.value if params.star_kwarg else None,
        frozenset(
            [each.name.value for each in (*positional, *params.kwonly_params) if each.default]
        ),
    )


def is_left_to_subclasses(function: Value, receiver: Value) -> bool:
    """An abstract method or a protocol's, on an instance that may belong to any subclass."""
    is_any = type(receiver) is Instance and receiver.object.is_generic
    if not is_any or type(function) is not Function or function.closure.owner is None:
        return False
    return syntax.is_stub(function.node)


def signature_of(value: Value) -> Signature | None:
    """What `inspect.signature` would see."""
    if type(value) is Function:
        return signature_of(value.wraps) if value.wraps else declared_signature(value.node)
    if type(value) is Transformed:
        return signature_of(value.function)
    if type(value) is Method and (inner := signature_of(value.function)):
        return None if is_left_to_subclasses(value.function, value.receiver) else inner.without(1)
    if type(value) is Instance and (inner := signature_of(value.cls.lookup("__call__") or UNKNOWN)):
        return inner.without(1)
    if type(value) is Partial and not value.is_open and (inner := signature_of(value.function)):
        return inner.without(len(value.positional), tuple(name for name, _ in value.keywords))
    return None


def spec_items(spec: Argument | None) -> list[object] | None:
    """The numbers or names in a spec; None if it cannot be read."""
    if spec is None:
        return []
    value = spec.value
    items = value.items if type(value) is Container else (value,)
    if items is None or any(type(item) is not Const for item in items):
        return None
    return [item.value for item in items if type(item) is Const]


def selected(
    transformed: Transformed, numbers_option: str, names_option: str | None, arguments: Arguments
) -> set[int | str] | None:
    """The positions and keywords of the arguments that a spec picks; None if unknown."""
    by_number, by_name = transformed.option(numbers_option), transformed.option(names_option)
    if not by_number and not by_name:
        return None if transformed.is_open else set()
    numbers, names = spec_items(by_number), spec_items(by_name)
    if numbers is None or names is None or transformed.is_open:
        return None
    if not all(isinstance(n, int) for n in numbers) or not all(isinstance(n, str) for n in names):
        return None
    positions = {number for number in numbers if isinstance(number, int)}
    keywords = {name for name in names if isinstance(name, str)}
    signature = signature_of(transformed.function)
    # JAX infers one kind of spec from the other, unless both are given.
    is_inferred = bool(names_option) and not (by_number and by_name)
    if is_inferred and not signature and _may_come_the_other_way(positions, keywords, arguments):
        return None
    if signature and not signature.double_star and not keywords.issubset(signature.keywords):
        return None  # JAX rejects the spec
    if signature and not signature.star and max(positions, default=-1) >= len(signature.positional):
        return None
    if any(position < 0 for position in positions):
        # Releases disagree on whether these count from the call or from the signature.
        count = len(arguments.positional)
        if arguments.keywords or arguments.is_open:
            return None
        if signature and not signature.star and count != len(signature.positional):
            return None
        positions = {position % count for position in positions} if count else set()
    if is_inferred and signature:
        for position, name in enumerate(signature.positional):
            if position >= signature.positional_only and (
                position in positions or name in keywords
            ):
                positions.add(position)
                keywords.add(name)
    return {*positions, *keywords}


def _may_come_the_other_way(positions: set[int], keywords: set[str], arguments: Arguments) -> bool:
    """Whether a call may pass by position what a spec names, or by keyword what it numbers."""
    if keywords:
        return bool(arguments.positional) and not keywords <= arguments.keywords.keys()
    return bool(arguments.keywords) and max(positions, default=-1) >= len(arguments.positional)


def static_keys(transformed: Transformed, arguments: Arguments) -> set[int | str] | None:
    row = transformed.transform
    return selected(transformed, row.numbers, row.names, arguments)
