"""Published packages to measure on. They are unpacked from wheels and never run.

python benchmarks/corpus.py [PINS]    prints the folder that holds them
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PINS = Path(__file__).with_name("corpus.txt")
CACHE = Path(tempfile.gettempdir()) / "flake8-jax-benchmarks"


def unpack(pin: str, into: Path) -> Path:
    target = into / pin.partition("==")[0]
    if not target.exists():
        into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=into) as scratch:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            options = ["--only-binary=:all:", "--python-version=3.12", "--dest", scratch]
            subprocess.run([*pip, *options, pin], check=True)
            (wheel,) = Path(scratch).glob("*.whl")
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(Path(scratch, "tree"))
            Path(scratch, "tree").rename(target)
    return target


def fetch(pins: Path = PINS) -> Path:
    folder = CACHE / pins.stem
    for pin in pins.read_text().split():
        unpack(pin, folder)
    return folder


if __name__ == "__main__":
    print(fetch(*map(Path, sys.argv[1:])))
