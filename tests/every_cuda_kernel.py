"""Launch every CUDA kernel on small, awkward shapes, for compute-sanitizer to watch: `make sanitize`.

The tests check the results. Most of them are too slow under it, and CuPy's pool would hide an overrun.
"""

import re
from dataclasses import replace
from pathlib import Path

import cupy
import numpy as np

import pyca
from benchmarks.fair_markets import fair_market
from pyca import analytics
from pyca.model import DAY
from tests.analytics.kernels.series_references import noisy_walks, skewed_edges
from tests.backtest.studies import DAILY, grid_of, random_case, search_of, study_of

KERNEL = re.compile(r'extern "C" __global__ (?:__launch_bounds__\(.*?\)|void|\s)+(\w+)\(')
RawModule, fetched = cupy.RawModule, set()


class WatchedModule:
    def __init__(self, code, options):
        self._code, self._module = code, RawModule(code=code, options=options)

    def get_function(self, name):
        fetched.add((self._code, name))
        return self._module.get_function(name)


def normal(*shape, dtype=np.float32):
    return cupy.asarray(np.random.default_rng(0).normal(size=shape).astype(dtype))


def clustering():
    # In turn: exact, sketched, on tensor cores in one tile and in several, screened, and with bounds.
    for shape, k, algorithm, dtype in [
        ((2, 1401, 6), 4, "lloyd", np.float64),
        ((1, 1_200_001, 7), 9, "lloyd", np.float32),
        ((2, 1099, 32), 64, "lloyd", np.float32),
        ((1, 66_001, 20), 40, "lloyd", np.float32),
        ((2, 701, 131), 300, "lloyd", np.float64),
        ((2, 901, 13), 33, "hamerly", np.float32),
        ((2, 901, 5), 33, "hamerly", np.float32),
    ]:
        x = normal(*shape, dtype=dtype)
        init = x[:, :k].get()
        init[-1, -2:] = init[-1, 0]  # these start empty
        analytics.kmeans(x, k, init=init, max_iter=2 if x.size > 10**6 else 6, tol=0, algorithm=algorithm)
    analytics.kmeans(normal(2, 1401, 6, dtype=np.float64), 4, max_iter=1)
    analytics.mean_shift(normal(301, 3), 1.0, max_iter=3)
    for axis in (None, 0, 1):
        analytics.summary_stats(normal(5003, 7), axis)
    analytics.count_triangles(cupy.asarray(skewed_edges(3001, 200)))


def series():
    for length, taps, options in [
        (2051, 5, {"mode": "valid"}),
        (2052, 5, {"mode": "valid"}),
        (516, 9, {"mode": "full"}),
        (2048, 70, {"mode": "full"}),
        (301, 7, {"stride": 3}),
    ]:
        analytics.conv1d(normal(2, 11, length), normal(13, 11, taps), **options)
    analytics.conv1d(normal(2, 301, 3), normal(13, 3, 4), layout="channels_last")
    for length in (101, 2001, 20_001):
        x = cupy.asarray(noisy_walks(2, length))
        analytics.wavelet_noise(x)
        for order in (1, 2):
            analytics.denoise(x, order, None if length < 1000 else 1)
    analytics.sigmoid(normal(10_001))


def searches():
    document = {"buy": [DAILY, DAILY | {"name": "second"}], "limits": {"USD": {"per_day": 450}}}
    grid = grid_of(document, "daily.discount=0%:2%:0.1%", "daily.amount=5,400", "second.steps=1:2:1")
    two_rules = search_of(study_of(document, fair_market(3, 200, interval=DAY // 2)), grid)
    for search in (two_rules, *map(random_case, range(6))):
        replace(search, device="cuda").digest(np.arange(search.grid.size))


def main():
    cupy.cuda.set_allocator(None)
    cupy.RawModule = WatchedModule
    for job in (searches, clustering, series):
        job()
        cupy.cuda.runtime.deviceSynchronize()
    files = Path(pyca.__file__).parent.rglob("*.cu")
    kernels = [each for file in files for each in KERNEL.finditer(file.read_text(encoding="utf-8"))]
    missed = [
        each[1] for each in kernels if not any(each[1] == name and each[0] in code for code, name in fetched)
    ]
    assert kernels and not missed, missed
    print(f"Launched all {len(kernels)} kernels.")


if __name__ == "__main__":
    main()
