import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import pyca.analytics
from pyca.analytics.device import CROSSOVER, DeviceError, Gpu, choose_device, to_host

GPUS = [Gpu(0, "Small", 20), Gpu(1, "Large", 132), Gpu(2, "Middling", 80)]


def python(code, **env):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    ("spec", "size", "gpus", "name", "reason"),
    [
        ("auto", None, GPUS, "cuda:1", "Large, the most multiprocessors"),
        ("auto", CROSSOVER, GPUS, "cuda:1", "Large"),
        ("auto", CROSSOVER - 1, GPUS, "cpu", "a GPU is faster from"),
        ("auto", None, [], "cpu", "no GPU"),
        ("cuda", 1, GPUS, "cuda:1", "Large"),
        ("cuda:2", 1, GPUS, "cuda:2", "Middling"),
        ("cpu", 10**12, GPUS, "cpu", "as asked"),
    ],
)
def test_says_which_device_and_why(spec, size, gpus, name, reason):
    device = choose_device(spec, size, gpus)
    assert device.name == name
    assert reason in str(device)


@pytest.mark.parametrize(
    ("spec", "gpus", "message"),
    [
        ("cuda", [], "needs a GPU"),
        ("cuda:0", [], "needs a GPU"),
        ("cuda:3", GPUS, r"this machine has cuda:0 \(Small\)"),
        ("gpu", GPUS, "device must be"),
        ("cuda:-1", GPUS, "device must be"),
    ],
)
def test_an_absent_device_is_a_clear_error(spec, gpus, message):
    with pytest.raises(DeviceError, match=message):
        choose_device(spec, gpus=gpus)


def test_auto_falls_back_when_no_gpu_is_visible():
    code = "from pyca.analytics.device import choose_device; print(choose_device())"
    assert python(code, CUDA_VISIBLE_DEVICES="").startswith(("cpu (CuPy is not", "cpu (CUDA finds no GPU"))


def test_arrays_go_there_and_back(device):
    placed = device.put(np.arange(3.0))
    assert isinstance(placed, np.ndarray) == (device.name == "cpu")
    np.testing.assert_array_equal(to_host(placed), np.arange(3.0), strict=True)


def test_importing_the_package_loads_no_array_library():
    assert (
        python("import sys, pyca.analytics; print({'numpy', 'numba', 'cupy'} & set(sys.modules))") == "set()"
    )


def test_every_public_name_loads():
    assert all(callable(getattr(pyca.analytics, name)) for name in pyca.analytics.__all__)
    assert not hasattr(pyca.analytics, "k_means")


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("clustering", "KMeansResult kmeans"),
        ("convolution", "conv1d"),
        ("denoising", "denoise"),
        ("logistic", "expm1 log1p sigmoid sigmoid_grad"),
        ("modes", "BANDWIDTH MeanShiftResult mean_shift"),
        ("moments", "SummaryStats summary_stats"),
        ("noise", "noise_on_cpu noise_on_gpu wavelet_noise"),
        ("triangles", "TriangleCounts count_triangles"),
    ],
)
def test_each_public_module_keeps_its_names(module, names):
    assert set(names.split()) <= set(dir(import_module(f"pyca.analytics.{module}")))


def test_results_do_not_depend_on_the_number_of_threads():
    code = """
import numpy as np
from pyca.analytics import kmeans, mean_shift, summary_stats
x = np.random.default_rng(0).normal(size=(300_000, 8))
fit, modes = kmeans(x, 5, max_iter=5), mean_shift(x[:500, :2], 0.3)
print(fit.centers.tolist(), fit.inertia, modes.centers.tolist(), modes.labels, summary_stats(x).kurtosis)
"""
    assert python(code, NUMBA_NUM_THREADS="1") == python(code, NUMBA_NUM_THREADS="5")


@pytest.mark.parametrize("cache_is_writable", [True, False])
def test_kernels_compile_when_install_and_home_are_unwritable(tmp_path, cache_is_writable):
    # Nobody, root included, can make a folder where a file stands.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    (tmp_path / "doubling.py").write_text(
        "from pyca.analytics.kernels.common.jit import jit\n@jit()\ndef f(x): return 2 * x"
    )
    cache = tmp_path / "cache" if cache_is_writable else blocked
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import doubling; print(doubling.f(4))"
    assert python(code, NUMBA_CACHE_DIR=str(cache), HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "8"
    assert bool(list(tmp_path.rglob("*.nbi"))) == cache_is_writable
