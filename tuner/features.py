"""What the cost model sees of a point: its knobs, and what its family says that they mean."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.compiler.records import KnobValue
from tilewright.compiler.space import Columns, Setting
from tilewright.tuner.lattice import ABSENT, Lattice, Rows

Matrix = NDArray[np.float32]


class Features:
    """One set serves all families, so what a knob teaches carries over to its namesakes."""

    def __init__(self, lattice: Lattice) -> None:
        self._lattice = lattice
        names = [family.name for family in lattice.families]
        self._tables = [_table(names), *map(_table, lattice.values.values())]
        self._size_tables = [_log_sizes(values) for values in lattice.values.values()]
        starts = lattice.rows(family.point(family.starts[0]) for family in lattice.families)
        meanings = (name for _, columns in self._meanings(starts, None) for name in columns)
        self._meaning_column = {name: n for n, name in enumerate(dict.fromkeys(meanings))}

    def of(self, rows: Rows, setting: Setting | None = None) -> Matrix:
        """`setting` is where the rows were measured, if not in the lattice's own space."""
        meant = np.full((len(rows), len(self._meaning_column)), ABSENT, np.float32)
        for chosen, columns in self._meanings(rows, setting):
            for name, values in columns.items():
                meant[chosen, self._meaning_column[name]] = values
        return np.hstack(
            [*(table[x] for table, x in zip(self._tables, rows.T, strict=True)), meant]
        )

    def departures(self, rows: Rows, plain: Matrix, default: Rows, of_default: Matrix) -> Matrix:
        """How rows and their `plain` features differ from the one row in `default` and its own.

        Defaults already suit their shapes, so the same change often helps in another shape.
        """
        differs = rows != default
        ratios = self._sizes(rows) - self._sizes(default)
        by_knob = np.where(ratios == 0, differs[:, 1:], ratios)
        meant = (plain - of_default)[:, plain.shape[1] - len(self._meaning_column) :]
        return np.column_stack([by_knob, differs.sum(axis=1), meant]).astype(np.float32)

    def _sizes(self, rows: Rows) -> Matrix:
        """The logarithm of each knob that is a number, and 0 for the others."""
        columns = [table[codes] for table, codes in zip(self._size_tables, rows.T[1:], strict=True)]
        return np.array(columns, np.float32).reshape(-1, len(rows)).T

    def _meanings(self, rows: Rows, setting: Setting | None) -> list[tuple[Rows, Columns]]:
        found = []
        for number, family in enumerate(self._lattice.families):
            chosen = np.flatnonzero(rows[:, 0] == number)
            if family.features and len(chosen):
                knobs = self._lattice.columns(family, rows[chosen])
                found.append((chosen, family.features(knobs, setting)))
        return found


def _table(values: Sequence[KnobValue]) -> Matrix:
    """A row for each value and one for `ABSENT`: which word it is, or its rank and alignment."""
    numbers = [value for value in values if isinstance(value, int)]
    words = values[len(numbers) :]
    columns = [[int(value == word) for value in values] for word in words[len(values) <= 2 :]]
    # Hardware favours powers of two and their multiples, which rank alone would hide.
    ranks = list(range(len(numbers)))
    factors_of_two = [(number & -number).bit_length() for number in numbers]
    is_power_of_two = [int(number.bit_count() <= 1) for number in numbers]
    is_sorted_by_alignment = factors_of_two == sorted(set(factors_of_two))
    for column in (ranks, [] if is_sorted_by_alignment else factors_of_two, is_power_of_two):
        if len(set(column)) > 1:
            columns.append(column + [ABSENT] * len(words))
    table = np.array([[*column, ABSENT] for column in columns], np.float32)
    return np.ascontiguousarray(table.reshape(-1, len(values) + 1).T)


def _log_sizes(values: Sequence[KnobValue]) -> Matrix:
    sizes = [max(value, 0.5) if isinstance(value, int) else 1 for value in values]
    return np.log2(np.array([*sizes, 1], np.float32))
