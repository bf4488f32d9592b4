import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from pyca.analytics import denoise, wavelet_noise
from pyca.analytics.device import to_host
from tests.analytics.kernels import series_references as reference
from tests.analytics.kernels.series_references import lower_bound, noisy_walks, objective

both_orders = pytest.mark.parametrize("order", [1, 2])

SHAPES = {
    "walk": lambda t: noisy_walks(len(t)),
    "offset": lambda t: 1e8 + noisy_walks(len(t)),
    "spike": lambda t: noisy_walks(len(t)) + 1e6 * (t == len(t) // 3),
    "sine": lambda t: 10 * np.sin(t / 9),
    "swelling": lambda t: t * np.sin(t / 30) / 50,
    "parabola": lambda t: (t / 100) ** 2,
    "zigzag": lambda t: t % 2 * 2.0,
    "stairs": lambda t: t // 50 * 1.0,
    "coins": lambda t: np.random.default_rng(3).integers(0, 2, len(t)) * 1.0,
}


def smoothed(device, x, order, lam=None):
    return to_host(denoise(device.put(x), order=order, lam=lam))


def assert_optimal(x, smooth, order, lam):
    assert objective(x, smooth, order, lam) <= lower_bound(x, smooth, order, lam) * (1 + 1e-4)


def best_line(x, order):
    time = np.arange(len(x))
    return np.polyval(np.polyfit(time, x, order - 1), time)


@both_orders
@pytest.mark.parametrize("length", [3, 4, 5, 33, 90])
def test_matches_bounded_least_squares(device, order, length):
    x = noisy_walks(length, seed=length)
    lams = np.array([0.01, 0.5, 4, 100])
    for lam, smooth in zip(lams, smoothed(device, np.tile(x, (4, 1)), order, lams), strict=True):
        assert_allclose(smooth, reference.denoise(x, order, lam), atol=1e-6)


@both_orders
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("length", [383, 2305])
def test_the_duality_gap_closes_at_any_lam(device, order, shape, length):
    x = SHAPES[shape](np.arange(length))
    lams = np.array([1e-3, 0.3, 10, 1e3, 1e5])
    for lam, smooth in zip(lams, smoothed(device, np.tile(x, (5, 1)), order, lams), strict=True):
        assert_optimal(x, smooth, order, lam)


@both_orders
@pytest.mark.parametrize(("length", "lam"), [(1200, 2), (5000, 2), (20_001, 3), (52_000, 1e4), (52_000, 1e8)])
def test_long_series(device, order, length, lam):
    x = noisy_walks(length)
    assert_optimal(x, smoothed(device, x, order, lam), order, lam)


@both_orders
@pytest.mark.parametrize("shape", SHAPES)
def test_gpu_long_series_are_optimal_whatever_their_windows_suggest(gpu, order, shape):
    x = SHAPES[shape](np.arange(17_001))
    lams = np.array([1e-3, 0.3, 10, 1e3, 1e5])
    together = smoothed(gpu, np.tile(x, (5, 1)), order, lams)
    for lam, smooth in zip(lams, together, strict=True):
        assert_optimal(x, smooth, order, lam)
    assert_array_equal(together[2], smoothed(gpu, x, order, 10))


@both_orders
def test_gpu_long_series_without_lam_or_with_a_bad_value(gpu, order):
    x = noisy_walks(2, 2**14)
    x[1, 3000:9000] = 0
    residuals = x - smoothed(gpu, x, order)
    assert_allclose(np.sqrt(np.mean(residuals**2, axis=1)), wavelet_noise(x), rtol=2e-4)
    x[1, 9999] = np.nan
    with pytest.raises(ValueError, match=r"x contains NaN at index \[1, 9999\]"):
        smoothed(gpu, x, order, 1)


@both_orders
@pytest.mark.parametrize("lam", [0.1, 100, 1e5, 1e15])
def test_rounding_to_float32_keeps_the_promise(device, order, lam):
    x = (1000 + noisy_walks(2048)).astype(np.float32)
    smooth = smoothed(device, x, order, lam)
    assert smooth.dtype == np.float32
    wide = x.astype(np.float64)
    bound = lower_bound(wide, denoise(wide, order, lam), order, lam)
    assert objective(x, smooth, order, lam) <= bound * 1.001


@both_orders
def test_a_lam_as_small_as_the_rounding_of_the_largest_values(device, order):
    x = np.exp(np.linspace(0, 25, 9330))
    assert objective(x, smoothed(device, x, order, 3e-5), order, 3e-5) <= objective(x, x, order, 3e-5) * 1.001


def test_the_bound_rejects_a_wrong_answer():
    x = noisy_walks(300)
    with pytest.raises(AssertionError):
        assert_optimal(x, denoise(x, 2, 5.5), 2, 5)


@both_orders
def test_the_ends_of_the_range_of_lam(device, order):
    x = noisy_walks(200)
    assert_array_equal(smoothed(device, x, order, 0), x)
    assert_allclose(smoothed(device, x, order, 1e-15), x, atol=1e-11)
    line = smoothed(device, x, order, 1e300)
    assert_allclose(line, best_line(x, order), atol=1e-11)
    assert not np.diff(line, order).any()


@both_orders
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scale_does_not_matter(device, order, scale):
    x = noisy_walks(100)
    assert_allclose(smoothed(device, x * scale, order, 2 * scale) / scale, denoise(x, order, 2), atol=1e-9)


@both_orders
@pytest.mark.parametrize("length", [64, 257, 9000])
def test_without_lam_the_residual_matches_the_noise(device, order, length):
    x = noisy_walks(3, length) + np.sin(np.arange(length) / 5) * 3
    smooth = smoothed(device, x, order)
    assert_allclose(np.sqrt(np.mean((x - smooth) ** 2, axis=1)), wavelet_noise(x), rtol=2e-4)
    # At an optimum, the residual's product with the fit is lam times the penalty.
    lam = (x[0] - smooth[0]) @ smooth[0] / np.abs(np.diff(smooth[0], order)).sum()
    assert_optimal(x[0], smooth[0], order, lam)


@both_orders
def test_without_lam_plain_noise_gives_a_line_and_no_noise_gives_the_input(device, order):
    jitter = np.sin(2.5 * np.arange(80))
    assert wavelet_noise(jitter) > jitter.std()
    assert_allclose(smoothed(device, jitter, order), best_line(jitter, order), atol=1e-12)
    for clean in (np.zeros(80), np.full(80, 7.3), np.arange(80) // 40 * 5.0, np.arange(80) * 0.1):
        assert_allclose(smoothed(device, clean, order), clean, atol=1e-11)


@both_orders
def test_each_window_is_independent_of_its_batch(device, order):
    windows = sliding_window_view(noisy_walks(2, 140), 128, axis=-1)
    smooth = smoothed(device, windows, order)
    assert smooth.shape == windows.shape
    for index in [(0, 0), (0, 12), (1, 5)]:
        assert_array_equal(smooth[index], smoothed(device, windows[index], order))


@both_orders
def test_thousands_of_windows_settle(device, order):
    windows = sliding_window_view(noisy_walks(3000), 96)
    for lam in (1, 30, 300):
        smooth = smoothed(device, windows, order, lam)
        dual = windows - smooth
        for _ in range(order):
            dual = -dual.cumsum(axis=1)
        assert np.abs(dual).max() <= lam * 1.0001
        assert (
            dual[:, :-order] * np.diff(smooth, order) >= lam * np.abs(np.diff(smooth, order)) - 1e-8
        ).all()


def test_shapes_with_nothing_to_smooth(device):
    assert_array_equal(smoothed(device, np.array([[3, 9], [1, 0]]), 2, 5), [[3, 9], [1, 0]])
    assert_array_equal(smoothed(device, np.array([4.0]), 1), [4])
    assert smoothed(device, np.empty((0, 5)), 1).shape == (0, 5)


def test_strided_input_is_read_and_left_alone(device):
    x = noisy_walks(60, 4)
    held = device.put(x.copy())
    assert_allclose(to_host(denoise(held.T[:, ::-1], 2, 3)), denoise(x.T.copy(), 2, 3)[:, ::-1], atol=1e-9)
    assert_array_equal(to_host(held), x)


@pytest.mark.parametrize("lam", [None, 0, 1])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_values_are_named(device, lam, value, name):
    x = noisy_walks(3, 40)
    x[1, 7] = value
    with pytest.raises(ValueError, match=rf"x contains {name} at index \[1, 7\]"):
        smoothed(device, x, 2, lam)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 3}, "order must be 1 or 2"),
        ({"order": 0}, "order must be at least 1"),
        ({"lam": -1}, "lam must be at least 0"),
        ({"lam": np.nan}, "lam contains NaN"),
        ({"lam": np.inf}, "lam contains infinity"),
        ({"lam": [1, 2]}, "does not fit a batch of shape"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        denoise(noisy_walks(3, 10), **options)
