"""The fixes for JAX107. The code could only raise, and has one possible meaning."""

import libcst as cst

from flake8_jax.analysis.signatures import signature_of, spec_items
from flake8_jax.analysis.values import Transformed
from flake8_jax.finding import Edit, Fix
from flake8_jax.source.piece import Site


def rename_option(jit: Transformed, wrong: str, right: str) -> Fix | None:
    spec = jit.option(wrong)
    items = spec_items(spec) or []
    kind = str if right.endswith("names") else int
    if not spec or not spec.site or right in dict(jit.options) or not _fits(jit, items):
        return None
    keyword = getattr(spec.site.parent, "keyword", None)
    if keyword is None or spec.site.unit.module is not jit.site.unit.module:
        return None
    if any(type(item) is not kind for item in items):
        return None
    return Fix(f"Use {right}", True, (Edit(Site(keyword, spec.site.unit).range, right),))


def split_names(jit: Transformed, option: str) -> Fix | None:
    spec = jit.option(option)
    node = spec.site.node if spec and spec.site else None
    if not spec or not spec.site or spec.site.unit.module is not jit.site.unit.module:
        return None
    elements = node.elements if isinstance(node, cst.Tuple | cst.List) else ()
    text = elements[0].value if len(elements) == 1 else node
    if type(text) is not cst.SimpleString:
        return None
    names: list[object] = [name.strip() for name in text.raw_value.split(",") if name.strip()]
    if not names or not _fits(jit, names):
        return None
    listed = ", ".join(f"{text.quote}{name}{text.quote}" for name in names)
    listed = listed if elements else f"({listed}{',' * (len(names) == 1)})"
    return Fix("Split the names", True, (Edit(Site(text, spec.site.unit).range, listed),))


def _fits(jit: Transformed, items: list[object]) -> bool:
    signature = signature_of(jit.function)
    if signature is None:
        return False
    names = signature.positional[signature.positional_only :] + signature.keyword_only
    return all(item in names or item in range(len(signature.positional)) for item in items)
