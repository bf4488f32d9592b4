"""Arrays of other libraries reach the kernels through DLPack."""

import numpy as np
import pytest

from pyca import analytics
from pyca.analytics.device import to_host
from pyca.analytics.kernels.common.arrays import as_array

POINTS = np.random.default_rng(0).normal(size=(300, 8))
EDGES = np.random.default_rng(0).integers(0, 20, (100, 2))
# Each takes a function that wraps an array.
CALLS = {
    "kmeans": lambda wrap: analytics.kmeans(wrap(POINTS), 9, init=wrap(POINTS[:9])).centers,
    "summary_stats": lambda wrap: analytics.summary_stats(wrap(POINTS), axis=0).kurtosis,
    "mean_shift": lambda wrap: analytics.mean_shift(wrap(POINTS), 2, weights=wrap(np.ones(300))).centers,
    "conv1d": lambda wrap: analytics.conv1d(
        wrap(POINTS.reshape(3, 2, -1)), wrap(POINTS[:2].reshape(1, 2, 8))
    ),
    "denoise": lambda wrap: analytics.denoise(wrap(POINTS), lam=wrap(np.ones(300))),
    "wavelet_noise": lambda wrap: analytics.wavelet_noise(wrap(POINTS)),
    "count_triangles": lambda wrap: analytics.count_triangles(wrap(EDGES)).per_edge,
    "sigmoid": lambda wrap: analytics.sigmoid(wrap(POINTS)),
    "log1p": lambda wrap: analytics.log1p(wrap(POINTS**2)),
    "expm1": lambda wrap: analytics.expm1(wrap(POINTS)),
}


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("name", CALLS)
def test_each_kernel_takes_any_dlpack_array(device, name):
    result, expected = CALLS[name](lambda x: Foreign(device.put(x))), CALLS[name](device.put)
    assert type(result) is type(expected)
    np.testing.assert_array_equal(to_host(result), to_host(expected))


def test_it_is_viewed_and_not_copied(device):
    original = device.put(np.zeros((4, 6)))
    as_array(Foreign(original[:, ::2]))[...] = 1
    assert to_host(original).tolist() == [[1, 0] * 3] * 4


def test_gpu_pytorch_tensors_are_read_in_place_and_after_the_work_that_fills_them(gpu):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(2**26, device="cuda")
        for _ in range(50):
            tensor += 1
        assert analytics.summary_stats(tensor).min == 50
    assert as_array(tensor).data.ptr == tensor.data_ptr()
    labels = analytics.kmeans(torch.as_tensor(POINTS, device="cuda"), 9).labels
    np.testing.assert_array_equal(torch.from_dlpack(labels).cpu(), analytics.kmeans(POINTS, 9).labels)
