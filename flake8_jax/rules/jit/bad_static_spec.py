"""JAX107: a static, donate or sharding spec does not fit the function or the call."""

from collections.abc import Callable, Iterator
from functools import partial

import libcst as cst

from flake8_jax.finding import Fix
from flake8_jax.fixes import specs
from flake8_jax.library.contracts import Form
from flake8_jax.library.transforms import DONATED_NAMES, DONATED_NUMBERS, JIT_OPTIONS
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import Signature, signature_of, spec_items
from flake8_jax.model.values import Argument, Container, Transformed, unwrap
from flake8_jax.queries.transforms.specs import with_function
from flake8_jax.rules.base import Rule
from flake8_jax.rules.transforms import misfits

_Problem = tuple[Argument, str, Callable[[Call], Fix] | None]


class BadStaticSpec(Rule):
    code = "JAX107"
    raises = True
    no_fix = "the code does not show which parameter is meant"

    def visit_Call(self, node: cst.Call | cst.Decorator) -> None:
        misfits.report_at_call(self, self.call(node), for_compiler=True)
        jit = self.call(node).result
        if type(jit) is not Transformed or jit.site.node is not node:
            return
        for misfit in with_function(self.facts, jit):
            if misfit.spec.is_for_compiler and misfit.spec.form is Form.ENTRIES:
                misfits.report_at_transform(self, jit, misfit)
        for spec, problem, fix in _problems(jit):
            is_ours = spec.site and spec.site.unit.module is self.facts.module
            at = spec.site if spec.site and is_ours else node
            self.report(at, problem, partial(fix, self.call(node)) if fix else None)

    visit_Decorator = visit_Call


def _problems(jit: Transformed) -> Iterator[_Problem]:
    row = jit.transform
    spec = jit.option(row.numbers)
    is_list = spec and type(spec.value) is Container and spec.value.kind == "list"
    if spec and is_list and row.label == "checkpoint":
        yield spec, f"checkpoint raises on a list for {row.numbers}. Use a tuple", None
    if not row.checks_spec:
        return
    for name, option in jit.options:
        if name.startswith(("static", "donate")) and name not in (
            row.numbers,
            row.names,
            *JIT_OPTIONS,
        ):
            yield (
                option,
                f"{row.label} has no option `{name}`, so it raises. Check the spelling",
                None,
            )
    signature = signature_of(jit.function)
    for numbers, names in ((row.numbers, row.names), (DONATED_NUMBERS, DONATED_NAMES)):
        if spec := jit.option(numbers):
            # pmap ignores a donated position that the function lacks.
            is_checked = row.label != "pmap" or numbers != DONATED_NUMBERS
            yield from _check_numbers(jit, spec, numbers, names, signature if is_checked else None)
        if names and (spec := jit.option(names)):
            yield from _check_names(jit, spec, numbers, names, signature)
    yield from _check_overlap(jit, signature)


def _check_numbers(
    jit: Transformed, spec: Argument, numbers: str, names: str | None, signature: Signature | None
) -> Iterator[_Problem]:
    for item in spec_items(spec) or ():
        if isinstance(item, str) and names:
            message = f"{numbers} holds the name {item!r}, so {_raises(jit)}. Use {names}"
            yield spec, message, partial(specs.rename_option, jit=jit, wrong=numbers, right=names)
        elif not isinstance(item, int):
            yield spec, f"{numbers} holds {item!r}, so {_raises(jit)}. Give positions", None
        elif signature and not signature.star:
            count = len(signature.positional)
            if not -count <= item < count:
                message = (
                    f"{numbers} holds {item}, but {_function(jit)} has {count} positional "
                    f"parameter{'s' * (count != 1)}, so {_raises(jit)}. Positions count from 0"
                )
                yield spec, message, None


def _check_names(
    jit: Transformed, spec: Argument, numbers: str, names: str, signature: Signature | None
) -> Iterator[_Problem]:
    for item in spec_items(spec) or ():
        if not isinstance(item, str):
            message = (
                f"{names} holds {item!r}, which is not a name, so {_raises(jit)}. Use {numbers}"
            )
            yield spec, message, partial(specs.rename_option, jit=jit, wrong=names, right=numbers)
        elif signature is None or item in signature.keywords:
            continue
        elif item in signature.positional and not signature.double_star:
            message = f"`{item}` is positional-only, so {_raises(jit)} on its name. Use {numbers}"
            yield spec, message, None
        elif "," in item and not signature.double_star:
            message = (
                f"{names} holds the one name {item!r}, so {_raises(jit)}. Use a tuple of names"
            )
            yield spec, message, partial(specs.split_names, jit=jit, option=names)
        elif not signature.double_star or item == signature.star:
            message = (
                f"{names} holds {item!r}, which is not a parameter of {_function(jit)}, so "
                f"{_raises(jit)}. Its parameters are: {', '.join(signature.keywords) or 'none'}"
            )
            yield spec, message, None


def _check_overlap(jit: Transformed, signature: Signature | None) -> Iterator[_Problem]:
    def named(numbers: str, names: str | None) -> set[object]:
        items = [i for option in (numbers, names) for i in spec_items(jit.option(option)) or ()]
        return {signature.name_of(i) or i if signature and type(i) is int else i for i in items}

    both = named(jit.transform.numbers, jit.transform.names) & named(DONATED_NUMBERS, DONATED_NAMES)
    if both and (spec := jit.option(DONATED_NUMBERS) or jit.option(DONATED_NAMES)):
        name = min(map(str, both))
        yield spec, f"`{name}` is both static and donated, so {_raises(jit)}. Choose one", None


def _function(jit: Transformed) -> str:
    return f"`{getattr(unwrap(jit), 'name', 'the function')}`"


def _raises(jit: Transformed) -> str:
    return f"{jit.transform.label} raises"
