"""The sweep kernels restate the engine, so the engine is their oracle."""

import ctypes
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest

from benchmarks.fair_markets import fair_market
from pyca.analytics.device import DeviceError, choose_device
from pyca.backtest import sweep_gpu, tape
from pyca.backtest.search import run_kernel
from pyca.backtest.tape import AT_CLOSE, COINS, GRANTED, GROSS, GROSS_SECONDS, TALLY_WIDTH
from pyca.config import baskets, rules
from pyca.model import DAY
from tests.backtest.studies import DAILY, grid_of, random_case, search_of, study_of, with_made_up_signals

TILTED = {
    "buy": [
        DAILY
        | {"reserve": 100, "discount": "1%"}
        | {"when": [{"signal": "made.level", "above": 0, "pace": 2}, {"signal": "made.mood", "is": "glum"}]}
    ]
}


def assert_within_a_basis_point(search, kernel, engine):
    """In every period and field, not only in the end."""
    rule = search.tuned[0]
    price = search.study.candles[rule.symbol].close[-1]
    book_unit = price if rule.amount.coin else 1
    in_cash = np.zeros(TALLY_WIDTH)
    in_cash[[COINS, GROSS, GROSS_SECONDS, AT_CLOSE, GRANTED]] = price, 1, 1 / (30 * DAY), 1, book_unit
    granted = engine[..., GRANTED].sum() * book_unit
    assert granted > 0
    assert (np.abs(kernel - engine) * in_cash).sum() <= granted / 10_000


def test_each_key_of_a_rule_says_whether_the_kernels_model_it():
    tables = (rules.BuyRule, rules.SellRule, rules.When, rules.SellWhen, rules.Condition)
    tables += (baskets.BuyBasket, baskets.SellBasket)
    keys = {name for table in tables for name in table.model_fields}
    assert keys == tape.MODELLED_KEYS | tape.ENGINE_ONLY_KEYS
    assert not tape.MODELLED_KEYS & tape.ENGINE_ONLY_KEYS


def test_a_key_that_the_kernels_do_not_model_sends_the_search_to_the_engine():
    class LaterWhen(rules.When):
        patience: int = 0

    class LaterRule(rules.BuyRule):
        shyness: int = 0
        when: tuple[LaterWhen, ...] = ()

    study = study_of({"buy": [DAILY]}, fair_market(0, 10))
    clause = {"signal": "made.level", "above": 0}
    for keys, reason in (
        ({"shyness": 0, "when": [clause]}, None),
        ({"shyness": 1}, "`shyness` is not modelled"),
        ({"when": [clause | {"patience": 1}]}, "`patience` is not modelled"),
    ):
        assert tape.why_unmodelled(study, LaterRule.model_validate(DAILY | keys)) == reason


@pytest.mark.parametrize("seed", range(60))
def test_the_kernel_trades_as_the_engine_does(seed):
    search = random_case(seed)
    assert search.why_unmodelled() is None
    kernel = search.sweep(np.array([0]))
    assert_within_a_basis_point(search, kernel.tallies[0], search.replay_apart(0))
    if seed % 2:
        assert_within_a_basis_point(
            search, search.sweep_differences(np.array([0]))[0][0], search.replay_differences(0)[0]
        )


def test_every_kind_of_key_reaches_the_kernel():
    study = with_made_up_signals(TILTED, fair_market(1, 20, volatility=1))
    grid = grid_of(
        TILTED,
        *(
            "every=9h,1d",
            "jitter=0,5h",
            "amount=10,400",
            "catch_up=0,2d",
            "discount=made.depth,0.5%",
            "steps=2,6",
        ),
        *(
            "when.0.above=-1,1",
            "when.0.pace=0,3",
            "when.1.discount=0%,2%",
            "reserve=0,300",
            "max_price=29000,99000",
        ),
        *("reprice_after=1h,7h", "max_move=1%,50%", "max_reserve=20,1000"),
    )
    search = search_of(study, grid)
    numbers = np.random.default_rng(0).choice(grid.size, 16, replace=False)
    for number, kernel in zip(numbers, search.sweep_differences(numbers)[0], strict=True):
        assert_within_a_basis_point(search, kernel, search.replay_differences(number)[0])


def test_memory_does_not_grow_with_settings_times_candles():
    document = {"buy": [DAILY]}
    grid = grid_of(document, "discount=0.1%:2%:0.1%", "steps=1:20:1")
    search = search_of(study_of(document, fair_market(0, 2000)), grid)
    search.sweep(np.arange(1))
    tracemalloc.start()
    search.sweep_differences(np.arange(grid.size))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < grid.size * 2000 * 24 / 2  # half a byte a candle-step


def kernel_inputs():
    for seed in range(60):
        search = random_case(seed)
        yield search.inputs(search.tuned[0].name, (0,), np.zeros((1, 1), int))
    grid = grid_of(TILTED, "discount=0%:3%:0.25%", "steps=1:7:1", "when.0.pace=0:3:1", "amount=25,700")
    search = search_of(with_made_up_signals(TILTED, fair_market(2, 200)), grid)
    yield search.inputs("daily", (0,) * 4, np.indices(grid.shape).reshape(4, -1).T)


def test_the_cuda_source_gives_the_same_bits_on_the_host(tmp_path):
    if not (compiler := shutil.which("c++")):
        pytest.skip("no C++ compiler")
    library = tmp_path / "sweep.so"
    flags = ["-x", "c++", "-std=c++17", "-O1", "-ffp-contract=off", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, "-", "-o", library], input=sweep_gpu.source(), text=True, check=True)
    for inputs in kernel_inputs():
        given = sweep_gpu.arguments(np, *inputs)
        values = (
            ctypes.c_longlong(each) if isinstance(each, int) else each.ctypes for each in given.values()
        )
        ctypes.CDLL(str(library)).sweep(*values)
        tallies, peaks = run_kernel(*inputs, "cpu")
        np.testing.assert_array_equal(given["tallies"], tallies)
        np.testing.assert_array_equal(given["peaks"], peaks)


def test_the_gpu_gives_the_same_bits_as_the_cpu():
    try:
        choose_device("cuda")
    except DeviceError as error:
        pytest.skip(f"no GPU: {error.__cause__}")
    for inputs in kernel_inputs():
        for on_gpu, on_cpu in zip(run_kernel(*inputs, "cuda"), run_kernel(*inputs, "cpu"), strict=True):
            np.testing.assert_array_equal(on_gpu, on_cpu)
