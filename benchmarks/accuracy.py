"""The share of findings that are worth acting on, by the model-labelled verdicts beside the pins.

    python benchmarks/accuracy.py

It fetches the projects of unseen.txt with git, and prints each finding that has no verdict yet.
"""

import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import corpus

HERE = Path(__file__).parent
UNCOUNTED = ("JAX0", "JAX101")  # notices, and a style that a project keeps or drops as a whole

Key = tuple[str, str, str]


def check_out(repository: str, commit: str) -> Path:
    folder = corpus.CACHE / commit / Path(repository).name
    if not folder.exists():
        draft = folder.with_name("draft")
        draft.mkdir(parents=True, exist_ok=True)
        fetch = ["fetch", "--depth=1", f"https://github.com/{repository}", commit]
        for step, *arguments in (["init"], fetch, ["checkout", commit]):
            subprocess.run(["git", step, "--quiet", *arguments], cwd=draft, check=True)
        draft.rename(folder)
    return folder


def findings(folder: Path) -> list[tuple[Key, str]]:
    options = ["--isolated", "--disable-noqa", "--exit-zero", "--output-format=json"]
    command = [sys.executable, "-m", "flake8_jax", "check", *options]
    output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    found = []
    for each in json.loads(output):
        line = ":".join(str(part) for part in (each.get("cell"), each["location"]["row"]) if part)
        path = Path(folder.name, each["filename"]).as_posix()
        found.append(((path, line, each["code"]), each["message"]))
    return found


def verdicts() -> dict[Key, bool]:
    with (HERE / "unseen_verdicts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {(row["path"], row["line"], row["code"]): row["verdict"] == "worth" for row in rows}


def main() -> None:
    labels, found, worth = verdicts(), Counter[str](), Counter[str]()
    for pin in (HERE / "unseen.txt").read_text().splitlines():
        for key, message in findings(check_out(*pin.split())):
            if (code := key[2]).startswith(UNCOUNTED):
                continue
            if key not in labels:
                print("to read:", *key, message, sep="\t")
            found[code] += 1
            worth[code] += labels.get(key, False)
    for code in sorted(found):
        print(f"{code}: {worth[code]} of {found[code]}")
    print(f"all: {worth.total()} of {found.total()}")


if __name__ == "__main__":
    main()
