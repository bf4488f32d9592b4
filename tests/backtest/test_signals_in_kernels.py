"""The sweep kernels against the engine, with real plugins and `max_reserve`, on each device."""

from decimal import Decimal

import numpy as np
import pytest

from benchmarks.fair_markets import START, fair_market
from pyca.backtest.search import Search
from pyca.backtest.tape import GROSS
from pyca.backtest.verdict import period_edges
from pyca.model import DAY, HOUR
from pyca.text import iso
from tests.backtest.studies import DAILY, grid_of, study_of
from tests.backtest.test_kernels import assert_within_a_basis_point

TILTS = {
    "mayer": ({"signal": "indicators.mayer", "below": 1}, {"signal": "indicators.mayer", "above": 1}),
    "rsi": ({"signal": "indicators.rsi", "below": 45}, {"signal": "indicators.rsi", "above": 50}),
    "csv": ({"signal": "mood.word", "is": "fear"}, {"signal": "mood.value", "above": 50}),
}


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu").name


@pytest.mark.parametrize("side", ["buy", "sell"])
@pytest.mark.parametrize("tilt", TILTS)
def test_the_kernel_trades_as_the_engine_does(device, tilt, side, tmp_path):
    values = np.random.default_rng(0).integers(0, 100, 100)
    rows = [
        f"{iso(START + day * DAY)[:10]},{each},{'Fear' if each < 40 else 'Greed'}"
        for day, each in enumerate(values)
    ]
    del rows[40:50]  # the signal goes stale
    (tmp_path / "mood.csv").write_text("\n".join(["date,value,word", *rows]))
    faster, slower = TILTS[tilt]
    document = {
        side: [DAILY | {"when": [faster | {"pace": 2}, slower | {"pace": Decimal("0.25")}]}],
        "analytics": {
            "indicators": {"average": "10d", "rsi": "5d"},
            "mood": {"plugin": "csv", "file": str(tmp_path / "mood.csv")},
        },
    }
    study = study_of(document, fair_market(3, 90, volatility=1, interval=6 * HOUR))
    grid = grid_of(document, "max_reserve=0,30,5000")
    search = Search(study, grid, period_edges(study, study.config.rules)[1:], device)
    assert search.why_unmodelled() is None

    kernel = search.sweep(np.arange(grid.size)).tallies
    for number, tallies in enumerate(kernel):
        assert_within_a_basis_point(search, tallies, search.replay_apart(number))
    uncapped, capped, never_saves = kernel[::-1, 0, :, GROSS]
    assert np.abs(uncapped - capped).max() > 10 < np.abs(capped - never_saves).max()
