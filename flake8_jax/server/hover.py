"""What a hover shows beside the editor's own copy of the message: the rule, and its fix.

On the name of a function, it shows what `flake8-jax explain` says.
"""

import re
from collections.abc import Iterable

from lsprotocol import types
from markdown_it import MarkdownIt

from flake8_jax.catalog import NAMES
from flake8_jax.explanation import Explanation
from flake8_jax.finding import Finding
from flake8_jax.frontend import pages, wording

_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")


def describe(findings: Iterable[Finding], kind: types.MarkupKind) -> types.MarkupContent:
    paragraphs = []
    is_plain = kind == types.MarkupKind.PlainText
    for code, finding in {each.code: each for each in findings}.items():
        title, remedy = f"{NAMES[code]} ({code})", _remedy(finding)
        paragraphs += [
            f"{title if is_plain else f'**{title}**'}: {pages.summary(code)}",
            remedy if is_plain else _inert(remedy),
            f"More: `flake8-jax rule {code}`",
        ]
    return types.MarkupContent(kind, "\n\n".join(paragraphs))


def describe_function(
    explanation: Explanation, cite: wording.Cite, kind: types.MarkupKind
) -> types.MarkupContent:
    sentences = [f"flake8-jax: `{explanation.name}` is {wording.verdict(explanation)}."]
    sentences += wording.details(explanation, cite)
    if not explanation.traces and not explanation.gaps:
        setting, value = wording.setting_for(explanation)
        sentences.append(f"If JAX traces it, set `{setting} = {value}`.")
    is_plain = kind == types.MarkupKind.PlainText
    return types.MarkupContent(kind, "\n\n".join(sentences if is_plain else map(_inert, sentences)))


def _remedy(finding: Finding) -> str:
    if (fix := finding.fix) is None:
        return f"No automatic fix: {finding.no_fix}."
    if fix.safe:
        return f"Fix: {fix.title}."
    return f"Unsafe fix: {fix.title}. It may change {fix.may_change}."


def _inert(sentence: str) -> str:
    """The sentence as Markdown. It is fenced if the code that it quotes would act as markup."""
    sentence = " ".join(sentence.split())
    tokens = _MARKDOWN.parseInline(sentence)[0].children or ()
    if all(token.type in ("text", "code_inline") for token in tokens):
        return sentence
    fence = "```" + max(re.findall("`+", sentence), key=len, default="")
    return f"{fence}text\n{sentence}\n{fence}"
