"""The cells of a notebook, as they show in the module that it is checked as."""

from bisect import bisect_right

from flake8_jax.source.outline import Unit, has_a_cell_mark
from flake8_jax.source.piece import Site


def is_shown(statement: Site) -> bool:
    """Whether it is the last of a notebook's cell, which displays its value."""
    unit, module = statement.unit, statement.unit.module
    is_top_level = len(statement.ancestors()) == 2 and unit.owner is None
    if not is_top_level:
        return False
    end = statement.range.end
    if module.line(end.line)[end.column :].lstrip().startswith(";"):
        return False
    index = bisect_right(module.units, unit.first, key=lambda each: each.first)
    # A percent script's last cell ends with the file.
    is_last = index == len(module.units)
    gap = module.text if is_last else module.text_of(unit.last + 1, module.units[index].first - 1)
    return has_a_cell_mark(gap)


def in_one_cell(one: Unit, other: Unit) -> bool:
    """Whether no cell ends between two units of a module."""
    first, last = sorted((one, other), key=lambda unit: unit.first)
    return not has_a_cell_mark(first.module.text_of(first.last + 1, last.first - 1))
