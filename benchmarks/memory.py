"""Peak memory of one process on a folder, and on ten copies of it.

python benchmarks/memory.py [FOLDER]    the corpus, if none is given
"""

import shutil
import sys
import tempfile
from pathlib import Path

import corpus
import running

COPIES = 10


def main(folder: Path) -> None:
    running.compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        copies = [shutil.copytree(folder, Path(scratch, str(index))) for index in range(COPIES)]
        for paths in (copies[:1], copies):
            cost = running.cold([*running.CHECK, "--output-format=concise", *paths])
            print(f"{len(paths)} x {folder.name}: {cost.megabytes:.0f} MB, {cost.seconds:.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else corpus.fetch())
