"""A grid's settings in a small table, from which either device makes each setting's terms and its twin's."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyca.backtest.tape import PLAIN_TILT, TERMS, Floats

Numbers = NDArray[np.int64]  # settings, by their place in the flattened grid

_AMOUNT, _RESERVE, _PER_SLOT = map(TERMS.index, ("amount", "reserve", "reserve_per_slot"))
_LIFTED = [TERMS.index(name) for name in ("bound", "max_move")]


class Encoding(NamedTuple):
    """Each column of `tape.encode` follows at most one axis of the grid.

    A setting's value is `table[number // strides[column] % lengths[column], column]`.
    """

    table: Floats
    strides: Numbers
    lengths: Numbers
    slot_count: int  # at least 1

    def twin_numbers(self, numbers: Numbers) -> Numbers:
        """The same number for settings that have the same twin. Most keys leave the twin as it is."""
        kept = np.delete(np.arange(len(TERMS)), _LIFTED)
        axes = set(zip(self.strides[kept].tolist(), self.lengths[kept].tolist(), strict=True))
        return sum((numbers // stride % length * stride for stride, length in axes), np.zeros_like(numbers))

    def settings(self, numbers: Numbers) -> tuple[Floats, Floats]:
        """The terms and the tilt of each."""
        rows = np.take_along_axis(self.table, numbers[:, None] // self.strides % self.lengths, axis=0)
        return rows[:, : len(TERMS)], rows[:, len(TERMS) :]

    def twins(self, numbers: Numbers) -> tuple[Floats, Floats]:
        """`Study.plain_twin`, for many settings at once."""
        terms, _ = self.settings(numbers)
        terms[:, _AMOUNT] += terms[:, _PER_SLOT] + terms[:, _RESERVE] / self.slot_count
        terms[:, [_RESERVE, _PER_SLOT]], terms[:, _LIFTED] = 0, math.inf
        return terms, np.tile(PLAIN_TILT, (len(numbers), 1))
