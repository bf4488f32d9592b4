"""Where the GPU overtakes the CPU, and growth at ten times the size: `python -m benchmarks.crossover`."""

import subprocess
import sys
import tracemalloc

import numpy as np

from benchmarks.timing import cpu_name, duration, gpu_name, print_table, seconds
from pyca.analytics import kmeans, mean_shift, summary_stats
from pyca.analytics.device import CROSSOVER, choose_device, to_host

# Name: (a job on (n, 8) float64, the n to try, the usual n).
JOBS = {
    "k-means, k = 8, seeded, 20 iterations": (
        lambda x: kmeans(x, 8, max_iter=20, tol=0).labels,
        [300, 1000, 3000, 5000, 10_000, 100_000, 1_000_000],
        1_000_000,
    ),
    "summary_stats": (lambda x: summary_stats(x).kurtosis, [1000, 100_000, 1_000_000, 10_000_000], 1_000_000),
    "mean shift, 10 steps": (
        lambda x: mean_shift(x, 1.0, max_iter=10).labels,
        [30, 100, 300, 1000, 3000],
        1000,
    ),
}


def points(n):
    return np.random.default_rng(0).normal(size=(n, 8))


def crossover_row(name, job, n, gpu):
    x = points(n)
    placed = gpu.put(x)
    np.testing.assert_allclose(to_host(job(placed)), job(x))
    on_cpu, on_gpu = seconds(lambda: job(x)), seconds(lambda: job(placed), gpu=True)
    copied = seconds(lambda: to_host(job(gpu.put(x))), gpu=True)
    return [
        name,
        f"{x.size:,}",
        *map(duration, (on_cpu, on_gpu, copied)),
        "CPU" if on_cpu < copied else "GPU",
    ]


def extra_memory(job, x):
    """The most bytes that a job holds besides its input."""
    if isinstance(x, np.ndarray):
        tracemalloc.start()
        job(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak
    import cupy

    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        job(x)
    return pool.total_bytes()


def growth_row(name, job, n, device, make=points):
    cells, times = [name, device.name, f"{n:,}"], []
    for x in (device.put(make(n)), device.put(make(10 * n))):
        times.append(seconds(lambda x=x: job(x), gpu=device.gpu is not None, repeats=5))
        cells.append(f"{duration(times[-1])}, {extra_memory(job, x) / 2**20:.3g} MiB")
    return [*cells, f"{times[1] / times[0]:.1f}-fold"]


def main():
    devices = [choose_device("cpu")]
    print(cpu_name())
    if name := gpu_name():
        devices.append(gpu := choose_device("cuda"))
        start = [sys.executable, "-c", "import cupy; cupy.zeros(1).get()"]
        starting = seconds(lambda: subprocess.run(start, check=True), repeats=1, warmups=0)
        print(
            f'{name}. A process takes {duration(starting)} to start CUDA. "auto" switches at {CROSSOVER:,} values.\n'
        )
        rows = (crossover_row(name, job, n, gpu) for name, (job, sizes, _) in JOBS.items() for n in sizes)
        print_table(["Work", "Values", "CPU", "GPU", "GPU with copies", "Faster"], rows)
    rows = (growth_row(name, job, n, device) for device in devices for name, (job, _, n) in JOBS.items())
    print_table(
        ["Work", "Device", "Points", "Time and extra memory", "At ten times the points", "Growth"], rows
    )


if __name__ == "__main__":
    main()
