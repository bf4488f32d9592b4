import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyca.analytics import conv1d
from pyca.analytics.device import to_host
from tests.analytics.kernels import series_references as reference


def draw(batch, channels, length, count, taps, dtype=np.float64):
    random = np.random.default_rng(length + taps)
    shapes = (batch, channels, length), (count, channels, taps)
    return (random.normal(size=shape).astype(dtype) for shape in shapes)


def assert_matches(device, x, filters, layout="channels_first", **options):
    last = layout == "channels_last"
    held = device.put(x.swapaxes(1, 2).copy() if last else x)
    result = conv1d(held, filters, layout=layout, **options)
    assert type(result) is type(held) and result.dtype == x.dtype and result.flags.c_contiguous
    expected = reference.conv1d(x, filters, **options)
    tolerance = 50 * np.finfo(x.dtype).eps * np.abs(expected).max()
    assert_allclose(to_host(result), expected.swapaxes(1, 2) if last else expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("mode", ["same", "valid", "full"])
@pytest.mark.parametrize("flip", [True, False])
@pytest.mark.parametrize("taps", [1, 4, 7])
@pytest.mark.parametrize("stride", [1, 3])
def test_matches_scipy(device, mode, flip, taps, stride):
    assert_matches(device, *draw(2, 3, 41, 5, taps), mode=mode, flip=flip, stride=stride)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize(
    ("sizes", "mode", "stride"),
    [
        ((1, 1, 1, 1, 1), "valid", 1),
        ((2, 1, 5, 9, 12), "same", 1),
        ((2, 2, 5, 9, 12), "full", 2),
        ((2, 1, 4099, 8, 64), "same", 1),
        ((1, 37, 1025, 11, 3), "valid", 1),
        ((1, 2, 2500, 1, 301), "full", 1),
        ((1, 3, 9001, 6, 5), "same", 7),
        ((3, 2, 50, 5, 3), "same", 10**12),
        ((2, 2, 3000, 5, 3000), "valid", 1),
        ((2, 1, 40_000, 1, 2000), "same", 1),
        ((2, 3, 9000, 2, 4001), "full", 3),
        ((1, 2, 9000, 2, 2048), "valid", 1),
    ],
)
def test_awkward_shapes(device, dtype, layout, sizes, mode, stride):
    assert_matches(device, *draw(*sizes, dtype), layout, mode=mode, stride=stride)


@pytest.mark.parametrize(
    ("sizes", "dtype"),
    [
        ((2, 4, 300, 4, 1), np.float32),
        ((2, 16, 1028, 16, 5), np.float32),
        ((3, 5, 1501, 20, 2), np.float32),
        ((1, 64, 700, 33, 9), np.float32),
        ((1, 64, 513, 8, 9), np.float64),
        ((2, 7, 2049, 11, 6), np.float64),
    ],
)
def test_gpu_short_filters_over_many_channels(gpu, sizes, dtype):
    x, filters = draw(*sizes, dtype)
    for mode, flip in [("valid", True), ("same", False), ("full", True)]:
        assert_matches(gpu, x, filters, mode=mode, flip=flip)
    backwards = conv1d(gpu.put(x)[:, ::-1, 1:], filters[:, ::-1])
    assert_allclose(to_host(backwards), conv1d(x[:, :, 1:], filters), atol=1e3 * np.finfo(dtype).eps)
    x[-1, -1, -1] = np.nan
    with pytest.raises(ValueError, match="x contains NaN"):
        conv1d(gpu.put(x), filters, mode="valid")


def test_later_values_change_no_earlier_output(device):
    x, filters = draw(1, 2, 3000, 6, 24)
    whole = to_host(conv1d(device.put(x), filters, mode="valid"))
    early = to_host(conv1d(device.put(x[:, :, :333].copy()), filters, mode="valid"))
    assert_array_equal(early, whole[:, :, : early.shape[2]])


def test_views_integers_and_empty_batches(device):
    x, filters = draw(4, 2, 60, 5, 5)
    result = conv1d(device.put(x)[::2, ::-1, 1::2], device.put(filters)[:, ::-1])
    assert_allclose(to_host(result), reference.conv1d(x[::2, :, 1::2], filters), atol=1e-13)
    assert to_host(conv1d(device.put(np.array([[[1, 2, 4]]])), [[[0.5, 0.5]]], "valid")).tolist() == [
        [[1.5, 3]]
    ]
    assert conv1d(device.put(x[:0]), filters).shape == (0, 5, 60)


@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (1, 50), (3000, 1)])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_values_are_named(device, taps, stride, value, name):
    x, filters = draw(2, 1, 4000, 1, taps)
    filters[0, 0, 0] = value
    with pytest.raises(ValueError, match=f"filters contains {name}"):
        conv1d(device.put(x), filters, stride=stride)
    filters[0, 0, 0], x[1, 0, 3999] = 0, value
    with pytest.raises(ValueError, match=rf"x contains {name} at index \[1, 0, 3999\]"):
        conv1d(device.put(x), filters, stride=stride)


def test_overflow_is_named(device):
    with pytest.raises(ValueError, match="overflows float32"):
        conv1d(device.put(np.full((1, 1, 9), 3e38, np.float32)), np.ones((1, 1, 2)))


@pytest.mark.parametrize(
    ("x", "filters", "options", "message"),
    [
        ((2, 9), (1, 2, 3), {}, r"x must have shape \(batch, channel, time\)"),
        ((1, 2, 0), (1, 2, 3), {}, "x must have shape"),
        ((1, 2, 9), (2, 3), {}, "filters must have shape"),
        ((1, 2, 9), (1, 2, 0), {}, "filters must have shape"),
        ((1, 2, 9), (1, 2, 3), {"layout": "channels_last"}, "x has 9 channels"),
        ((1, 2, 9), (1, 2, 3), {"layout": "rows"}, "layout must be"),
        ((1, 2, 9), (1, 2, 3), {"mode": "wrap"}, "mode must be"),
        ((1, 2, 9), (1, 2, 3), {"stride": 0}, "stride must be at least 1"),
        ((1, 2, 9), (1, 2, 10), {"mode": "valid"}, "at least as many times as taps"),
    ],
)
def test_bad_shapes_and_options_are_named(x, filters, options, message):
    with pytest.raises(ValueError, match=message):
        conv1d(np.ones(x), np.ones(filters), **options)
