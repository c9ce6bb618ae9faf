"""What a file imports, from its text alone. Every file is scanned, so nothing is parsed.

The scan is loose: a string that looks like an import counts as one. It only decides which files
deserve a real look.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from flake8_jax.library.names import MENTIONS_JAX
from flake8_jax.project.locating import is_tabled
from flake8_jax.source.outline import ONLY_NAMES, Outline

_KEYWORD = re.compile(r"import(?=[\s(*\\])")
_FROM = re.compile(r"\bfrom[ \t]+(\.*)[ \t]*([\w.]*)[\s\\]*\Z")
_LIST = re.compile(r"[ \t]*(?:\(((?:#[^\n]*+|[^)#]){0,5000}+)\)|((?:\\\n|[^\n;#])*))")
_ITEM = re.compile(r"#[^\n]*|(\*|[^\W\d][\w.]*)(?:[\s\\]+as[\s\\]+(\w+))?")
_FUNCTION = re.compile(r"def[\s\\]|lambda\b")
_LONGEST_FROM = 200  # characters


class Imported(NamedTuple):
    """One name in an import statement."""

    module: str  # with its leading dots
    dotted: str  # what is imported: the module, or a name in it
    name: str  # what the statement binds; empty for `*`
    meaning: str  # what that name stands for, which in `import a.b` is `a`
    span: tuple[int, int]  # of the statement


class Scan(NamedTuple):
    names: dict[str, list[str]]  # what each imported name may stand for
    uses: list[str]  # the dotted names that it takes from other modules, such as `.nn.Dense`
    is_test: bool
    # Whether it defines code that an importer could run, or a class for JAX to take apart.
    has_code: bool


def imports_in(text: str) -> Iterator[Imported]:
    for keyword in _KEYWORD.finditer(text):
        start = keyword.start()
        line = max(text.rfind("\n", 0, start), start - _LONGEST_FROM, 0)
        is_continued = text[line - 1 : line] == "\\"
        source = _FROM.search(text, max(line - _LONGEST_FROM, 0) if is_continued else line, start)
        listed = _LIST.match(text, keyword.end())
        assert listed  # it may be empty
        span = (source.start() if source else start, listed.end())
        for name, alias in _ITEM.findall(listed[1] or listed[2] or ""):
            if source and name == "*":
                module = source[1] + source[2]
                yield Imported(module, module, "", module, span)
            elif source and name:
                dotted = source[1] + f"{source[2]}.{name}".lstrip(".")
                yield Imported(source[1] + source[2], dotted, alias or name, dotted, span)
            elif name and name != "*":
                top = name.partition(".")[0]
                yield Imported(name, name, alias or top, name if alias else top, span)


def scan(text: str, path: Path) -> Scan:
    imports = [each for each in imports_in(text) if _may_be_local(each.module, path)]
    names: dict[str, list[str]] = {}
    for each in imports:
        if each.meaning not in names.setdefault(each.name, []):
            names[each.name].append(each.meaning)
    uses: set[str] = set()
    mentioned = set()
    for chain in _chains_outside(text, imports) if imports else ():
        head, dot, rest = chain.partition(".")
        if head and head in names:
            mentioned.add(head)
            uses.update(meaning + dot + rest for meaning in names[head])
    # These are passed on to other modules, or imported for what that does.
    uses.update(each.dotted for each in imports if each.name not in mentioned)
    is_test = "test" in path.name and Outline(text, path).is_test
    has_code = bool(_FUNCTION.search(text) or ("class" in text and MENTIONS_JAX.search(text)))
    return Scan(names if path.stem == "__init__" else {}, sorted(uses), is_test, has_code)


def split(dotted: str) -> tuple[str, list[str]]:
    """Where an import starts, which is its dots or its first name, and the names after that."""
    names = [name for name in dotted.split(".") if name]
    dots = dotted[: len(dotted) - len(dotted.lstrip("."))]
    return (dots, names) if dots or not names else (names[0], names[1:])


def _may_be_local(module: str, importer: Path) -> bool:
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return bool(module) and not is_standard and not is_tabled(module, importer)


def _chains_outside(text: str, imports: list[Imported]) -> set[str]:
    """Each `name` and `dotted.name` in the rest of the text."""
    parts, position = [], 0
    for start, end in (each.span for each in imports):
        parts.append(text[position:start])
        position = end
    # Anything but ASCII would make `translate` many times slower.
    rest = " ".join([*parts, text[position:]]).encode("ascii", "replace").decode()
    return set(rest.translate(ONLY_NAMES).split())
