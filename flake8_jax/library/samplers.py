"""Which keys each sampler takes its bits from. scripts/samplers.py writes the table."""

from pathlib import Path

# The way down from the key that a sampler is given: (1,) is `split(key)[1]`, and () the key itself.
# A word stands for a derivation that nothing else can make.
KeyPath = tuple[int | str, ...]


def _path(text: str) -> KeyPath:
    return tuple(int(step) if step.isdigit() else step for step in text.split(".")[1:])


def _read() -> dict[str, tuple[KeyPath, ...]]:
    _, *lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    return {name: tuple(map(_path, paths)) for name, *paths in map(str.split, lines)}


# `choice(p=)` is `choice` with that option set, and `factory()` is what calling `factory` returns.
SOURCES = _read()
