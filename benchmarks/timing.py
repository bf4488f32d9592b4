"""Timing and tables, shared by the benchmarks."""

import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


def seconds(work: Callable[[], object], *, gpu: bool = False, repeats: int = 7, warmups: int = 1) -> float:
    """Return the median wall time of a call. With `gpu`, that includes waiting for the device to finish."""

    def once() -> float:
        start = time.perf_counter()
        work()
        if gpu:
            sys.modules["cupy"].cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start

    times = [once() for _ in range(warmups + repeats)]
    return statistics.median(times[warmups:])


def seconds_in_turn(*works: Callable[[], object]) -> list[float]:
    """Time short calls to a GPU. They take turns, so that a busy spell of the host slows each alike."""
    rounds = [[seconds(work, gpu=True, repeats=9) for work in works] for _ in range(41)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def duration(elapsed: float) -> str:
    return f"{elapsed:.2f} s" if elapsed >= 1 else f"{elapsed * 1e3:.3g} ms"


@dataclass(frozen=True)
class Row:
    """One job beside its peer. Times are in seconds; `target` is the speed-up wanted over the peer."""

    work: str
    ours: float
    peer: str
    theirs: float
    target: float = 1
    ceiling: str = ""


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()


def print_rows(rows: Iterable[Row]) -> None:
    def cells(row: Row) -> list[str]:
        speedup = row.theirs / row.ours
        target = f"{row.target:g}x, {'met' if speedup >= row.target else 'MISSED'}"
        peer = f"{row.peer} {duration(row.theirs)}"
        return [row.work, duration(row.ours), peer, f"{speedup:.2f}x", target, row.ceiling]

    print_table(["Work", "pyca", "Peer", "Speed-up", "Target", "Ceiling"], map(cells, rows))


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores"


def gpu_name() -> str | None:
    """Return the model of the GPU to measure, or None after saying why there is none."""
    from pyca.analytics.device import choose_device

    device = choose_device("auto")
    if device.gpu is None:
        print(f"No GPU rows: {device.reason}")
        return None
    sys.modules["cupy"].cuda.Device(device.gpu.index).use()
    return device.gpu.model
