"""Runs the engine over folders in one process: findings by code, time and peak memory.

    python benchmarks/survey.py [--add-import] FOLDER...

Exits with 1 on any JAX002.
"""

import argparse
import resource
import sys
import time
import tokenize
from collections import Counter
from pathlib import Path

from flake8_jax import engine
from flake8_jax.settings import Settings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--add-import", action="store_true", help="end each file with `import jax`")
    options = parser.parse_args()

    counts: Counter[str] = Counter()
    slowest = (0.0, "")
    for path in sorted(path for folder in options.folders for path in folder.rglob("*.py")):
        try:
            with tokenize.open(path) as file:
                text = file.read() + "\nimport jax\n" * options.add_import
        except (OSError, SyntaxError, ValueError):
            counts["unreadable"] += 1
            continue
        start = time.process_time()
        findings = set(engine.check(text, path, Settings()))
        slowest = max(slowest, (time.process_time() - start, str(path)))
        counts.update([finding.code for finding in findings], files=1, lines=text.count("\n"))
        noteworthy = {f for f in findings if options.add_import or f.code.startswith("JAX0")}
        for finding in sorted(noteworthy, key=lambda finding: finding.range):
            print(f"{path}:{finding.range.start.line}: {finding.code} {finding.message}")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(dict(sorted(counts.items())))
    print(f"{time.process_time():.0f} s of CPU, peak {megabytes:.0f} MB")
    print(f"slowest: {slowest[1]}, {slowest[0]:.1f} s")
    return int(bool(counts["JAX002"]))


if __name__ == "__main__":
    sys.exit(main())
