"""Precision on published packages, by the model-labelled verdicts kept beside the pins.

python benchmarks/accuracy.py [corpus|unseen]
"""

import csv
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import corpus

SAMPLE = 40
SEED = 0
HERE = Path(__file__).parent

Key = tuple[str, int, str]


def findings(folder: Path) -> dict[Key, str]:
    layout = "--format=%(path)s\t%(row)d\t%(code)s\t%(text)s"
    options = ["--isolated", "--select=JAX", "--disable-noqa", "--exit-zero", layout]
    command = [sys.executable, "-m", "flake8", *options, "."]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    rows = (row.split("\t", 3) for row in output.splitlines())
    return {(path.removeprefix("./"), int(line), code): text for path, line, code, text in rows}


def verdicts(name: str) -> dict[Key, bool]:
    with (HERE / f"{name}_verdicts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {(row["path"], int(row["line"]), row["code"]): row["verdict"] == "real" for row in rows}


def main(name: str = "corpus") -> None:
    found, labels = findings(corpus.fetch(HERE / f"{name}.txt")), verdicts(name)
    by_code = defaultdict(list)
    for key in sorted(found):
        by_code[key[2]].append(key)
    real = read = 0
    for code, keys in sorted(by_code.items()):
        sample = random.Random(SEED).sample(keys, min(len(keys), SAMPLE))
        for key in sorted(set(sample) - labels.keys()):
            print("to read:", *key, found[key], sep="\t")
        judged = [labels[key] for key in sample if key in labels]
        print(f"{code}: {len(keys)} found, {len(judged)} read, {sum(judged)} real")
        real, read = real + sum(judged), read + len(judged)
    print(f"all: {len(found)} found, {read} read, {real} real")


if __name__ == "__main__":
    main(*sys.argv[1:])
