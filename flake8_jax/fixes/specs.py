"""The fixes for JAX107. The code could only raise, and has one possible meaning."""

import libcst as cst

from flake8_jax.finding import Edit, Fix, Range
from flake8_jax.fixes.edit.editor import as_written, tuple_of
from flake8_jax.model.signatures import signature_of, spec_items
from flake8_jax.model.values import Transformed
from flake8_jax.source.piece import Site


def rename_option(jit: Transformed, wrong: str, right: str) -> Fix | None:
    site, items = _written(jit, wrong), spec_items(jit.option(wrong)) or []
    argument = site.parent if site else None
    if not site or type(argument) is not cst.Arg or not argument.keyword:
        return None
    kind = str if right.endswith("names") else int
    if jit.is_open or right in dict(jit.options) or argument.keyword.value != wrong:
        return None
    if any(type(item) is not kind for item in items) or not _fits(jit, items):
        return None
    written = Site(argument, site.unit)
    start = written.range.start
    edit = Edit(Range(start, start._replace(column=start.column + len(wrong))), right)
    return Fix(f"Use {right}", (edit,)) if written.text.startswith(wrong) else None


def split_names(jit: Transformed, option: str) -> Fix | None:
    site = _written(jit, option)
    if site is None:
        return None
    node = site.node
    elements: list[cst.CSTNode] = []
    if isinstance(node, cst.Tuple | cst.List):
        elements += [each.value for each in node.elements]
    edits = []
    for string in [Site(each, site.unit) for each in elements or [node]]:
        text = as_written(string) if type(string.node) is cst.SimpleString else None
        if text is None or (elements and string.is_parenthesized):
            return None
        names = [name.strip() for name in text.raw_value.split(",") if name.strip()]
        if not names or not _fits(jit, list(names)):
            return None
        quoted = [f"{text.quote}{name}{text.quote}" for name in names]
        listed = ", ".join(quoted) if elements else tuple_of(quoted)
        if string.is_parenthesized:
            listed = tuple_of(quoted)[1:-1]
        edits.append(Edit(string.range, listed))
    return Fix("Split the names", tuple(edits))


def _written(jit: Transformed, option: str) -> Site | None:
    """Where the option's value is written, if that is in the same file."""
    spec = jit.option(option)
    site = spec.site if spec else None
    return site if site and site.unit.module is jit.site.unit.module else None


def _fits(jit: Transformed, items: list[object]) -> bool:
    signature = signature_of(jit.function)
    if signature is None:
        return False
    names = signature.keywords
    return all(item in names or item in range(len(signature.positional)) for item in items)
