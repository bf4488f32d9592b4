"""A tiny call of each CPU kernel that the built-in plugins use. Making it compiles what they will need."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyca import analytics
from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.kmeans.plan import Plan


class Sample(NamedTuple):
    call: Callable[[Array], object]
    effort: int  # of compiling it, relative to the others
    plugins: tuple[str, ...]


def _kmeans(x: Array) -> None:
    """Past the public function, which would compile the moments too."""
    from pyca.analytics.kernels.kmeans import cpu

    ones = np.ones_like(x[:1])
    cpu.fit(x[None], x[None, :2].copy(), Plan(ones, ones, np.zeros(1), ones, 1, "lloyd"))


SAMPLES = {
    "denoise": Sample(lambda x: analytics.denoise(x, 2, 1.0), 9, ("trend",)),
    "kmeans": Sample(_kmeans, 7, ("regimes",)),
    "moments": Sample(
        lambda x: [analytics.summary_stats(x, axis) for axis in (0, 1)], 5, ("regimes", "stats")
    ),
    "mean_shift": Sample(lambda x: analytics.mean_shift(x, 1.0), 5, ("levels",)),
    "triangles": Sample(lambda x: analytics.count_triangles(x.argsort()[:, :2].copy()), 4, ("herd",)),
    "noise": Sample(lambda x: analytics.wavelet_noise(x), 3, ("trend",)),
    "conv1d": Sample(lambda x: analytics.conv1d(x[:, None], x[:1, None]), 2, ("regimes", "fill_odds")),
    "logistic": Sample(lambda x: analytics.sigmoid(x), 1, ("fill_odds",)),
}


def call_samples(names: list[str]) -> None:
    for name in names:
        SAMPLES[name].call(np.random.default_rng(0).normal(size=(16, 16)))
