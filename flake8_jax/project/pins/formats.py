"""The pins in each kind of file. Nothing is run, and nothing is resolved."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flake8_jax.library.ipython import INSTALLED
from flake8_jax.project.pins.requirements import (
    PYTHON,
    Pin,
    from_bounds,
    from_conda,
    from_pip,
    from_pip_or_conda,
)
from flake8_jax.source import parsing

_COMMENT = re.compile(r"(?:^|\s)#.*")
_INCLUDE = re.compile(r"^[ \t]*(?:-[rc]|--requirement|--constraint)[ \t=]*([^\s#]+)", re.M)
_SHELL_WORD = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"';&])+""")
_BASE_IMAGE = re.compile(r"^FROM +python:(3\.\d+)", re.M)
_SCRIPT_METADATA = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.M)
_INSTALL = re.compile(rf"\b{INSTALLED} = '(.*?)'")
# A lock can be megabytes long, so only the entries of interest are parsed.
_TOML_ENTRY = re.compile(r'^name = "(?:jax|flax)"\n(?:.+\n?)*', re.M)
_YAML_ENTRY = re.compile(
    r"""name: (jax|flax)\s+version: ["']?(\d[\d.]*\d)|/(jax|flax)-(\d[\d.]*\d)"""
)


def pins_in(name: str, text: str) -> list[Pin]:
    """By the file's name. Raises ValueError if the text is not in that format."""
    text = text.replace("\r\n", "\n")
    if name == "METADATA":
        return list(_metadata(text))
    if name == "setup.py":
        return list(_setup_py(text))
    if name == "setup.cfg":
        return list(_setup_cfg(text))
    if name == ".python-version":
        series = [f"={each}" for each in re.findall(r"\b3\.\d+", _COMMENT.sub("", text))]
        return list(from_bounds(PYTHON, series)) if series else []
    if name == "Dockerfile":
        return list(_dockerfile(text))
    if name == "Pipfile.lock":
        return list(_entries(_table(json.loads(text), "default")))
    if name.endswith((".txt", ".in")) or name.startswith("requirements"):
        return [pin for line in _lines(text) for pin in from_pip_or_conda(line)]
    if name.startswith(("pixi.lock", "conda-lock.")):
        found = [[*filter(None, groups)] for groups in _YAML_ENTRY.findall(text)]
        return list(_locked([{"name": name, "version": version} for name, version in found]))
    if name.endswith(".lock") or name.startswith("pylock"):
        return list(_locked([tomllib.loads(entry) for entry in _TOML_ENTRY.findall(text)]))
    if name.endswith((".yml", ".yaml")):
        return list(_conda(text))
    return list(_manifest(tomllib.loads(text)))


def included_by(text: str) -> list[str]:
    """The paths after `-r` and `-c` in a requirements file."""
    return _INCLUDE.findall(text)


def pins_in_code(code: str) -> list[Pin]:
    """From a script's own metadata, and from the cells of a notebook that install packages."""
    pins = [pin for command in _INSTALL.findall(code) for pin in _command(command)]
    if block := _SCRIPT_METADATA.search(code):
        with suppress(ValueError):
            pins += _project(tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])))
    return pins


def _table(data: Any, *keys: str) -> dict[str, Any]:
    """Empty if there is no table at those keys."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _list(data: Any) -> list[Any]:
    return data if isinstance(data, list) else []


def _lines(text: str) -> list[str]:
    return _COMMENT.sub("", text).replace("\\\n", " ").split("\n")


def _entries(table: dict[str, Any], *, is_optional: bool = False) -> Iterator[Pin]:
    for name, bounds in table.items():
        is_extra = isinstance(bounds, dict) and bool(bounds.get("optional"))
        yield from from_bounds(name, bounds, is_optional=is_optional or is_extra)


def _project(table: dict[str, Any]) -> Iterator[Pin]:
    yield from from_pip(_list(table.get("dependencies")))
    yield from from_bounds(PYTHON, table.get("requires-python", ""))


def _manifest(data: dict[str, Any]) -> Iterator[Pin]:
    """`pyproject.toml`, `pixi.toml` or a `Pipfile`."""
    yield from _project(_table(data, "project"))
    poetry, pixi = _table(data, "tool", "poetry"), _table(data, "tool", "pixi") or data
    for holder in (poetry, pixi):
        for key in ("dependencies", "pypi-dependencies", "packages"):
            yield from _entries(_table(holder, key))
    if series := _table(data, "requires").get("python_version"):
        yield from from_bounds(PYTHON, f"={series}")
    for groups in (
        _table(data, "project", "optional-dependencies"),
        _table(data, "dependency-groups"),
    ):
        for group in groups.values():
            yield from from_pip(_list(group), is_optional=True)
    for group in (*_table(poetry, "group").values(), *_table(pixi, "feature").values()):
        yield from _entries(_table(group, "dependencies"), is_optional=True)


def _setup_py(text: str) -> Iterator[Pin]:
    """Each string that reads as a requirement. Those in a dict are extras."""
    try:
        nodes = list(ast.walk(parsing.parse(text)))
    except parsing.REFUSALS as error:
        raise ValueError from error
    optional: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Dict(keys, values):
                main = [isinstance(k, ast.Constant) and k.value == "install_requires" for k in keys]
                extras = [value for value, is_main in zip(values, main, strict=True) if not is_main]
                optional.update(each for value in extras for each in ast.walk(value))
            case ast.keyword("extras_require" | "tests_require", value):
                optional.update(ast.walk(value))
            case ast.keyword("python_requires", ast.Constant(bounds)):
                yield from from_bounds(PYTHON, bounds)
    # A bare name elsewhere is as likely to be a keyword of the project.
    labels = [n for n in nodes if isinstance(n, ast.keyword) and n.arg in ("keywords", "name")]
    skipped = {each for label in labels for each in ast.walk(label)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
            yield from from_pip(_lines(node.value), is_optional=node in optional)


def _setup_cfg(text: str) -> Iterator[Pin]:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError from error
    yield from from_pip(_lines(parser.get("options", "install_requires", fallback="")))
    yield from from_bounds(PYTHON, parser.get("options", "python_requires", fallback=""))
    if parser.has_section("options.extras_require"):
        for extra in parser["options.extras_require"].values():
            yield from from_pip(_lines(extra), is_optional=True)


def _metadata(text: str) -> Iterator[Pin]:
    from email.parser import HeaderParser

    headers = HeaderParser().parsestr(text)
    yield from from_pip(headers.get_all("Requires-Dist", []))
    yield from from_bounds(PYTHON, headers.get("Requires-Python", ""))


def _conda(text: str) -> Iterator[Pin]:
    import yaml

    try:
        data = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError from error
    for entry in _list(_table(data).get("dependencies")):
        if isinstance(entry, str):
            yield from from_conda(entry)
        else:
            yield from from_pip(_list(_table(entry).get("pip")))


def _dockerfile(text: str) -> Iterator[Pin]:
    for series in _BASE_IMAGE.findall(text)[-1:]:
        yield from from_bounds(PYTHON, f"={series}")
    for line in _lines(text):
        yield from _command(line.partition(" install ")[2])


def _command(arguments: str) -> Iterator[Pin]:
    """From what follows `pip install` or `conda install`."""
    for word in (re.sub("[\"']", "", each) for each in _SHELL_WORD.findall(arguments)):
        yield from from_pip_or_conda(word)


def _locked(entries: list[dict[str, Any]]) -> Iterator[Pin]:
    """A lock may hold one release for each version of Python."""
    for name in sorted({entry["name"] for entry in entries}):
        yield from from_bounds(name, [entry for entry in entries if entry["name"] == name])
