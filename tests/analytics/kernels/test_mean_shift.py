import tracemalloc

import numpy as np
import pytest

from pyca.analytics import mean_shift
from pyca.analytics.device import to_host


def reference_climb(x, bandwidth, weights, steps):
    """Return where each point is after these steps, and the density that it last saw."""
    x = x.astype(np.float64)
    at = x
    for _ in range(steps):
        kernel = weights * np.exp(-np.square(at[:, None] - x).sum(axis=2) / (2 * bandwidth**2))
        at = kernel @ x / kernel.sum(axis=1, keepdims=True)
    return at, kernel.sum(axis=1)


def blobs(n, d, count=3):
    """Return points of about unit distance from their blob's center, the centers, and each point's blob."""
    generator = np.random.default_rng(0)
    centers = np.outer(np.arange(count), np.full(d, 12 / np.sqrt(d)))
    members = np.arange(n) % count
    return centers[members] + generator.normal(0, 1 / np.sqrt(d), (n, d)), centers, members


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (2, 3), (17, 1), (131, 2), (257, 8), (65, 33), (40, 70)])
def test_points_end_where_the_reference_takes_them(device, n, d, dtype):
    x = blobs(n, d)[0].astype(dtype)
    weights = np.random.default_rng(1).uniform(0.1, 5, n)
    placed = device.put(x)
    result = mean_shift(placed, 1.3, weights=device.put(weights), tol=1e-6)
    ends, density = reference_climb(x, 1.3, weights, 40)

    assert type(result.centers) is type(result.labels) is type(placed)
    assert (result.centers.dtype, result.labels.dtype) == (dtype, np.int32)
    assert result.converged
    assert len(result.centers) == min(n, 3)
    labels = to_host(result.labels)
    np.testing.assert_allclose(to_host(result.centers)[labels], ends, atol=2e-5)
    assert (np.diff([density[labels == mode].mean() for mode in range(min(n, 3))]) < 0).all()


def test_one_step_is_the_references_to_the_last_digits(device):
    x = np.arange(50.0)[:, None] * 3 + np.random.default_rng(0).uniform(0, 1, (50, 1))
    result = mean_shift(device.put(x), 1.0, max_iter=1)
    assert (result.n_iter, result.converged) == (1, False)
    ends = to_host(result.centers)[to_host(result.labels)]
    np.testing.assert_allclose(ends, reference_climb(x, 1.0, 1, 1)[0], rtol=0, atol=1e-13)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 0), (np.float64, 1e9), (np.float32, 1e4)])
def test_finds_known_blobs(device, dtype, offset):
    x, centers, members = blobs(1500, 2, count=5)
    result = mean_shift(device.put((x + offset).astype(dtype)), 1.0)
    labels = to_host(result.labels)
    assert len(result.centers) == 5
    np.testing.assert_allclose(to_host(result.centers)[labels], centers[members] + offset, rtol=0, atol=0.2)


def test_a_weight_counts_as_repeats(device):
    x, repeats = blobs(60, 1)[0][:, 0], np.arange(60) % 7 + 1
    weighted = mean_shift(device.put(x), 0.8, weights=repeats * 1e200, tol=1e-9)
    repeated = mean_shift(device.put(np.repeat(x, repeats)), 0.8, tol=1e-9)
    np.testing.assert_allclose(to_host(weighted.centers), to_host(repeated.centers), atol=1e-7, strict=True)


def test_weightless_points_make_no_mode(device):
    result = mean_shift(device.put(np.array([0, 1.5, 10, 1e6, -1e6])), 1.0, weights=[2, 0, 1, 0, 0])
    np.testing.assert_allclose(to_host(result.centers), [[0], [10]], atol=1e-9)
    np.testing.assert_array_equal(to_host(result.labels), [0, 0, 1, 1, 0])


def test_a_point_beside_a_saddle_makes_no_mode(device):
    result = mean_shift(device.put(np.array([-2, 1e-7, 2])), 1.0, weights=[100, 1, 100])
    assert len(result.centers) == 2
    assert result.labels[1] == result.labels[2]


@pytest.mark.parametrize(("bandwidth", "modes"), [(1e-6, 300), (1e6, 1)])
def test_extreme_bandwidths(device, bandwidth, modes):
    assert len(mean_shift(device.put(blobs(300, 2)[0]), bandwidth).centers) == modes


def test_the_result_repeats(device):
    x = device.put(np.random.default_rng(0).normal(size=(500, 2)))
    first, again = mean_shift(x, 0.3), mean_shift(x.copy(order="F"), 0.3)
    np.testing.assert_array_equal(to_host(first.centers), to_host(again.centers))
    np.testing.assert_array_equal(to_host(first.labels), to_host(again.labels))


def test_memory_is_linear():
    x = blobs(5000, 1)[0]
    mean_shift(x[:9], 1.0)
    tracemalloc.start()
    mean_shift(x, 1.0, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(x)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, np.nan], {}, r"x contains NaN at index \[1\]"),
        ([np.inf, 1], {}, "x contains infinity"),
        ([], {}, "not empty"),
        ([[[1]]], {}, r"shape \(points, features\)"),
        ([1, 2], {"bandwidth": 0}, "bandwidth must be"),
        ([1, 2], {"bandwidth": np.nan}, "bandwidth must be"),
        ([1, 1e300], {"bandwidth": 1e-300}, "too small for the spread"),
        ([1, 2], {"weights": [1]}, r"weights must have shape \(2,\)"),
        ([1, 2], {"weights": [1, -1]}, "must not be negative"),
        ([1, 2], {"weights": [0, 0]}, "all zero"),
        ([1, 2], {"weights": [1, np.nan]}, "weights contains NaN"),
        ([1, 2], {"tol": -1}, "tol must be"),
        ([1, 2], {"max_iter": 0}, "max_iter must be"),
    ],
)
def test_bad_input_is_named(device, x, options, message):
    with pytest.raises(ValueError, match=message):
        mean_shift(device.put(np.array(x, float)), **{"bandwidth": 1} | options)


def test_too_many_values_are_refused_at_once():
    with pytest.raises(ValueError, match=r"fewer than 2\*\*31 values"):
        mean_shift(np.broadcast_to(1.0, (2**28, 8)), 1.0)


def test_gpu_finds_blobs_among_many_points(gpu):
    x, centers, members = blobs(40_001, 8)
    result = mean_shift(gpu.put(x.astype(np.float32)), 1.0)
    assert result.converged
    np.testing.assert_allclose(result.centers[result.labels].get(), centers[members], atol=0.03)


def test_gpu_memory_running_out_is_named(gpu, scarce_gpu_memory):
    x = gpu.put(np.arange(5.0))
    scarce_gpu_memory()
    with pytest.raises(MemoryError, match="too little GPU memory for mean_shift"):
        mean_shift(x, 1.0)
