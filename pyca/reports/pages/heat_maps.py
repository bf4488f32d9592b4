"""A search's edges as tables of coloured cells, each a slice through its best setting."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyca.backtest.results import TuneResult

_MOST_VALUES = 20  # along one side
_MOST_KEYS = 3


class Cell(NamedTuple):
    edge_bps: float | None
    strength: (
        float  # from 0 to 1, on one scale for every map and both signs; a root, so that small edges show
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
    """One for each pair of the keys that move the edge most."""
    edges = np.nan_to_num(result.edges_bps)
    sway = [np.ptp(edges, axis=axis).mean() for axis in range(edges.ndim)]
    keys = sorted(sorted(range(edges.ndim), key=lambda axis: -sway[axis])[:_MOST_KEYS])
    scale = max(float(np.abs(edges).max()), 1)
    return [_slice(result, shown, scale) for shown in combinations(keys, min(len(keys), 2))]


def _thinned(count: int, best: int) -> list[int]:
    stride = -(-count // _MOST_VALUES)
    return list(range(best % stride, count, stride))


def _slice(result: TuneResult, shown: tuple[int, ...], scale: float) -> HeatMap:
    axes, best = result.axes, result.best_index
    # The longer side goes down the page, which suits a phone.
    down, *others = sorted(shown, key=lambda axis: -len(axes[axis].values))
    picked = {axis: _thinned(len(axes[axis].values), best[axis]) for axis in shown}
    columns = [{axis: index} for axis in others for index in picked[axis]] or [{}]

    def cell(moved: dict[int, int]) -> Cell:
        index = tuple(moved.get(axis, at) for axis, at in enumerate(best))
        edge = float(result.edges_bps[index])
        return (
            Cell(edge, (abs(edge) / scale) ** 0.5, index == tuple(best))
            if np.isfinite(edge)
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
        [f"{axis.key} = {result.best[axis.key]}" for index, axis in enumerate(axes) if index not in shown],
        any(len(picked[axis]) < len(axes[axis].values) for axis in shown),
    )
