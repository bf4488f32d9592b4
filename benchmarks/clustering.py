"""k-means and mean shift beside their peers: `python -m benchmarks.clustering [cpu] [bounds] [gpu]`.

The GPU rows need PyTorch and flashlib.
"""

import sys
import time
from functools import partial

import numpy as np
from sklearn.cluster import KMeans, MeanShift

from benchmarks.timing import Row, cpu_name, duration, gpu_name, print_rows, print_table, seconds
from pyca.analytics import kmeans, mean_shift, summary_stats
from pyca.analytics.kernels.kmeans import cpu
from pyca.analytics.kernels.mean_shift.api import BANDWIDTH
from pyca.analytics.kernels.mean_shift.gpu import climb

ITERATIONS = 20
# (shape, k, the speed-up wanted over flashlib)
TUNED_SHAPES = [
    ((2**24, 8), 8, 9),
    ((512, 17_520, 8), 8, 6),
    ((2**22, 32), 64, 2),
    ((10**6, 64), 256, 1),
    ((10**6, 128), 1024, 0.7),
    ((300_000, 384), 500, 1),
]
# No choice of kernel or tile was made by these.
NEARBY_SHAPES = [
    ((12_000_000, 6), 10, 1),
    ((3_000_000, 24), 50, 1),
    ((1_500_000, 48), 200, 1),
    ((700_000, 100), 700, 1),
    ((5_000_000, 20), 40, 1),
    ((200_000, 500), 300, 1),
]


def blobs(n, d, count):
    generator = np.random.default_rng(0)
    return generator.normal(0, 6, (count, d))[np.arange(n) % count] + generator.normal(size=(n, d))


def cpu_kmeans(n, d, k, dtype, target):
    # Points with no clusters in them keep every fit busy for all its iterations.
    x = np.random.default_rng(0).normal(size=(n, d)).astype(dtype)

    def ours():
        return kmeans(x, k, init=x[:k], max_iter=ITERATIONS, tol=0)

    def theirs(algorithm):
        return KMeans(k, init=x[:k], n_init=1, max_iter=ITERATIONS, tol=0, algorithm=algorithm).fit(x)

    result, expected = ours(), theirs("lloyd")
    assert result.n_iter == expected.n_iter_ == ITERATIONS
    np.testing.assert_allclose(result.inertia, expected.inertia_, rtol=1e-3)
    elapsed, reading = seconds(ours), ITERATIONS * seconds(lambda: summary_stats(x))
    peer, name = min((seconds(lambda a=a: theirs(a), repeats=3, warmups=0), a) for a in ("lloyd", "elkan"))
    work = f"k-means, {np.dtype(dtype)}, {n:,} x {d}, k = {k}"
    return Row(work, elapsed, f"scikit-learn {name}", peer, target, f"{ITERATIONS} reads {duration(reading)}")


def bounds_rows():
    """Each algorithm on the CPU, on clusters that overlap and on points with none."""
    for n, d, k in [
        (200_000, 8, 8),
        (100_000, 8, 64),
        (50_000, 32, 64),
        (20_000, 128, 16),
        (20_000, 128, 128),
    ]:
        for kind, points in [("clusters", blobs(n, d, k // 2)), ("none", blobs(n, d, 1))]:
            x = points.astype(np.float32)
            times = [
                seconds(partial(kmeans, x, k, init=x[:k], max_iter=50, algorithm=name), repeats=3)
                for name in ("lloyd", "hamerly", "elkan")
            ]
            yield [f"{n:,} x {d}, k = {k}", kind, *map(duration, times), cpu.best_algorithm(n, d, k)]


def cpu_mean_shift(n, d):
    x = blobs(n, d, 5)
    start = time.perf_counter()
    expected = MeanShift(bandwidth=4).fit(
        x
    )  # its kernel is flat: this radius suits the blobs as sigma 1.5 does
    peer = time.perf_counter() - start
    result = mean_shift(x, 1.5)
    np.testing.assert_allclose(
        result.centers[result.labels], expected.cluster_centers_[expected.labels_], atol=0.2
    )
    return Row(
        f"mean shift to convergence, {n:,} x {d}", seconds(lambda: mean_shift(x, 1.5)), "scikit-learn", peer
    )


def gpu_kmeans(shape, k, target):
    import cupy
    import torch
    from flashlib import flash_kmeans

    x = cupy.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    tensor, init = torch.as_tensor(x, device="cuda"), x[..., :k, :].get()

    def ours():
        return kmeans(x, k, init=init, max_iter=ITERATIONS, tol=0)

    def theirs():
        return flash_kmeans(
            tensor, k, max_iters=ITERATIONS, tol=0.0, init_centroids=tensor[..., :k, :].clone()
        )

    result, (labels, centers, peer_iterations) = ours(), theirs()
    assert np.all(result.n_iter == ITERATIONS)
    assert peer_iterations == ITERATIONS
    # flashlib rounds its products to 10 bits, so some labels differ, and its centers drift.
    inertia = float((tensor - torch.take_along_dim(centers, labels.long()[..., None], -2)).square().sum())
    assert abs(inertia / float(np.sum(result.inertia)) - 1) < 2e-3
    ceiling = f"{ITERATIONS} reads of float32 {duration(ITERATIONS * seconds(tensor.sum, gpu=True))}"
    work = f"k-means, float32, {' x '.join(f'{length:,}' for length in shape)}, k = {k}"
    return Row(work, seconds(ours, gpu=True), "flashlib", seconds(theirs, gpu=True), target, ceiling)


def gpu_mean_shift_pass(n, d, flops):
    import cupy
    import torch

    x = cupy.random.default_rng(0).standard_normal((n, d), dtype=np.float32)
    tensor = torch.as_tensor(x, device="cuda")

    def ours():
        return climb(x * BANDWIDTH, cupy.zeros(n, x.dtype), 1, 0.0)[0] / BANDWIDTH

    def theirs():
        halves, moved = tensor.square().sum(1) / 2, []
        for chunk in tensor.split(8192):
            kernel = torch.addmm(-halves, chunk, tensor.T).softmax(1)
            moved.append(kernel @ tensor)
        return torch.cat(moved)

    def theirs_by_distance():
        kernels = (torch.exp(-torch.cdist(chunk, tensor).square() / 2) for chunk in tensor.split(8192))
        return torch.cat([kernel @ tensor / kernel.sum(1, keepdim=True) for kernel in kernels])

    # A pair takes a subtraction and two multiply-adds for each feature, an exponential and an addition.
    ceiling = f"float32 arithmetic {duration(2 * (3 * d + 2) * n * n / flops)}"
    for name, peer in [("cdist", theirs_by_distance), ("softmax", theirs)]:
        np.testing.assert_allclose(ours().get(), peer().cpu().numpy(), atol=1e-3)
        elapsed, peer_elapsed = seconds(ours, gpu=True), seconds(peer, gpu=True, repeats=3)
        yield Row(
            f"one mean-shift pass, {n:,} x {d}",
            elapsed,
            f"chunked PyTorch, {name}",
            peer_elapsed,
            15,
            ceiling,
        )


def gpu_rows():
    import torch

    square = torch.randn(8192, 8192, device="cuda")
    flops = 2 * 8192**3 / seconds(lambda: square @ square, gpu=True)
    print(f"A float32 matrix product runs at {flops / 1e12:.1f} TFLOP/s.\n")
    return [
        *(gpu_kmeans(*each) for each in TUNED_SHAPES + NEARBY_SHAPES),
        *gpu_mean_shift_pass(100_000, 8, flops),
    ]


def main(devices):
    if "cpu" in devices:
        print(f"{cpu_name()}; {ITERATIONS} iterations of k-means\n")
        rows = [cpu_kmeans(10**6, 8, 8, dtype, 3) for dtype in (np.float32, np.float64)]
        print_rows([*rows, cpu_kmeans(200_000, 32, 64, np.float32, 1), cpu_mean_shift(3000, 8)])
    if "bounds" in devices:
        print_table(["float32", "Structure", "lloyd", "hamerly", "elkan", "auto takes"], bounds_rows())
    if "gpu" in devices and (name := gpu_name()):
        print(f"{name}; {ITERATIONS} iterations of k-means\n")
        print_rows(gpu_rows())


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "bounds", "gpu"])
