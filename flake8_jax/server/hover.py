"""What a hover shows: the rule's page, headed by what can be done about this finding."""

import re
from collections.abc import Iterable, Iterator

from lsprotocol import types
from markdown_it import MarkdownIt

from flake8_jax.finding import Finding
from flake8_jax.frontend import pages

_MARKUP = re.compile(r"[\\`*_\[\]<>&!~$]")


def describe(findings: Iterable[Finding], kind: types.MarkupKind) -> types.MarkupContent:
    text = "\n\n---\n\n".join(map(_page, {each.code: each for each in findings}.values()))
    is_plain = kind == types.MarkupKind.PlainText
    return types.MarkupContent(kind, "\n\n".join(_paragraphs(text)) if is_plain else text)


def _page(finding: Finding) -> str:
    title, _, rest = pages.page(finding.code).partition("\n")
    if (fix := finding.fix) is None:
        remedy = f"No automatic fix: {finding.no_fix}."
    elif fix.safe:
        remedy = f"Fix: {fix.title}."
    else:
        remedy = f"Unsafe fix: {fix.title}. It may change {fix.may_change}."
    # It may quote the checked code, which must not be taken for markup.
    escaped = _MARKUP.sub(r"\\\g<0>", remedy)
    return f"{title}\n\n{escaped}\n{rest}"


def _paragraphs(markdown: str) -> Iterator[str]:
    for token in MarkdownIt("commonmark").parse(markdown):
        if token.children:
            yield "".join("\n" if t.type == "softbreak" else t.content for t in token.children)
        elif token.content:
            yield token.content.rstrip()
