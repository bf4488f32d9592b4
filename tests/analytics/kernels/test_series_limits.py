"""The series and graph kernels at the edges of a GPU's memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyca.analytics import conv1d, count_triangles, denoise, sigmoid, wavelet_noise
from tests.analytics.kernels.series_references import noisy_walks

KERNELS = {
    "wavelet_noise": wavelet_noise,
    "denoise": lambda x: denoise(x, order=2, lam=1e4),
    "conv1d": lambda x: conv1d(x[:, None], [[[1, -2, 0.5]]]),
    "sigmoid": sigmoid,
}


@pytest.mark.parametrize("name", [*KERNELS, "count_triangles"])
def test_too_little_memory_is_named(gpu, scarce_gpu_memory, name):
    x = gpu.put(np.arange(200).reshape(100, 2) if name == "count_triangles" else noisy_walks(2, 100))
    scarce_gpu_memory()
    with pytest.raises(MemoryError, match="too little GPU memory"):
        KERNELS.get(name, count_triangles)(x)


@pytest.fixture
def huge(gpu):
    """A flat float32 array of more than 2³¹ values: zeros, and then the walk that comes with it."""
    import cupy

    cupy.get_default_memory_pool().free_all_blocks()
    if cupy.cuda.Device(gpu.gpu.index).mem_info[0] < 40e9:
        pytest.skip("needs 40 GB of GPU memory")
    walk = noisy_walks(2**16).astype(np.float32)
    with cupy.cuda.Device(gpu.gpu.index):
        values = cupy.zeros(2**31 + len(walk), np.float32)
        values[-len(walk) :] = cupy.asarray(walk)
        yield values, walk


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("length", [2048, 2**16])
def test_huge_batches_on_the_gpu(huge, name, length):
    values, walk = huge
    expected = KERNELS[name](walk.reshape(-1, length))
    result = KERNELS[name](values.reshape(-1, length))
    assert_allclose(result[-len(expected) :].get(), expected, atol=5e-3 if name == "denoise" else 1e-4)


def test_one_huge_series_is_filtered_on_the_gpu(huge):
    values, walk = huge
    result = KERNELS["conv1d"](values[None])[0, 0, -len(walk) :]
    assert_allclose(result.get(), KERNELS["conv1d"](walk[None])[0, 0], atol=1e-4)
