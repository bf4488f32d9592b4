"""A search's leads as tables of coloured cells, each a slice through its best setting."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyca.backtest.results import TuneResult

_MOST_ROWS, _MOST_COLUMNS = 20, 12
_MOST_KEYS = 3


class Cell(NamedTuple):
    lead_percent: float | None
    strength: (
        float  # from 0 to 1, on one scale for every map and both signs; a root, so that small leads show
    )
    is_best: bool


@dataclass(frozen=True, slots=True)
class HeatMap:
    down: str
    across: str | None  # None when one key was searched
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    held: list[str]  # the other keys, at their best values
    is_thinned: bool


def heat_maps(result: TuneResult) -> list[HeatMap]:
    """One for each pair of the keys that move the lead most."""
    leads = np.nan_to_num(result.leads_percent)
    sway = [np.ptp(leads, axis=axis).mean() for axis in range(leads.ndim)]
    keys = sorted(sorted(range(leads.ndim), key=lambda axis: -sway[axis])[:_MOST_KEYS])
    scale = max(float(np.abs(leads).max()), 0.01)
    return [_slice(result, shown, scale) for shown in combinations(keys, min(len(keys), 2))]


def _thinned(count: int, best: int, most: int) -> list[int]:
    stride = -(-count // most)
    return list(range(best % stride, count, stride))


def _slice(result: TuneResult, shown: tuple[int, ...], scale: float) -> HeatMap:
    axes, best = result.axes, result.best_index
    # The longer side goes down the page, which suits a phone.
    down, *others = sorted(shown, key=lambda axis: -len(axes[axis].values))
    picked = {
        axis: _thinned(len(axes[axis].values), best[axis], _MOST_ROWS if axis == down else _MOST_COLUMNS)
        for axis in shown
    }
    columns = [{axis: index} for axis in others for index in picked[axis]] or [{}]

    def cell(moved: dict[int, int]) -> Cell:
        index = tuple(moved.get(axis, at) for axis, at in enumerate(best))
        lead = float(result.leads_percent[index])
        return (
            Cell(lead, (abs(lead) / scale) ** 0.5, index == tuple(best))
            if np.isfinite(lead)
            else Cell(None, 0, False)
        )

    return HeatMap(
        axes[down].key,
        axes[others[0]].key if others else None,
        [axes[axis].values[index] for axis in others for index in picked[axis]],
        [
            (axes[down].values[row], [cell({down: row} | column) for column in columns])
            for row in picked[down]
        ],
        [f"{axis.key} at {result.best[axis.key]}" for index, axis in enumerate(axes) if index not in shown],
        any(len(picked[axis]) < len(axes[axis].values) for axis in shown),
    )
