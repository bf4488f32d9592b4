"""conv1d, denoise, wavelet_noise and sigmoid beside their peers: `python -m benchmarks.filters [cpu|gpu]`."""

import math
import sys

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy import signal, special

from benchmarks.ceilings import ceiling
from benchmarks.timing import Row, cpu_name, gpu_name, print_rows, seconds, seconds_in_turn
from pyca.analytics import conv1d, denoise, sigmoid, sigmoid_grad, wavelet_noise
from pyca.analytics.device import to_host
from tests.analytics.kernels import series_references as reference
from tests.analytics.kernels.series_references import lower_bound, noisy_walks, objective

# No choice of kernel or tile was made by these: batches, channels, times, filters and taps.
NEARBY_CONVOLUTIONS = [
    (48, 12, 10_001, 20, 7),
    (128, 8, 4096, 8, 3),
    (32, 32, 8192, 32, 5),
    (40, 24, 6000, 24, 3),
]


def compare(work, xp, ours, peers, check, limit, target=1, in_turn=False):
    """Check each peer's result against ours, and keep the fastest peer."""
    result, gpu = ours(), xp is not np
    for peer in peers.values():
        check(result, peer())
    if in_turn:
        elapsed, *times = seconds_in_turn(ours, *peers.values())
    else:
        times = [seconds(peer, gpu=gpu, repeats=3, warmups=0) for peer in peers.values()]
        elapsed = seconds(ours, gpu=gpu)
    theirs, fastest = min(zip(times, peers, strict=True))
    return Row(work, elapsed, fastest, theirs, target, limit)


def close(xp, tolerance):
    def check(ours, theirs):
        assert float(xp.abs(ours - xp.asarray(theirs)).max()) <= tolerance * float(xp.abs(ours).max())

    return check


def normal(xp, *shape):
    return xp.random.default_rng(shape[-1]).standard_normal(shape, dtype=np.float32)


def scipy_filters(x, bank):
    def each(method):
        return np.array([[sum(map(method, row, taps)) for taps in bank] for row in x])

    return {
        "SciPy oaconvolve": lambda: signal.oaconvolve(x[:, None], bank[None], "valid", axes=3).sum(axis=2),
        "SciPy convolve": lambda: each(lambda a, b: signal.convolve(a, b, "valid")),
    }


def cudnn_filters(x, bank):
    import torch

    torch.backends.cudnn.benchmark = True
    held, flipped = torch.from_dlpack(x), torch.from_dlpack(bank[:, :, ::-1].copy())

    def run(tf32):
        torch.backends.cudnn.allow_tf32 = tf32
        return torch.nn.functional.conv1d(held, flipped)

    return {"cuDNN": lambda: run(False), "cuDNN, TF32 allowed": lambda: run(True)}


def conv_row(xp, batch, channels, length, count, taps, target=1):
    x, bank = normal(xp, batch, channels, length), normal(xp, count, channels, taps)
    outputs = batch * count * (length - taps + 1)
    return compare(
        f"conv1d, {batch} x {channels} x {length:,}, {count} filters of {taps:,} taps, float32",
        xp,
        lambda: conv1d(x, bank, "valid"),
        (scipy_filters if xp is np else cudnn_filters)(x, bank),
        close(xp, 1e-5 if xp is np else 2e-3),
        ceiling(xp, x.nbytes + 4 * outputs, outputs * channels * taps if taps <= 256 else 0),
        target,
        in_turn=xp is not np,
    )


def fista(xp, x, order, lam, steps=200):
    """Accelerated projected gradient on the dual, as array expressions."""
    padded = xp.zeros((len(x), x.shape[1] + order), x.dtype)
    ahead = padded[:, order:-order]
    dual, momentum, subtract = xp.zeros_like(ahead), 1.0, xp.add if order == 1 else xp.subtract
    for _ in range(steps):
        smooth = subtract(x, xp.diff(padded, order))
        stepped = xp.clip(ahead + xp.diff(smooth, order) * 0.25**order, -lam, lam)
        momentum, last = (1 + math.sqrt(1 + 4 * momentum**2)) / 2, momentum
        xp.add(stepped, (last - 1) / momentum * (stepped - dual), out=ahead)
        dual = stepped
    ahead[...] = dual
    return subtract(x, xp.diff(padded, order))


def denoise_row(xp, count, order, lam, target=1):
    """pyca solves to the optimum, which is more than the peer's 200 steps reach."""
    host = noisy_walks(count, 2048).astype(np.float32)
    x, sample = xp.asarray(host), host[::32].astype(np.float64)
    best = np.array([lower_bound(row, denoise(row, order, lam), order, lam) for row in sample])

    def check(ours, theirs):
        excess = [(objective(sample, to_host(y[::32]), order, lam) / best - 1).max() for y in (ours, theirs)]
        print(
            f"denoise, order {order}, lam {lam}: over the optimum by {excess[0]:.1e}; FISTA {excess[1]:.1e}"
        )
        assert excess[0] < 1e-3

    return compare(
        f"denoise, {count:,} x 2,048, float32, order {order}, lam {lam}",
        xp,
        lambda: denoise(x, order, lam),
        {f"200 FISTA steps in {'NumPy' if xp is np else 'CuPy'}": lambda: fista(xp, x, order, lam)},
        check,
        ceiling(xp, 2 * x.nbytes),
        target,
    )


def least_squares_row(order):
    x = noisy_walks(128)
    return compare(
        f"denoise, one series of 128, order {order}, lam 1",
        np,
        lambda: denoise(x, order, 1),
        {"SciPy lsq_linear": lambda: reference.denoise(x, order, 1)},
        close(np, 1e-6),
        ceiling(np, 2 * x.nbytes),
    )


def noise_row(xp, count, length):
    x = xp.asarray(noisy_walks(count, length))

    def by_expressions():
        padded = xp.pad(x, ((0, 0), (4, 5)), "symmetric")
        taps = pywt.Wavelet("db3").dec_hi[::-1]
        return sum(tap * padded[:, i : i + length + 4 : 2] for i, tap in enumerate(taps))

    def peer():
        details = pywt.dwt(x, "db3")[1] if xp is np else by_expressions()
        deviations = xp.abs(details - xp.median(details, axis=1, keepdims=True))
        return xp.median(deviations, axis=1) / special.ndtri(0.75)

    peers = {"PyWavelets" if xp is np else "CuPy expressions": peer}
    work = f"wavelet_noise, {count:,} x {length:,}, float64"
    return compare(work, xp, lambda: wavelet_noise(x), peers, close(xp, 1e-10), ceiling(xp, x.nbytes))


def logistic_rows(xp, size, expit, name):
    x = 10 * normal(xp, size).astype(np.float64)
    limit = ceiling(xp, 2 * x.nbytes)
    for function, peer in ((sigmoid, lambda: expit(x)), (sigmoid_grad, lambda: expit(x) * expit(-x))):
        work = f"{function.__name__}, {size:,} float64"
        yield compare(work, xp, lambda f=function: f(x), {name: peer}, close(xp, 1e-14), limit)


def report_windows(xp):
    """The trend signal's job. No peer adapts lam, so this has only a time."""
    host = sliding_window_view(noisy_walks(10_127), 128)
    windows = xp.asarray(host)
    residuals = host - to_host(denoise(windows, 2))
    assert_allclose(np.median(residuals.std(axis=1) / wavelet_noise(host)), 1, rtol=1e-3)
    elapsed = seconds(lambda: denoise(windows, 2), gpu=xp is not np)
    print(f"denoise, order 2, lam=None, {len(host):,} windows of 128: {elapsed * 1e3:.3g} ms\n")


def cpu_rows():
    yield conv_row(np, 16, 1, 131_072, 8, 64)
    yield conv_row(np, 8, 16, 8192, 16, 5)
    yield conv_row(np, 4, 1, 262_144, 1, 512)
    yield conv_row(np, 4, 1, 262_144, 4, 4096)
    for order in (1, 2):
        yield least_squares_row(order)
        yield denoise_row(np, 64, order, 1)
    yield from (noise_row(np, *shape) for shape in ((20_000, 128), (2048, 2048), (1, 4_000_000)))
    yield from logistic_rows(np, 10_000_000, special.expit, "SciPy expit")


def gpu_rows():
    import cupy
    from cupyx.scipy.special import expit

    yield conv_row(cupy, 256, 1, 131_072, 8, 64, target=3)
    yield conv_row(cupy, 64, 16, 8192, 16, 5, target=1.5)
    yield from (conv_row(cupy, *shape) for shape in NEARBY_CONVOLUTIONS)
    for order in (1, 2):
        yield denoise_row(cupy, 4096, order, 1, target=50)
        # From here on 200 steps fall far short of the optimum, so the peer does only part of the work.
        yield from (denoise_row(cupy, 4096, order, lam) for lam in (3, 100))
    yield from (noise_row(cupy, *shape) for shape in ((100_000, 128), (4096, 2048), (1, 4_000_000)))
    yield from logistic_rows(cupy, 2**27, expit, "cupyx expit")


def main(wanted):
    if "cpu" in wanted:
        print(cpu_name())
        print_rows(list(cpu_rows()))
        report_windows(np)
    if "gpu" in wanted and (name := gpu_name()):
        print(name)
        print_rows(list(gpu_rows()))
        report_windows(sys.modules["cupy"])


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "gpu"])
