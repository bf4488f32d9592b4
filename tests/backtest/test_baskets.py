"""`backtest` and `tune` take a basket as one thing."""

import json
import tomllib
from decimal import Decimal

import pytest
import tomlkit

from benchmarks.fair_markets import fair_market, write_csv
from pyca.backtest.comparison import backtest
from pyca.backtest.editing import config_lines, write_setting
from pyca.backtest.tape import why_unmodelled
from pyca.config.loading import read_document
from pyca.errors import UsageError
from pyca.history import load
from pyca.model import DAY
from tests.backtest.studies import DAILY, grid_of, study_of
from tests.scenarios.command_line import run

__all__ = ["run"]
CORE = {"name": "core", "weights": {"btcusd": 70, "ethusd": 30}, "amount": 100, "every": "1w"}
BY_END = {"name": "exit", "symbol": "btcusd", "total": "2 BTC", "every": "1d"}
BY_END |= {"start": "2020-01-01", "end": "2020-01-21"}
PRICES = "--prices btcusd=btc.csv --prices ethusd=eth.csv"


@pytest.fixture
def markets(tmp_path):
    candles = {"btcusd": fair_market(0, 28), "ethusd": fair_market(1, 28)}
    for symbol, each in candles.items():
        write_csv(each, tmp_path / f"{symbol[:3]}.csv")
    return candles


def test_a_backtest_shows_it_once_with_each_coins_share(run, markets):
    printed = run(f"backtest {PRICES}", buy=[CORE])
    assert "core: buy btcusd and ethusd" in printed and "core/btcusd" not in printed
    assert "70.0%" in printed and printed.count("reprice_after") == 1
    document = json.loads(run(f"backtest {PRICES} --json").partition("\nwarning:")[0])
    (basket,) = document["baskets"]
    worth = [Decimal(rule["filled"]) * Decimal(rule["last_close"]) for rule in document["rules"]]
    assert [coin["share"] for coin in basket["coins"]] == pytest.approx(
        [float(each / sum(worth)) for each in worth]
    )
    assert Decimal(basket["gain"]) == sum(Decimal(rule["gain"]) for rule in document["rules"])


def test_one_of_its_markets_is_not_tested_alone(run, markets):
    assert "needs prices for ethusd too" in run("backtest --prices btc.csv --symbol btcusd", 2, buy=[CORE])


def test_it_runs_while_all_its_markets_have_candles(markets):
    later = markets["ethusd"].between(int(markets["ethusd"].time[100]), None)
    btc, eth = study_of({"buy": [CORE]}, markets | {"ethusd": later}).config.rules
    assert btc.start == eth.start and btc.start.timestamp() == later.time[0]


def test_it_is_tuned_by_its_name_and_written_in_its_table(tmp_path):
    (path := tmp_path / "pyca.toml").write_text(tomlkit.dumps({"buy": [CORE, DAILY]}))
    document = read_document(path)
    grid = grid_of(document, "core.rebalance=false,true", "core.max_price.ethusd=5000,6000", "core.spread=1d")
    assert grid.rule_names == ("core/btcusd", "core/ethusd")
    chosen = {"rebalance": True, "spread": "1d", "max_price": {"ethusd": 6000}}
    assert tomllib.loads("\n".join(config_lines(grid, (1, 1, 0)))) == chosen
    write_setting(path, grid, (1, 1, 0), document)
    assert read_document(path) == {"buy": [CORE | chosen, DAILY]}
    with pytest.raises(UsageError, match='name "core"'):
        grid_of(document, "core/btcusd.discount=1%")


def test_a_total_by_an_end_is_tuned_in_its_own_unit_and_has_no_amount():
    assert grid_of({"sell": [BY_END]}, "total=1,3").rule("exit", (1,)).amount == (Decimal("0.15"), "BTC", 20)
    with pytest.raises(UsageError, match="no such number"):
        grid_of({"sell": [BY_END]}, "amount=1")


@pytest.mark.parametrize(
    "document", [{"buy": [CORE]}, {"buy": [DAILY | {"spread": "6h"}]}, {"sell": [BY_END]}], ids=str
)
def test_the_kernels_leave_these_plans_to_the_engine(markets, document):
    study = study_of(document, markets)
    assert "is not modelled" in why_unmodelled(study, study.config.rules[0])


@pytest.mark.parametrize("keys", [{}, {"rebalance": True}, {"spread": "1d"}], ids=str)
def test_what_it_was_granted_counts_its_reserve_once(markets, keys):
    tilt = {"reserve": 40, "reserve_per_slot": 14, "jitter": "0s"}
    result = backtest(study_of({"buy": [CORE | tilt | keys]}, markets))
    (basket,) = result.baskets
    in_books = sum(book.sums.granted for book in result.replay.books.values())
    assert round(basket.outcome.granted, 8) == round(basket.twin.granted, 8) == in_books == 4 * 114 + 40


def test_tuning_it_goes_through_the_engine(run, markets):
    printed = run(f"tune {PRICES} --vary rebalance=false,true --device cpu --write --force", buy=[CORE])
    assert "2 settings went through the engine" in printed and "core.rebalance: false, true" in printed
    assert "Written to" in printed


@pytest.mark.filterwarnings("ignore:.*csv.gz")
def test_on_real_prices_rebalancing_ends_nearer_the_weights(test_data):
    prices = {
        symbol: load(test_data / f"prices/gemini-{symbol}-1h.csv.gz").resampled(DAY)
        for symbol in CORE["weights"]
    }
    (basket,) = backtest(study_of({"buy": [CORE | {"rebalance": True}]}, prices)).baskets
    assert basket.off_weights < basket.twin_off_weights / 2
    assert basket.outcome.spent == pytest.approx(basket.twin.spent, rel=Decimal("0.01"))
