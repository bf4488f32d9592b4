"""The sweep kernels restate the engine, so the engine is their oracle."""

import ctypes
import shutil
import subprocess
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fair_markets import fair_market
from pyca.backtest import on_gpu, tape
from pyca.backtest.on_cpu import OnCpu
from pyca.backtest.scoring import Digest
from pyca.backtest.search import against_twins
from pyca.backtest.tape import AT_CLOSE, COINS, GRANTED, GROSS, GROSS_SECONDS, TALLY_WIDTH
from pyca.backtest.tuning import tune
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
        differences = against_twins(kernel.tallies[0], kernel.twins[0])
        assert_within_a_basis_point(search, differences, against_twins(*search.replay_both(0)))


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
    for number, kernel in zip(numbers, against_twins(*search.sweep(numbers)[:2]), strict=True):
        assert_within_a_basis_point(search, kernel, against_twins(*search.replay_both(number)))


def test_memory_does_not_grow_with_settings_times_candles():
    document = {"buy": [DAILY]}
    grid = grid_of(document, "discount=0.1%:2%:0.1%", "steps=1:20:1")
    search = search_of(study_of(document, fair_market(0, 2000)), grid)
    search.digest(np.arange(1))
    tracemalloc.start()
    search.digest(np.arange(grid.size))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < grid.size * 2000 * 24 / 2  # half a byte a candle-step


def searches():
    yield from map(random_case, range(60))
    # In the last, neighbouring lanes take different turns at every guard.
    for limits, vary in (
        ({}, ("discount=0%:3%:0.25%", "steps=1:7:1", "when.0.pace=0:3:1", "amount=25,700")),
        (
            {"limits": {"USD": {"per_day": 90, "per_month": 900}}},
            (
                *(
                    "reserve=0,300",
                    "max_reserve=300,9000",
                    "total=900,90000",
                    "order_gap=1h,5h",
                    "max_order=10,99",
                ),
                *("max_move=1%,50%", "discount=made.depth,0%,1%", "reprice_after=1h,30h", "amount=0.7,60"),
            ),
        ),
    ):
        document = TILTED | limits
        yield search_of(with_made_up_signals(document, fair_market(2, 200)), grid_of(document, *vary))


def test_the_cuda_source_gives_the_same_bits_on_the_host(tmp_path):
    if not (compiler := shutil.which("c++")):
        pytest.skip("no C++ compiler")
    library, source = tmp_path / "sweep.so", on_gpu.source("sweep.cu")
    flags = ["-x", "c++", "-std=c++17", "-O1", "-ffp-contract=off", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, "-", "-o", library], input=source, text=True, check=True)
    for search in searches():
        name, first, numbers = search.tuned[0].name, search.index(0), np.arange(search.grid.size)
        inputs = search.tape(name, first), search.encoding(name, first, numbers), numbers, numbers
        tallies, expected = np.zeros((2, 2 * len(numbers), len(search.period_ends), TALLY_WIDTH))
        given = on_gpu.arguments(np, *inputs, tallies)
        values = (
            ctypes.c_longlong(each) if isinstance(each, int) else each.ctypes for each in given.values()
        )
        ctypes.CDLL(str(library)).sweep(*values)
        np.testing.assert_array_equal(given["peaks"], OnCpu().sweep(*inputs, expected))
        np.testing.assert_array_equal(tallies, expected)


def assert_same_arrays(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(one, other)


def test_the_gpu_gives_the_same_bits_as_the_cpu(gpu):
    for search in searches():
        numbers, there = np.arange(search.grid.size), replace(search, device=gpu.name)
        assert_same_arrays(there.sweep(numbers), search.sweep(numbers))
        assert_same_arrays(there.digest(numbers), search.digest(numbers))


def two_rules_and_a_rival():
    """With several schedules, many twins, and settings that compete."""
    rules = [DAILY, DAILY | {"name": "second", "every": "2d"}, DAILY | {"name": "rival", "every": "30d"}]
    document = {"buy": rules, "limits": {"USD": {"per_day": 450}}}
    vary = ("daily.discount=0%:2%:0.1%", "daily.every=1d,3d", "daily.amount=5,25,400", "second.steps=1:5:1")
    return search_of(study_of(document, fair_market(3, 430, interval=DAY // 4)), grid_of(document, *vary))


def test_a_digest_does_not_depend_on_how_the_settings_are_cut():
    search = two_rules_and_a_rival()
    numbers = np.random.default_rng(0).permutation(search.grid.size)
    whole, joined = search.digest(np.sort(numbers)), Digest.blank(search.spans, len(numbers))
    for part in np.array_split(numbers, 7):
        joined.take_in(part, search.digest(part))
    assert 0 < whole.counts.sum() < len(numbers)
    assert whole.best_by_luck[-1].any()
    assert_same_arrays(joined, whole)


def test_gpu_runs_a_search_too_large_for_its_memory_in_chunks(gpu):
    import cupy

    search, pool = two_rules_and_a_rival(), cupy.get_default_memory_pool()
    numbers = np.tile(np.arange(search.grid.size), 20)
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + 2**24)
    try:
        with pytest.raises(MemoryError, match="too little GPU memory for a search"):
            replace(search, device=gpu.name).sweep(numbers)
        chunked = replace(search, device=gpu.name).digest(numbers)
    finally:
        pool.set_limit(size=0)
    assert_same_arrays(chunked, search.digest(numbers))


def test_gpu_gives_the_cpus_verdict(gpu):
    document = {"buy": [DAILY]}
    study = study_of(document, fair_market(1, 730, cycle=0.02))
    grid = grid_of(document, "discount=0%:3%:0.1%", "reprice_after=1h:12h:1h")
    there, here = (tune(study, grid, device=device, confirm=False) for device in (gpu.name, "cpu"))
    assert gpu.gpu.model in there.notes[0]
    assert here.beats_plain
    for name in ("verdict", "best", "p_value", "folds", "edge_bps", "best_wealth", "detectable_lead_percent"):
        assert getattr(there, name) == getattr(here, name)
    np.testing.assert_array_equal(there.leads_percent, here.leads_percent)
