"""summary_stats beside its peers: `python -m benchmarks.moments [cpu] [gpu]`. The GPU rows need PyTorch."""

import sys

import numpy as np
import scipy.stats

from benchmarks.timing import Row, cpu_name, duration, gpu_name, print_rows, seconds, seconds_in_turn
from pyca.analytics import summary_stats


def check(stats, expected):
    actual = [stats.min, stats.max, stats.mean, stats.variance, stats.skewness, stats.kurtosis]
    np.testing.assert_allclose(
        [float(value) for value in actual], [float(value) for value in expected], rtol=1e-9
    )


def cpu_rows():
    x = np.random.default_rng(0).exponential(size=20_000_000)
    theirs = scipy.stats.describe(x, ddof=0)
    check(
        summary_stats(x), [*theirs.minmax, theirs.mean, theirs.variance, theirs.skewness, theirs.kurtosis + 3]
    )
    ours, peer = (
        seconds(lambda: summary_stats(x), repeats=15),
        seconds(lambda: scipy.stats.describe(x), repeats=3),
    )
    ceiling = f"one NumPy sum, on one core, {duration(seconds(x.sum))}"
    return [Row("moments of 20 million float64", ours, "scipy.stats.describe", peer, 20, ceiling)]


def beside_a_sum(work, x, target):
    import torch

    ours, *sums = seconds_in_turn(lambda: summary_stats(x), x.sum, torch.from_dlpack(x).sum)
    one_sum = min(sums)
    return Row(work, ours, "one sum", one_sum, round(target, 3), f"{x.nbytes / ours / 1e9:.0f} GB/s reached")


def gpu_rows():
    import cupy
    import torch

    @torch.compile
    def compiled(values):
        mean = values.mean()
        m2, m3, m4 = (((values - mean) ** power).mean() for power in (2, 3, 4))
        return values.min(), values.max(), mean, m2, m3 / m2**1.5, m4 / m2**2

    x = cupy.random.default_rng(0).standard_exponential(2**28)
    tensor = torch.as_tensor(x, device="cuda")
    work = "moments of 2^28 float64"
    rows = [
        beside_a_sum(work, x, 1 / 1.1),
        beside_a_sum("moments of 200 million float64", x[: 200 * 10**6], 1 / 1.1),
        beside_a_sum("moments of 2^28 float32", x.astype(np.float32), 1 / 1.1),
    ]
    check(summary_stats(x), compiled(tensor))  # last, since compiling leaves the host busy
    ours, theirs = seconds_in_turn(lambda: summary_stats(x), lambda: compiled(tensor))
    return [*rows, Row(work, ours, "torch.compile", theirs)]


def main(devices):
    if "cpu" in devices:
        print(f"{cpu_name()}\n")
        print_rows(cpu_rows())
    if "gpu" in devices and (name := gpu_name()):
        print(f"{name}\n")
        print_rows(gpu_rows())


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "gpu"])
