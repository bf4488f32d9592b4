"""A chunk of a search on a GPU: launching `sweep.cu` and `scoring.cu`. Its tallies never leave the card."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyca.analytics.kernels.common.arrays import Array, ceil_div
from pyca.analytics.kernels.common.cuda import explaining_memory, launch
from pyca.backtest.encoding import Encoding, Numbers
from pyca.backtest.scoring import MOST_PERIODS, PADDED_RESAMPLES, SCORES, Digest, Spans
from pyca.backtest.tape import TALLY_WIDTH, TERMS, Floats, Tape

_THREADS = 64
_OPTIONS = {
    # At 80 registers a thread, an H100 holds the largest grid at once, which is worth a few spills.
    "sweep.cu": ("--std=c++17", "--fmad=false", "--maxrregcount=80"),
    "scoring.cu": ("--std=c++17", "--fmad=false"),
}
_MOST_BYTES = 4 << 30
_RESAMPLED_AT_ONCE = 64, 256  # settings and resamples, as in scoring.cu


def source(file: str) -> str:
    return (files(__package__) / file).read_text(encoding="utf-8")


@cache
def _module(gpu: int, file: str) -> Any:
    import cupy

    return cupy.RawModule(code=source(file), options=_OPTIONS[file])


def arguments(
    arrays: ModuleType, tape: Tape, encoding: Encoding, numbers: Numbers, twins: Numbers, tallies: Array
) -> dict[str, Any]:
    """The parameters of `sweep` in order, as arrays of this library and whole numbers."""
    count, width = len(numbers) + len(twins), encoding.table.shape[1]
    return {
        "candles": arrays.asarray(tape.candles.view(np.float64)),
        "signals": arrays.asarray(tape.signals),
        "signal_count": tape.signals.shape[1],
        "segments": arrays.asarray(tape.segments.view(np.float64)),
        "segment_count": len(tape.segments),
        "table": arrays.asarray(encoding.table),
        "strides": arrays.asarray(encoding.strides),
        "lengths": arrays.asarray(encoding.lengths),
        "width": width,
        "slot_count": encoding.slot_count,
        "numbers": arrays.asarray(np.concatenate([numbers, twins])),
        "first_twin": len(numbers),
        "settings": count,
        "tilts": arrays.empty((width - len(TERMS), count)),
        "ring": arrays.empty((tape.ring_size, count, 2)),
        "ring_size": tape.ring_size,
        "tallies": tallies,
        "period_count": tape.period_count,
        "peaks": arrays.empty((count, 2)),
    }


class OnGpu:
    def __init__(self, index: int) -> None:
        import cupy

        self._cupy, self._index = cupy, index

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._cupy.cuda.Device(self._index), explaining_memory("a search"):
            yield

    def room(self) -> int:
        """The bytes that a chunk may take: half of what is free, so that others can use the card too."""
        pool = self._cupy.get_default_memory_pool()
        free = self._cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        allowed = pool.get_limit() - pool.used_bytes() if pool.get_limit() else free
        return int(min(free // 2, allowed // 2, _MOST_BYTES))

    def ring_bytes(self, ring_size: int) -> int:
        return 16 * ring_size

    def new_tallies(self, rows: int, periods: int) -> Array:
        return self._cupy.zeros((rows, periods, TALLY_WIDTH))

    def sweep(
        self, tape: Tape, encoding: Encoding, numbers: Numbers, twins: Numbers, tallies: Array
    ) -> Floats:
        given = arguments(self._cupy, tape, encoding, numbers, twins, tallies)
        kernel = _module(self._index, "sweep.cu").get_function("sweep")
        launch(kernel, ceil_div(given["settings"], _THREADS), _THREADS, *given.values())
        peaks: Floats = given["peaks"].get()
        return peaks

    def digest(self, spans: Spans, tallies: Array, rows: Numbers, counts: NDArray[np.bool_]) -> Digest:
        cupy, module = self._cupy, _module(self._index, "scoring.cu")
        result = Digest.blank(spans, len(rows))
        held = Digest(*(cupy.zeros(each.shape, each.dtype) for each in result))
        held.counts.set(counts)  # type: ignore[attr-defined]
        placed_rows, rates, weights = map(cupy.asarray, (rows, spans.rates, spans.weights))
        standard = cupy.empty((len(rows), SCORES, MOST_PERIODS + 1), np.float32)
        grid = (ceil_div(len(rows), _RESAMPLED_AT_ONCE[0]), PADDED_RESAMPLES // _RESAMPLED_AT_ONCE[1], SCORES)
        for span, (periods, loser_ratio) in enumerate(zip(spans.periods, spans.loser_ratios, strict=True)):
            launch(
                module.get_function("score"),
                ceil_div(len(rows), _THREADS),
                _THREADS,
                *(tallies, placed_rows, *rows.shape[:2], tallies.shape[1], span, len(spans.periods)),
                *(rates, int(periods), float(spans.least_score), float(loser_ratio), standard, *held[:6]),
            )
            if not np.isnan(loser_ratio):
                arrays = (weights, span, standard, len(rows), held.counts, held.best_by_luck)
                launch(module.get_function("resample"), grid, _RESAMPLED_AT_ONCE[1], *arrays)
        for ours, theirs in zip(result, held, strict=True):
            theirs.get(out=ours)  # type: ignore[attr-defined]
        return result
