import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from pyca.analytics import wavelet_noise
from pyca.analytics.device import to_host
from tests.analytics.kernels import series_references as reference
from tests.analytics.kernels.series_references import noisy_walks


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "length", [*range(1, 10), 64, 65, 316, 317, 511, 2047, 2048, 8001, 17_000, 40_001, 40_003]
)
def test_matches_pywavelets(device, dtype, length):
    x = noisy_walks(3, length).astype(dtype)
    noise = wavelet_noise(device.put(x))
    assert type(noise) is type(device.put(x)) and noise.dtype == dtype
    expected = reference.wavelet_noise(x.astype(np.float64))
    assert_allclose(to_host(noise), expected, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("length", [100, 102, 3000, 30_000, 30_002])
def test_tied_details(device, length):
    x = np.random.default_rng(1).integers(0, 2, (8, length))
    assert_allclose(to_host(wavelet_noise(device.put(x))), reference.wavelet_noise(x), atol=1e-14)


def test_finds_the_noise_under_a_trend_with_jumps(device):
    time = np.arange(20_000)
    x = 1e8 + 0.5 * time + 500 * (time // 1000) + np.random.default_rng(2).normal(0, 3, len(time))
    noise = wavelet_noise(device.put(x))
    assert noise.shape == () and float(noise) == pytest.approx(3, rel=0.05)


def test_a_constant_has_no_noise(device):
    assert float(wavelet_noise(device.put(np.full(50, 1e8 + 0.1)))) == 0


def test_leading_axes_are_independent_batches(device):
    windows = sliding_window_view(noisy_walks(2, 700), 101, axis=-1)
    noise = to_host(wavelet_noise(device.put(windows)))
    assert noise.shape == (2, 600)
    assert_allclose(noise, reference.wavelet_noise(windows.copy()), rtol=1e-12)
    assert noise[1, 321] == float(wavelet_noise(device.put(windows[1, 321])))
    assert wavelet_noise(device.put(np.empty((0, 4, 9)))).shape == (0, 4)


def test_strided_input_is_read_and_left_alone(device):
    x = noisy_walks(90, 7)
    held = device.put(x.copy())
    assert_allclose(to_host(wavelet_noise(held.T[:, ::-2])), reference.wavelet_noise(x.T[:, ::-2]))
    assert_array_equal(to_host(held), x)


@pytest.mark.parametrize("length", [51, 30_001])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_bad_value_is_named_though_a_median_would_hide_it(device, length, value, name):
    x = noisy_walks(3, length)
    x[2, -1] = value
    with pytest.raises(ValueError, match=rf"{name} at index \[2, {length - 1}\]"):
        wavelet_noise(device.put(x))


def test_overflow_is_named(device):
    with pytest.raises(ValueError, match="too large"):
        wavelet_noise(device.put(np.float32([3e38, -3e38] * 8)))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0)])
def test_needs_a_time_axis(device, shape):
    with pytest.raises(ValueError, match="shape"):
        wavelet_noise(device.put(np.zeros(shape)))


def test_refuses_a_series_past_the_limit():
    with pytest.raises(ValueError, match="at most 536,870,912 values"):
        wavelet_noise(np.broadcast_to(1.0, 2**31 + 1))
