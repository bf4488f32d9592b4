"""Launching `sweep.cu`. CuPy is imported only once a function here is called."""

from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any

import numpy as np

from pyca.analytics.kernels.common.cuda import explaining_memory, launch
from pyca.backtest.tape import TALLY_WIDTH, Floats, Records, Tape

_THREADS = 64
# At 80 registers a thread, an H100 holds the largest grid at once, which is worth a few spills.
_OPTIONS = ("--std=c++17", "--fmad=false", "--maxrregcount=80")
_MOST_RING_BYTES = 1 << 30
_PAST_FILL_BYTES = 16


def source() -> str:
    return (files(__package__) / "sweep.cu").read_text(encoding="utf-8")


@cache
def _kernel(gpu: int) -> Any:
    import cupy

    return cupy.RawKernel(source(), "sweep", options=_OPTIONS)


def arguments(arrays: ModuleType, tape: Tape, terms: Records, tilts: Floats) -> dict[str, Any]:
    """The kernel's parameters in order, as arrays of this library and whole numbers."""
    count = len(terms)
    return {
        "candles": arrays.asarray(tape.candles.view(np.float64)),
        "signals": arrays.asarray(tape.signals),
        "signal_count": tape.signals.shape[1],
        "segments": arrays.asarray(tape.segments.view(np.float64)),
        "segment_count": len(tape.segments),
        "terms": arrays.asarray(terms.view(np.float64)),
        "tilts": arrays.ascontiguousarray(arrays.asarray(tilts).T),
        "settings": count,
        "ring": arrays.empty((tape.ring_size, count, 2)),
        "ring_size": tape.ring_size,
        "tallies": arrays.zeros((count, tape.period_count, TALLY_WIDTH)),
        "period_count": tape.period_count,
        "peaks": arrays.empty((count, 2)),
    }


def start(given: dict[str, Any]) -> None:
    kernel = _kernel(given["tallies"].device.id)
    launch(kernel, -(-given["settings"] // _THREADS), _THREADS, *given.values())


def sweep(tape: Tape, terms: Records, tilts: Floats, gpu: int) -> tuple[Floats, Floats]:
    """`sweep_cpu.sweep`, on the GPU with this index."""
    import cupy
    from cupyx import empty_pinned

    batch = max(_MOST_RING_BYTES // (tape.ring_size * _PAST_FILL_BYTES), 1)
    with cupy.cuda.Device(gpu), explaining_memory(f"a sweep of {len(terms):,} settings"):
        # A copy to ordinary memory would take three times as long as the kernel.
        tallies, peaks = (
            empty_pinned((len(terms), tape.period_count, TALLY_WIDTH)),
            empty_pinned((len(terms), 2)),
        )
        for first in range(0, len(terms), batch):
            part = slice(first, first + batch)
            given = arguments(cupy, tape, terms[part], tilts[part])
            start(given)
            given["tallies"].get(out=tallies[part])
            given["peaks"].get(out=peaks[part])
    return tallies, peaks
