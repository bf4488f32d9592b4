import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.cluster import KMeans

from pyca.analytics import kmeans
from pyca.analytics.device import to_host

each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_algorithm = pytest.mark.parametrize("algorithm", ["lloyd", "hamerly", "elkan"])

# (n, d, k): around the edges of vectors, tiles, chunks, shared memory and one-byte labels.
AWKWARD = [
    (1, 1, 1),
    (7, 3, 7),
    (1001, 1, 5),
    (129, 2, 1),
    (1400, 6, 4),
    (20011, 8, 9),
    (2500, 13, 17),
    (4099, 32, 64),
    (900, 5, 256),
    (700, 131, 3),
    (1300, 67, 300),
    (90, 702, 18),
    (40, 1100, 17),
]


def squared_distances(x, centers):
    x = x.astype(np.float64)
    return np.stack([np.square(x - center).sum(axis=1) for center in centers], axis=1)


def reference_lloyd(x, centers, iterations):
    for _ in range(iterations):
        labels = squared_distances(x, centers).argmin(axis=1)
        centers = np.stack([x[labels == c].mean(axis=0, dtype=np.float64) for c in range(len(centers))])
    return centers, squared_distances(x, centers).argmin(axis=1)


def blobs(n, d, k, dtype=np.float64, seed=0, spread=3):
    generator = np.random.default_rng(seed)
    return (generator.normal(0, spread, (k, d))[np.arange(n) % k] + generator.normal(size=(n, d))).astype(
        dtype
    )


def assert_identical(a, b):
    np.testing.assert_array_equal(to_host(a.labels), to_host(b.labels))
    np.testing.assert_array_equal(to_host(a.centers), to_host(b.centers))
    np.testing.assert_array_equal(to_host(a.n_iter), to_host(b.n_iter))
    np.testing.assert_allclose(to_host(a.inertia), to_host(b.inertia), rtol=1e-12)


def assert_bounds_change_nothing(x, k, **options):
    expected = kmeans(x, k, algorithm="lloyd", **options)
    for algorithm in ("hamerly", "elkan"):
        assert_identical(kmeans(x, k, algorithm=algorithm, **options), expected)


@each_dtype
@pytest.mark.parametrize(("n", "d", "k"), AWKWARD)
def test_lloyd_matches_the_reference_and_bounds_change_nothing(device, n, d, k, dtype):
    x = blobs(n, d, k, dtype, spread=1.5)
    placed = device.put(x)
    result = kmeans(placed, k, init=x[:k], max_iter=4, tol=0, algorithm="lloyd")
    centers, labels = reference_lloyd(x, x[:k], 4)

    assert type(result.centers) is type(result.labels) is type(placed)
    assert (result.centers.dtype, result.labels.dtype) == (dtype, np.int32)
    np.testing.assert_array_equal(to_host(result.labels), labels)
    np.testing.assert_allclose(to_host(result.centers), centers, atol=20 * np.finfo(dtype).eps)
    assert result.inertia == pytest.approx(
        squared_distances(x, centers).min(axis=1).sum(), rel=1e-5, abs=1e-20
    )
    assert_bounds_change_nothing(placed, k, tol=0)


@each_dtype
@pytest.mark.parametrize(("n", "d", "k"), AWKWARD)
def test_gpu_gives_the_cpus_very_result(gpu, n, d, k, dtype):
    x = np.random.default_rng(n).normal(size=(3, n, d)).astype(dtype)
    assert_identical(kmeans(gpu.put(x), k, seed=5), kmeans(x, k, seed=5))


@each_dtype
@pytest.mark.parametrize(("n", "d", "k"), [*AWKWARD, (40_001, 8, 9)])
def test_gpu_short_fit_with_empty_clusters(gpu, n, d, k, dtype):
    x = np.random.default_rng(n).normal(size=(2, n, d)).astype(dtype)
    init = x[:, :k].copy()
    init[1, -3:] = init[1, 0]
    expected = kmeans(x, k, init=init, max_iter=3)
    for algorithm in ("lloyd", "hamerly", "elkan"):
        assert_identical(kmeans(gpu.put(x), k, init=init, max_iter=3, algorithm=algorithm), expected)
    if k < 20:
        assert_identical(kmeans(gpu.put(x), k, max_iter=1), kmeans(x, k, max_iter=1))


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_stops_where_scikit_learn_does(device, tol):
    x = blobs(3000, 6, 4, spread=0.6)
    expected = KMeans(4, init=x[:4], n_init=1, tol=tol).fit(x)
    result = kmeans(device.put(x), 4, init=x[:4], tol=tol)

    assert result.n_iter == expected.n_iter_ > 2
    np.testing.assert_array_equal(to_host(result.labels), expected.labels_)
    np.testing.assert_allclose(to_host(result.centers), expected.cluster_centers_, atol=1e-12)
    assert result.inertia == pytest.approx(expected.inertia_)


@each_dtype
@pytest.mark.parametrize(("d", "k"), [(2, 1), (8, 9), (13, 17), (65, 64)])
def test_bounds_break_ties_as_lloyd_does(device, d, k, dtype):
    x = device.put(np.random.default_rng(1).integers(0, 3, (6, 900, d)).astype(dtype))
    assert_bounds_change_nothing(x, k, tol=0)


@each_dtype
@pytest.mark.parametrize(("n", "d", "k"), [(4098, 32, 64), (1301, 67, 300)])
def test_gpu_without_tensor_cores_gives_the_cpus_very_result(gpu, monkeypatch, n, d, k, dtype):
    monkeypatch.setattr("pyca.analytics.kernels.common.cuda.capability", lambda: 75)
    x = blobs(n, d, k // 2, dtype)
    expected = kmeans(x, k)
    for algorithm in ("lloyd", "hamerly"):
        assert_identical(kmeans(gpu.put(x), k, algorithm=algorithm), expected)


def awkward_points(kind, n, d):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(n, d))
    return {
        "plain": lambda: x,
        "whole numbers": lambda: np.rint(x),
        "all the same": lambda: np.zeros_like(x),
        "tiny": lambda: x * 1e-9,
        "huge": lambda: x * 1e15,
        "heavy tails": lambda: x / generator.normal(size=(n, 1)),
        "uneven features": lambda: x * np.logspace(-6, 3, d) + 1e4,
        "tight, distant groups": lambda: x + 3000 * (np.arange(n)[:, None] % 3),
    }[kind]()


@pytest.mark.parametrize(
    "kind",
    [
        *("plain", "whole numbers", "all the same", "tiny", "huge"),
        *("heavy tails", "uneven features", "tight, distant groups"),
    ],
)
@pytest.mark.parametrize(
    ("n", "d", "k", "dtype"),
    [
        (2**20 + 3, 8, 9, np.float32),
        (2**19, 13, 17, np.float64),
        (3_000_001, 3, 5, np.float32),
        (20_011, 32, 64, np.float32),
        (70_001, 23, 37, np.float64),
        (5000, 67, 300, np.float64),
        (20_011, 384, 100, np.float32),
    ],
)
def test_gpu_half_precision_never_decides_a_label(gpu, kind, n, d, k, dtype):
    x = awkward_points(kind, n, d).astype(dtype)
    options = {"init": x[:k], "max_iter": 6, "tol": 0}
    assert_identical(kmeans(gpu.put(x), k, **options), kmeans(x, k, **options))


def test_seeding_is_as_good_as_scikit_learns(device):
    x = blobs(1500, 8, 9, spread=4)
    ours = [kmeans(device.put(x), 9, seed=seed, max_iter=1).inertia for seed in range(30)]
    theirs = [KMeans(9, n_init=1, random_state=seed, max_iter=1).fit(x).inertia_ for seed in range(30)]
    assert np.mean(ours) < 1.1 * np.mean(theirs)


def test_a_seed_fixes_the_result(device):
    x = device.put(np.random.default_rng(0).normal(size=(70_000, 8)).astype(np.float32))
    with ThreadPoolExecutor(2) as pool:
        first, again, other = pool.map(lambda seed: kmeans(x, 9, seed=seed, max_iter=20), [3, 3, 4])
    assert_identical(first, again)
    assert first.inertia == again.inertia != other.inertia


@each_algorithm
def test_each_batch_gets_the_result_it_would_alone(device, algorithm):
    x = np.stack([blobs(600, 6, 4, seed=seed, spread=seed / 2) * 10**seed for seed in range(6)])
    x = device.put(x.reshape(2, 3, 600, 6))
    together = kmeans(x, 4, algorithm=algorithm)

    assert together.inertia.shape == together.n_iter.shape == (2, 3)
    assert len(np.unique(to_host(together.n_iter))) > 1
    for index in np.ndindex(2, 3):
        alone = kmeans(x[index], 4)
        np.testing.assert_array_equal(to_host(together.centers[index]), to_host(alone.centers))
        np.testing.assert_array_equal(to_host(together.labels[index]), to_host(alone.labels))
        assert together.n_iter[index] == alone.n_iter


def test_init_serves_all_batches_or_each_and_is_left_alone(device):
    x = device.put(blobs(600, 6, 4).reshape(3, 200, 6))
    init = x[0, :4].copy()
    assert_identical(kmeans(x, 4, init=init), kmeans(x, 4, init=np.stack([to_host(init)] * 3)))
    kmeans(x[0], 4, init=init)
    assert (init == x[0, :4]).all()
    assert kmeans(x[:0], 4).centers.shape == (0, 4, 6)


@each_algorithm
def test_an_empty_cluster_restarts_as_in_scikit_learn(device, algorithm):
    x = blobs(3000, 6, 4)
    init = np.vstack([x[:3], np.full(6, 1e3)])
    expected = KMeans(4, init=init, n_init=1).fit(x)
    result = kmeans(device.put(x), 4, init=init, algorithm=algorithm)
    np.testing.assert_array_equal(to_host(result.labels), expected.labels_)


@each_algorithm
@pytest.mark.parametrize(("n", "d", "k"), [(7, 3, 7), (2099, 64, 64), (70_001, 8, 9)])
def test_identical_starting_centers_all_find_points(device, n, d, k, algorithm):
    x, init = blobs(n, d, k), np.zeros((k, d))
    result = kmeans(device.put(x), k, init=init, algorithm=algorithm)
    assert len(np.unique(to_host(result.labels))) == k
    assert_identical(result, kmeans(x, k, init=init, algorithm="lloyd"))


@each_algorithm
@pytest.mark.parametrize("distinct", [1, 3])
def test_fewer_distinct_points_than_clusters(device, distinct, algorithm):
    x = np.tile(blobs(distinct, 6, distinct), (333, 1))
    result = kmeans(device.put(x), 4, tol=0, algorithm=algorithm)
    np.testing.assert_allclose(to_host(result.centers)[to_host(result.labels)], x, rtol=1e-15)
    assert result.n_iter <= 3


@pytest.mark.parametrize(("d", "k"), [(8, 9), (32, 64)])
def test_offsets_and_outliers_cost_no_accuracy(device, d, k):
    x = blobs(2000, d, k, np.float32) + np.float32(1e4)
    x[0] = 1e9
    result = kmeans(device.put(x), k, init=x[:k], max_iter=3, tol=0)
    centers, labels = reference_lloyd(x, x[:k], 3)
    np.testing.assert_array_equal(to_host(result.labels), labels)
    np.testing.assert_allclose(to_host(result.centers), centers, rtol=1e-7)


def test_any_layout_and_real_dtype(device):
    whole = np.random.default_rng(0).integers(-50, 50, (400, 6))
    x = device.put(whole.astype(np.float64))
    expected = kmeans(x, 4)
    shifted = device.put(np.append(0.0, whole))[1:].reshape(400, 6)
    strided = device.put(np.repeat(whole, 2, axis=1).astype(np.float64))[:, ::2]
    for same in (device.put(whole), x.copy(order="F"), shifted, strided, whole.tolist()):
        assert_identical(kmeans(same, 4), expected)


GOOD = blobs(20, 2, 2)


def spoiled(value):
    x = GOOD.copy()
    x[13, 1] = value
    return x


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (spoiled(np.nan), {}, r"x contains NaN at index \[13, 1\]"),
        (spoiled(-np.inf), {}, r"x contains infinity at index \[13, 1\]"),
        (spoiled(1e30).astype(np.float32), {}, "overflow float32"),
        ((GOOD * 1e-25).astype(np.float32), {}, "underflow float32"),
        (GOOD[:, 0], {}, r"shape \(..., points, features\)"),
        (GOOD[:, :0], {}, "at least one feature"),
        (GOOD.astype(complex), {}, "real numbers"),
        (GOOD, {"k": 21}, "k = 21 is more than the number of points, n = 20"),
        (GOOD, {"k": 0}, "k must be at least 1"),
        (GOOD, {"k": 2.5}, "k must be an integer"),
        (GOOD, {"init": GOOD[:3]}, r"init must have shape \(2, 2\)"),
        (GOOD, {"init": spoiled(np.nan)[12:14]}, "init contains NaN"),
        (GOOD, {"init": GOOD[:2] * 1e200}, "overflow float64"),
        (GOOD, {"init": "best"}, "init must be"),
        (GOOD, {"algorithm": "fast"}, "algorithm must be"),
        (GOOD, {"tol": np.nan}, "tol must be"),
        (GOOD, {"max_iter": 0}, "max_iter must be"),
        (GOOD, {"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_is_named(device, x, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kmeans(device.put(x), **{"k": 2} | options)


def test_too_many_points_are_refused_at_once():
    with pytest.raises(ValueError, match=r"fewer than 2\*\*31 points"):
        kmeans(np.broadcast_to(np.float32(1), (2**31, 1)), 2)


@pytest.mark.parametrize(
    ("algorithm", "d", "spare_bytes", "keeps_them"),
    [("elkan", 64, 0, True), ("elkan", 64, -1, False), ("elkan", 8, 0, False), ("hamerly", 64, 0, False)],
)
def test_only_elkan_keeps_a_bound_for_each_center_on_wide_rows_and_within_its_limit(
    monkeypatch, algorithm, d, spare_bytes, keeps_them
):
    n, k = 3000, 200
    monkeypatch.setattr("pyca.analytics.kernels.kmeans.cpu.MOST_ELKAN_BYTES", 8 * n * k + spare_bytes)
    x = blobs(n, d, k)
    kmeans(x[:300], k, init=x[:k], algorithm=algorithm)
    tracemalloc.start()
    kmeans(x, k, init=x[:k], algorithm=algorithm, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak > 8 * n * k if keeps_them else peak < 2 * n * k


def test_gpu_memory_running_out_is_named(gpu, scarce_gpu_memory):
    x = gpu.put(GOOD)
    scarce_gpu_memory()
    with pytest.raises(MemoryError, match="too little GPU memory for"):
        kmeans(x, 2)


@pytest.mark.parametrize("shape", [(2**28 + 5, 8), (17, 2**24, 8)])
def test_gpu_takes_huge_arrays(large_gpu, shape):
    import cupy

    x = cupy.zeros(shape, np.float32)
    x[..., -4:, :] = cupy.arange(8) + 1
    x.reshape(-1, 8)[-2:] += 2
    result = kmeans(x, 2)

    centers, labels = result.centers.reshape(-1, 2, 8)[-1].get(), result.labels.reshape(-1, shape[-2])[-1]
    assert x.size > 2**31
    np.testing.assert_array_equal(centers, [np.zeros(8), np.arange(8) + 2])
    assert labels[-4:].all()
    assert labels.sum() == 4


@pytest.mark.parametrize(
    ("d", "k", "dtype"), [(8, 9, np.float32), (16, 64, np.float32), (13, 17, np.float64)]
)
def test_gpu_hamerly_matches_lloyd_when_huge_inputs_fill_every_chunk(large_gpu, d, k, dtype):
    import cupy

    x = cupy.random.default_rng(0).standard_normal((2**25, d), dtype=dtype)
    lloyd, hamerly = (kmeans(x, k, max_iter=5, algorithm=algorithm) for algorithm in ("lloyd", "hamerly"))
    assert_identical(lloyd, hamerly)
    sample = x[::1001].get()
    squares = squared_distances(sample, lloyd.centers.get())
    chosen = squares[np.arange(len(sample)), lloyd.labels[::1001].get()]
    np.testing.assert_allclose(chosen, squares.min(axis=1), rtol=1e-6)
