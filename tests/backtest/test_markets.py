from decimal import Decimal

from benchmarks.fair_markets import fair_market
from pyca.backtest.advice import advice
from pyca.backtest.markets import on_each_market
from pyca.backtest.results import Showing, Verdict
from pyca.backtest.tuning import tune
from pyca.signals.running import Markets
from tests.backtest.studies import DAILY, grid_of, study_of

SLOW = DAILY | {"reprice_after": "12h"}
CYCLE = fair_market(0, 365, cycle=0.02)


def tuned(document, others, *vary, own=None):
    candles = (own or {"btcusd": CYCLE}) | others
    grid = grid_of(document, *vary)
    result = tune(study_of(document, candles), grid, confirm=False)
    return on_each_market(result, grid, Markets(candles), list(others))


def showings(result):
    return {each.symbol: each.showing for each in result.markets}


def test_a_winner_holds_where_its_cause_does_and_a_short_market_has_no_say():
    others = {
        "etheur": fair_market(1, 365, cycle=0.02, first_price=2000),
        "ltcbtc": fair_market(2, 30, first_price=0.004),
    }
    result = tuned({"buy": [SLOW]}, others, "discount=0%,2%")
    assert showings(result) == {
        "btcusd": Showing.HOLDS,
        "etheur": Showing.HOLDS,
        "ltcbtc": Showing.TOO_LITTLE_HISTORY,
    }
    assert result.beats_plain and "on btcusd and etheur" in advice(result)


def test_a_winner_that_fails_on_another_market_is_no_winner():
    result = tuned({"buy": [SLOW]}, {"ethusd": fair_market(1, 365, first_price=2000)}, "discount=0%,2%")
    assert showings(result)["btcusd"] is Showing.HOLDS and result.p_value <= 0.05
    assert (result.verdict, result.beats_plain) == (Verdict.NOT_EVERYWHERE, False)


def test_another_markets_figure_is_that_of_the_same_rule_written_for_it():
    ether = fair_market(1, 200, first_price=3000)
    sell = SLOW | {"amount": "0.001 BTC", "reserve": Decimal("0.002"), "total": "0.15 BTC", "premium": "2%"}
    moved = sell | {"symbol": "ethusd", "amount": "0.01 ETH", "reserve": Decimal("0.02"), "total": "1.5 ETH"}
    there = tuned({"sell": [sell]}, {"ethusd": ether}, "steps=3").markets[1]
    written = tuned({"sell": [moved]}, {}, "steps=3", own={"ethusd": ether})
    assert there.lead_percent == written.best_wealth.lead_percent != 0


def test_a_setting_that_cannot_move_says_so():
    result = tuned({"buy": [SLOW]}, {"ethusd": fair_market(1, 30)}, "max_price=99000")
    cause = "its `max_price` is a price of btcusd"
    assert list(showings(result)) == ["btcusd"]
    assert f"the best setting was not tried on ethusd, as {cause}" in result.study.warnings


def test_rules_tuned_together_are_shown_market_by_market():
    document = {"buy": [SLOW, SLOW | {"name": "ether", "symbol": "ethusd", "amount": 5}]}
    own = {"btcusd": CYCLE, "ethusd": fair_market(1, 365, first_price=2000)}
    result = tuned(document, {}, "daily.discount=2%", "ether.discount=0%", own=own)
    assert showings(result) == {"btcusd": Showing.HOLDS, "ethusd": Showing.NOT_AHEAD}
    assert result.beats_plain
