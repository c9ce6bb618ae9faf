"""The findings do not depend on how a program is spelled. SPELLING_SEED picks other rewrites."""

import ast
import json
import os
import random
from collections import Counter

import pytest
from markers import FIXTURES
from respelling import REWRITES, printed

SEED = os.environ.get("SPELLING_SEED", "0")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("rules/*.py")), ids=lambda path: path.stem)
def test_rewrites_change_no_finding(path, write, cli):
    lines = {}
    for name, rewrite in {"original": None, **{each.__name__: each for each in REWRITES}}.items():
        tree = ast.parse(path.read_text("utf-8"))
        helpers = rewrite and rewrite(tree, random.Random(f"{SEED} {name} {path.stem}"))
        write(f"{name}/pyproject.toml", "")
        for file, module in {"main.py": tree, "helpers.py": helpers}.items():
            if module:
                text, lines[f"{name}/{file}"] = printed(module)
                write(f"{name}/{file}", text)
    found = {name.partition("/")[0]: set() for name in lines}
    for each in json.loads(cli("check", "-j1", "--output-format=json").out):
        file = each["filename"].replace("\\", "/").removeprefix("./")
        found[file.partition("/")[0]].add((each["code"], lines[file][each["location"]["row"]]))

    def codes(findings):
        return Counter(code for code, _ in findings)

    before = found["original"]
    changes = {
        name: {"went": sorted(before - after), "came": sorted(after - before)}
        for name, after in found.items()
        if codes(after) != codes(before)
    }
    assert not changes, changes
