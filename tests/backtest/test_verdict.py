from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calibration import searched
from benchmarks.fair_markets import START, fair_market
from pyca.backtest import scoring, scoring_cpu, spa
from pyca.backtest.comparison import backtest
from pyca.backtest.results import Verdict
from pyca.backtest.spa import RESAMPLES, mean_block_length
from pyca.backtest.tape import COINS, GRANTED, TALLY_WIDTH
from pyca.backtest.tuning import tune
from pyca.errors import PycaError
from pyca.model import DAY, HOUR
from tests.backtest.studies import DAILY, grid_of, study_of

PLAIN = {"buy": [DAILY]}
LADDERS = ("discount=0%,1%,2%", "reprice_after=1h,12h")


def tuned(document, candles, *vary, **options):
    return tune(study_of(document, candles), grid_of(document, *vary), **options)


def against_luck(scores):
    """The test, on rows of period scores that are given."""
    count, periods = scores.shape
    rates = np.zeros((1, 1, periods, scoring.OUTPUTS, scoring.INPUTS))
    rates[..., scoring.WHOLE, COINS], rates[..., scoring.SCORED_GRANTS, GRANTED] = 1, 10_000 / periods
    weights = np.zeros((1, periods, scoring.PADDED_RESAMPLES), np.float32)
    weights[0, :, : 2 * RESAMPLES] = spa.weights_of(periods)
    spans = scoring.Spans(np.array([periods]), rates, weights, np.array([spa.loser_ratio(periods)]), 0.0)
    tallies = np.zeros((count + 1, periods, TALLY_WIDTH))
    tallies[:count, :, COINS], tallies[:count, :, GRANTED] = scores, 1
    rows = np.array([[[row, count]] for row in range(count)])
    digest = scoring_cpu.digest(spans, tallies, rows, np.ones(count, bool))
    np.testing.assert_allclose(digest.spreads[:, 0, 0], scores.std(axis=1))
    return spa.against_luck(
        digest.means[:, 0, 0], digest.spreads[:, 0, 0], digest.best_by_luck[0, 0], periods
    )


def test_few_markets_with_no_edge_are_said_to_have_one():
    results = searched(fair_market(seed, 730, clustered=seed % 2 == 1) for seed in range(5000, 5040))
    assert (
        np.median([each.edges_bps.max() for each in results]) > 20
    )  # luck that a plain optimiser would sell
    assert sum(each.beats_plain for each in results) <= 3


def test_a_planted_cycle_is_found():
    results = searched(fair_market(seed, 730, clustered=seed % 2 == 1, cycle=0.02) for seed in range(10))
    assert sum(each.beats_plain and each.best["daily.discount"] != "0%" for each in results) >= 8


@pytest.mark.parametrize(("drift", "vary"), [(-1.5, "discount=0%,10%"), (0, "max_price=1,1000000")])
def test_drift_and_unpaid_fees_are_not_sold_as_skill(drift, vary):
    document = {"buy": [DAILY | {"reprice_after": "3d", "catch_up": "all"}]}
    result = tuned(
        document, fair_market(0, 730, volatility=0.001 - drift / 15, drift=drift), vary, confirm=False
    )
    assert result.best_edge_bps > 20
    assert result.verdict is Verdict.NOT_TIMING


def test_an_edge_that_rests_on_wicks_is_not_sold_as_skill():
    fair = fair_market(0, 365)
    spiked = replace(fair, low=np.where(np.arange(len(fair)) % 3, fair.low, fair.low * 0.97))
    result = tuned(PLAIN, spiked, *LADDERS, confirm=False)
    assert result.edges_bps.max() > 100
    assert result.verdict is Verdict.NOT_TIMING


def test_prices_that_move_in_jumps_give_ladders_no_verdict():
    """The fill model alone favours a ladder there: an order at the bid is overshot by more."""
    vary = ("discount=0.1%:0.5%:0.1%", "reprice_after=4h,12h")
    results = [tuned(PLAIN, fair_market(seed, 1826, jumps=True), *vary, confirm=False) for seed in range(10)]
    assert sum(each.verdict is Verdict.NOT_TIMING for each in results) >= 3
    assert sum(each.beats_plain for each in results) <= 1


def test_a_short_history_gets_no_verdict():
    result = tuned(PLAIN, fair_market(0, 100, cycle=0.02), *LADDERS, confirm=False)
    assert (result.verdict, result.beats_plain, result.p_value) == (Verdict.TOO_LITTLE_HISTORY, False, 1)
    assert result.edge_bps > 0


def test_later_prices_change_no_earlier_fold():
    candles = fair_market(4, 420)
    before = tuned(PLAIN, candles, *LADDERS, confirm=False)
    is_later = candles.time >= before.folds[2].end
    other = fair_market(5, 420, cycle=0.02)
    columns = {
        name: np.where(is_later, getattr(other, name), getattr(candles, name))
        for name in ("open", "high", "low", "close")
    }
    after = tuned(PLAIN, replace(candles, **columns), *LADDERS, confirm=False)
    assert after.folds[:3] == before.folds[:3]
    assert after.folds[3].setting == before.folds[3].setting
    assert after.folds[3].edge_bps != before.folds[3].edge_bps


def test_the_p_value_agrees_with_the_arch_package():
    bootstrap = pytest.importorskip("arch.bootstrap")
    random = np.random.default_rng(0)
    for lead in (0.05, 0.1, 0.15):
        scores = random.normal(size=(20, 300)) + random.normal(size=300)
        scores = (scores - scores.mean(axis=1, keepdims=True)) / scores.std(axis=1, keepdims=True)
        scores[0] += lead
        oracle = bootstrap.SPA(
            np.zeros(300), -scores.T, mean_block_length(300), RESAMPLES, studentize=False, seed=0
        )
        oracle.compute()
        assert against_luck(scores).p_values.min() == pytest.approx(oracle.pvalues["consistent"], abs=0.05)


def test_the_p_value_allows_for_settings_tried_and_for_dependence_in_time():
    random = np.random.default_rng(1)
    noise = random.normal(size=(100, 60))
    noise -= noise.mean(axis=1, keepdims=True)
    noise[0] += 0.3
    assert against_luck(noise[:1]).p_values[0] < 0.05 < 0.2 < against_luck(noise).p_values[0]
    assert against_luck(np.sort(noise[:1])).p_values[0] > 0.05  # the same scores, in long runs


def test_a_lead_of_the_detectable_size_passes_about_four_times_in_five():
    random = np.random.default_rng(2)
    passes = []
    for _ in range(100):
        scores = random.normal(size=(20, 60)) * np.linspace(1, 50, 20)[:, None]
        size = against_luck(scores).detectable[7]
        scores[7] += size
        passes.append(against_luck(scores).p_values[7] <= 0.05)
    assert 0.7 <= np.mean(passes) <= 0.92


def backtest_edges(document, candles, grid):
    """Over the tuned rules together, for every setting."""
    edges = np.empty(grid.shape)
    for index in np.ndindex(grid.shape):
        study = study_of(document, candles)
        names = grid.rule_names
        rules = (
            study.fitted(grid.rule(each.name, index)) if each.name in names else each
            for each in study.config.rules
        )
        tuned_rules = [each for each in backtest(study.with_rules(rules)).rules if each.book.name in names]
        granted = [float(each.outcome.granted) for each in tuned_rules]
        edges[index] = np.average([each.edge_bps for each in tuned_rules], weights=granted)
    return edges


TWO = {"buy": [DAILY, DAILY | {"name": "ether", "symbol": "ethusd", "amount": 40}]}


@pytest.mark.parametrize(
    ("document", "vary", "notes"),
    [
        (
            TWO,
            ["daily.discount=0%,1%", "ether.steps=1,2", "ether.discount=2%"],
            ["4 settings ran in the sweep", "The engine confirmed"],
        ),
        (
            TWO,
            ["daily.discount=1%", "daily.amount=25,480"],
            ["1 setting ran in the sweep", "1 setting went through the engine, as rules may compete"],
        ),
        (
            TWO | {"paper": {"balances": {"USD": 300}}},
            ["daily.discount=0%,1%"],
            ["2 settings went through the engine, as several rules share"],
        ),
    ],
)
def test_every_settings_edge_is_its_backtests(document, vary, notes):
    candles = {"btcusd": fair_market(1, 12), "ethusd": fair_market(2, 12, first_price=2000)}
    result = tuned(document, candles, *vary)
    np.testing.assert_allclose(
        result.edges_bps, backtest_edges(document, candles, grid_of(document, *vary)), atol=0.01
    )
    assert [note[: len(start)] for note, start in zip(result.notes, notes, strict=False)] == notes


def test_when_the_engine_disagrees_it_runs_every_setting():
    # A gap leaves the sell resting under the bid, where the buy must back away from it.
    candles = fair_market(1, 6, volatility=0.01)
    jump = np.where(candles.time >= START + DAY + HOUR, 1.05, 1)
    candles = replace(
        candles,
        open=candles.open * jump,
        high=candles.high * jump,
        low=candles.low * jump,
        close=candles.close * jump,
    )
    sell = DAILY | {
        "name": "trim",
        "start": "2020-01-02T00:00:00",
        "jitter": "0",
        "premium": "1%",
        "reprice_after": "9h",
    }
    document = {
        "buy": [DAILY | {"start": "2020-01-02T01:00:00", "jitter": "0", "reprice_after": "9d"}],
        "sell": [sell],
    }
    result = tuned(document, candles, "daily.discount=0.01%,0.02%")
    assert "2 settings went through the engine, as it and the kernel differ" in result.notes[0]


@pytest.mark.parametrize(("cycle", "span"), [(0, " over its first year"), (0.02, "")])
def test_a_winner_is_confirmed_to_the_end_and_any_other_for_a_year(cycle, span):
    document = {"buy": [DAILY | {"every": "3d", "reserve": 40}]}
    result = tuned(
        document, fair_market(1, 600, volatility=0.2, cycle=cycle), "discount=2%", "reprice_after=12h"
    )
    assert result.beats_plain == bool(cycle)
    assert (
        result.notes[-1]
        == f"The engine confirmed the best setting's result{span}, within 0.01% of what was put in."
    )


def test_too_many_settings_for_the_engine_are_refused():
    document = TWO | {"paper": {"balances": {"USD": 300}}}
    candles = {"btcusd": fair_market(1, 2), "ethusd": fair_market(2, 2)}
    with pytest.raises(PycaError, match="2,100 settings must go through the engine"):
        tuned(document, candles, "daily.steps=1:70:1", "daily.reserve=1:30:1")
