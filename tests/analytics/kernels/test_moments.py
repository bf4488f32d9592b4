import functools
import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.stats
from numpy.lib.stride_tricks import sliding_window_view

from pyca.analytics import summary_stats
from pyca.analytics.device import to_host

FIELDS = ("min", "max", "mean", "variance", "std", "skewness", "kurtosis")


def reference(x, axis=None, ddof=0):
    x = x.astype(np.longdouble)
    offsets = x - x.mean(axis, keepdims=True)
    offsets -= offsets.mean(axis, keepdims=True)
    squares = offsets * offsets
    m2, m3, m4 = squares.mean(axis), (squares * offsets).mean(axis), (squares * squares).mean(axis)
    n = x.size // m2.size
    variance = m2 * n / (n - ddof)
    with np.errstate(invalid="ignore"):
        return n, (x.min(axis), x.max(axis), x.mean(axis), variance, variance**0.5, m3 / m2**1.5, m4 / m2**2)


def assert_describes(stats, x, axis=None, ddof=0):
    n, expected = reference(x, axis, ddof)
    assert stats.n == n
    for field, value in zip(FIELDS, expected, strict=True):
        actual = to_host(getattr(stats, field))
        np.testing.assert_allclose(
            actual, np.asarray(value, np.float64), rtol=1e-10, atol=1e-11, err_msg=field, strict=True
        )


def sample(*shape):
    return np.random.default_rng(0).gamma(2.0, size=shape)


def test_matches_scipy(device):
    x = sample(10_001)
    placed = device.put(x)
    stats, expected = summary_stats(placed, ddof=1), scipy.stats.describe(x)
    actual = [float(getattr(stats, field)) for field in FIELDS]
    moments = [
        expected.mean,
        expected.variance,
        expected.variance**0.5,
        expected.skewness,
        expected.kurtosis + 3,
    ]
    assert stats.n == expected.nobs
    assert actual == pytest.approx([*expected.minmax, *moments], rel=1e-12)
    assert isinstance(stats.mean, type(placed.mean()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((n,), None) for n in (1, 2, 15, 17, 2049, 300_007)),
        *(((300, inner), 0) for inner in (2, 3, 16, 17, 65, 257)),
        ((70_001, 3), 0),
        ((5000, 3), 1),
        ((3, 70_001), -1),
        ((1, 40), 0),
        ((40, 1), 0),
        ((), None),
    ],
)
def test_awkward_shapes(device, shape, axis, dtype):
    x = np.asarray(sample(*shape) * 100).astype(dtype)
    assert_describes(summary_stats(device.put(x), axis), x, axis)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.transpose(2, 0, 3, 1),
        lambda x: x[::-1, 1:, ::2, 2:-1],
        lambda x: x[..., ::-3],
    ],
)
def test_any_axes_of_any_layout(device, view):
    x = sample(3, 5, 7, 19)
    for count in range(5):
        for axes in itertools.combinations((-1, 0, 2, 1), count):
            assert_describes(summary_stats(view(device.put(x)), axes), view(x), axes)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("offset", [1e8, -1e13])
def test_an_offset_costs_no_accuracy(device, offset, axis):
    x = sample(5000, 20) + offset
    assert_describes(summary_stats(device.put(x), axis, ddof=1), x, axis, ddof=1)


def test_a_leading_outlier_costs_no_accuracy(device):
    x = np.append(1e9, sample(200_000))
    assert_describes(summary_stats(device.put(x)), x)


@pytest.mark.parametrize("axis", [None, 0])
def test_merged_pieces_describe_the_whole(device, axis):
    x = sample(1000, 2, 3) + 1e8
    pieces = [summary_stats(device.put(piece), axis, ddof=1) for piece in np.split(x, [0, 0, 1, 40, 40, 700])]
    for ordered in (pieces, pieces[::-1]):
        assert_describes(functools.reduce(lambda a, b: a.merge(b), ordered), x, axis, ddof=1)


def test_empty_input_is_nan(device):
    stats = summary_stats(device.put(np.empty((0, 3))), axis=0)
    assert stats.n == 0
    for field in FIELDS:
        np.testing.assert_array_equal(to_host(getattr(stats, field)), np.full(3, np.nan), strict=True)
    none = summary_stats(device.put(np.empty((0, 3))), axis=1)
    assert none.merge(none).mean.shape == (0,)


@pytest.mark.parametrize("value", [0.1, 1e8 + 0.1, -1e300])
def test_a_constant_has_no_spread_and_no_shape(device, value):
    stats = summary_stats(device.put(np.full(100_003, value)))
    actual = [float(getattr(stats.merge(stats), field)) for field in FIELDS]
    np.testing.assert_array_equal(actual, [value, value, value, 0, 0, np.nan, np.nan])


def test_variance_is_nan_without_degrees_of_freedom(device):
    assert np.isnan(float(summary_stats(device.put(sample(2)), ddof=2).variance))


@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2)])
@pytest.mark.parametrize("index", [(0, 0, 0), (20, 3, 1), (49, 6, 4)])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN at index"), (np.inf, "infinity at index"), (1e100, "too far apart")]
)
def test_bad_values_are_named(device, value, message, index, axis):
    x = sample(50, 7, 5)
    x[index] = value
    with pytest.raises(ValueError, match=message):
        summary_stats(device.put(x), axis)


def test_bad_arguments_are_named(device):
    x = device.put(sample(4, 3))
    for call, message in [
        (lambda: summary_stats(x, 2), "axis 2 is out of bounds"),
        (lambda: summary_stats(x, (0, 0)), "repeated axis"),
        (lambda: summary_stats(x, ddof=-1), "ddof must be at least 0"),
        (lambda: summary_stats(["a"]), "real numbers"),
        (lambda: summary_stats(np.ma.masked_less([1, 2], 2)), "masked values"),
        (lambda: summary_stats(x, 0).merge(summary_stats(x, 1)), r"shapes \(3,\) and \(4,\)"),
        (lambda: summary_stats(x).merge(summary_stats(x, ddof=1)), "ddof 0 and 1"),
        (lambda: summary_stats(x).merge(x), "another SummaryStats"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_rolling_windows_are_not_copied():
    windows = sliding_window_view(sample(3000), 1000)
    assert_describes(summary_stats(windows[:50], 1), windows[:50], 1)
    tracemalloc.start()
    summary_stats(windows, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < windows.nbytes / 10


def test_counts_past_2_to_the_31():
    row = sample(2**16).astype(np.float32)
    stats = summary_stats(np.broadcast_to(row, (2**15 + 1, 2**16)), axis=1)
    assert stats.kurtosis.size * stats.n > 2**31
    assert stats.kurtosis[-1] == pytest.approx(scipy.stats.kurtosis(row.astype(float)) + 3)


def test_gpu_takes_huge_arrays(large_gpu):
    import cupy

    x = cupy.zeros(2**31 + 2**20, np.float32)
    x[-1] = 8
    for stats in (summary_stats(x), summary_stats(x.reshape(-1, 4), 0), summary_stats(x.reshape(4, -1), 1)):
        assert float(stats.max.sum()) == 8
        assert float(stats.mean.sum()) == pytest.approx(8 / stats.n)


def test_gpu_results_do_not_merge_with_the_cpus(gpu):
    with pytest.raises(ValueError, match="on the GPU with statistics on the CPU"):
        summary_stats(gpu.put(sample(5))).merge(summary_stats(sample(5)))


def test_gpu_memory_running_out_is_named(gpu, scarce_gpu_memory):
    x = gpu.put(sample(5))
    scarce_gpu_memory()
    with pytest.raises(MemoryError, match="too little GPU memory for summary_stats"):
        summary_stats(x)
