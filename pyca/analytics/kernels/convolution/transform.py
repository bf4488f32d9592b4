"""Convolution by FFT, on either device."""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace, on_gpu
from pyca.analytics.kernels.common.jit import in_threads


def correlate(x: Array, bank: Array, first: int, stride: int, out: Array) -> bool:
    """Do what `cpu.correlate` does, for long filters, by overlap-save."""
    xp, (batches, channels, length), taps = namespace(x), x.shape, bank.shape[2]
    span = (out.shape[2] - 1) * stride + 1
    size = 1 << (min(4 * taps, span + taps - 1) - 1).bit_length()
    fresh = size - taps + 1
    blocks = ceil_div(span, fresh)
    step = max(1, (2**24 if on_gpu(x) else 2**16) // (channels * blocks * size))
    with np.errstate(invalid="ignore", over="ignore"):
        responses = xp.fft.rfft(bank, size).conj()

    @np.errstate(invalid="ignore", over="ignore")
    def run(start: int, stop: int) -> None:
        for begin in range(start, stop, step):
            rows = slice(begin, min(begin + step, stop))
            shape = (rows.stop - begin, channels)
            padded = xp.zeros((*shape, max(blocks * fresh + taps - 1, length - first)), x.dtype)
            padded[:, :, -first : length - first] = x[rows]
            strides = (*padded.strides[:2], fresh * x.itemsize, x.itemsize)
            windows = xp.lib.stride_tricks.as_strided(padded, (*shape, blocks, size), strides)
            # With no scale, NumPy transforms float32 in float64, several times slower.
            spectra = xp.fft.rfft(windows, norm="ortho")
            for f, response in enumerate(responses):
                product = spectra * response[:, None]
                series = xp.fft.irfft(
                    product.sum(axis=1) if channels > 1 else product[:, 0], size, norm="ortho"
                )
                out[rows, f] = series[:, :, :fresh].reshape(shape[0], -1)[:, :span:stride]

    in_threads(run, batches, work=0 if on_gpu(x) else 10 * out.size)
    return bool(xp.isfinite(out).all())
