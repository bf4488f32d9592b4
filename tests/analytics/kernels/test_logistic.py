import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from pyca.analytics import expm1, log1p, sigmoid, sigmoid_grad
from pyca.analytics.device import to_host

both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def expit_gradient(x):
    return special.expit(x) * special.expit(-x)


@both_dtypes
@pytest.mark.parametrize(
    ("function", "reference"), [(sigmoid, special.expit), (sigmoid_grad, expit_gradient)]
)
def test_matches_scipy_in_both_tails_and_near_zero(device, dtype, function, reference):
    limits = np.finfo(dtype)
    sizes = np.r_[0, np.geomspace(1e-30, 1, 500), np.linspace(1, 800, 20_000), 1e10, limits.max]
    x = np.r_[sizes, -sizes[1:]].astype(dtype)
    result = function(device.put(x))
    assert type(result) is type(device.put(x)) and result.dtype == dtype
    assert_allclose(to_host(result), reference(x.astype(np.float64)), rtol=5 * limits.eps, atol=limits.tiny)


def test_the_far_tail_fades_through_subnormals(device):
    x = np.array([-720.0, -744.0, -746.0])
    assert_allclose(to_host(sigmoid(device.put(x))), np.exp(x), rtol=0, atol=5e-324)


def test_the_gradient_takes_the_sigmoids_argument(device):
    x = device.put(np.linspace(-5, 5, 21))
    slope = (sigmoid(x + 1e-5) - sigmoid(x - 1e-5)) / 2e-5
    assert_allclose(to_host(sigmoid_grad(x)), to_host(slope), rtol=1e-7)


@both_dtypes
@pytest.mark.parametrize("view", [np.s_[:], np.s_[0, 1:], np.s_[::-1, ::2], np.s_[:0], np.s_[1, 2, ...]])
def test_any_view(device, dtype, view):
    x = np.linspace(-3, 3, 35, dtype=dtype).reshape(5, 7)
    assert_allclose(to_host(sigmoid(device.put(x)[view])), special.expit(x[view]), rtol=1e-6, strict=True)


def test_plain_numbers():
    assert sigmoid(0) == 0.5
    assert sigmoid_grad([0]).tolist() == [0.25]


@pytest.mark.parametrize("function", [sigmoid, sigmoid_grad])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_bad_values_are_named(device, function, value, name):
    with pytest.raises(ValueError, match=rf"{name} at index \[100\]"):
        function(device.put(np.r_[np.zeros(100), value]))


@pytest.mark.parametrize(("function", "reference"), [(log1p, special.log1p), (expm1, special.expm1)])
def test_small_returns_stay_exact(device, function, reference):
    x = np.array([-0.999999, -1e-10, 0, 1e-300, 1e-17, 1e-5, 700])
    assert_allclose(to_host(function(device.put(x))), reference(x), rtol=1e-15)
