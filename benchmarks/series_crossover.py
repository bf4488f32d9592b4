"""Crossover and growth of the series and graph kernels: `python -m benchmarks.series_crossover`."""

import numpy as np

from benchmarks.crossover import growth_row
from benchmarks.timing import cpu_name, gpu_name, print_table, seconds
from pyca.analytics import conv1d, count_triangles, denoise, sigmoid, wavelet_noise
from pyca.analytics.device import choose_device, to_host
from tests.analytics.kernels.series_references import noisy_walks, skewed_edges

FILTERS = np.random.default_rng(0).normal(size=(8, 1, 64))
SIZES = [1024, 4096, 16_384, 65_536, 262_144, 1_048_576, 4_194_304]


def windows(size):
    return noisy_walks(size // 128, 128)


# Name: (a job, its float64 or int64 input of so many values).
JOBS = {
    "wavelet_noise, windows of 128": (wavelet_noise, windows),
    "wavelet_noise, one series": (wavelet_noise, noisy_walks),
    "denoise, order 2, lam=None, windows of 128": (lambda x: denoise(x, 2), windows),
    "denoise, order 1, lam 10, one series": (lambda x: denoise(x, 1, 10), noisy_walks),
    "denoise, order 2, lam 10, one series": (lambda x: denoise(x, 2, 10), noisy_walks),
    "conv1d, 8 filters of 64 taps": (lambda x: conv1d(x, FILTERS), lambda size: noisy_walks(1, 1, size)),
    "count_triangles, even degrees": (
        lambda x: count_triangles(x).per_edge,
        lambda size: np.random.default_rng(0).integers(size // 20, size=(size // 2, 2)),
    ),
    "count_triangles, skewed degrees": (
        lambda x: count_triangles(x).per_edge,
        lambda size: skewed_edges(size // 2, size // 20),
    ),
    "sigmoid": (sigmoid, noisy_walks),
}


def crossover_row(name, job, make, gpu):
    """The sizes tried at which the GPU wins, with the data already there and with both copies."""
    wins = [[], []]
    for size in SIZES:
        x = make(size)
        placed = gpu.put(x)
        np.testing.assert_allclose(to_host(job(placed)), job(x), atol=1e-2 if "denoise" in name else 1e-9)
        on_cpu = seconds(lambda x=x: job(x), repeats=3, warmups=0)
        runs = (lambda placed=placed: job(placed), lambda x=x: to_host(job(gpu.put(x))))
        for won, run in zip(wins, runs, strict=True):
            won.append(seconds(run, gpu=True, repeats=3, warmups=0) < on_cpu)
    firsts = (next((f"{size:,}" for i, size in enumerate(SIZES) if all(won[i:])), "never") for won in wins)
    return [name, *firsts]


def usual_size(name, device):
    return 2**17 if device.gpu is None or "one series" in name else 2**21


def main():
    devices = [choose_device("cpu")]
    print(cpu_name())
    if model := gpu_name():
        devices.append(gpu := choose_device("cuda"))
        print(f"{model}. Sizes tried: {SIZES}.\n")
        rows = (crossover_row(name, *job, gpu) for name, job in JOBS.items())
        print_table(["Work", "Values from which the GPU wins", "With copies"], rows)
    rows = (
        growth_row(name, job, usual_size(name, device), device, make)
        for device in devices
        for name, (job, make) in JOBS.items()
    )
    print_table(
        ["Work", "Device", "Values", "Time and extra memory", "At ten times the values", "Growth"], rows
    )


if __name__ == "__main__":
    main()
