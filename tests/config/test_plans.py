"""Baskets, spreads and totals by an end, as the config reads them."""

import pickle
from decimal import Decimal

import pytest

from pyca.config.fields import CatchUp
from pyca.config.loading import parse_config
from pyca.config.rules import BuyRule, SellRule
from pyca.errors import ConfigError

CORE = {
    "name": "core",
    "weights": {"btcusd": 70, "ETHUSD": 20, "solusd": 10},
    "amount": 300,
    "cron": "0 9 15,L * *",
}
EXIT = {
    "name": "exit",
    "symbol": "ethusd",
    "total": "2 ETH",
    "start": "2027-01-01",
    "end": "2028-01-01",
    "cron": "0 9 1 * *",
}
PLAIN = {"name": "btc", "symbol": "btcusd", "amount": 25, "every": "1d"}


def config_of(**sides):
    """A key that is None is left out."""
    return parse_config(
        {
            side: [{key: value for key, value in table.items() if value is not None} for table in tables]
            for side, tables in sides.items()
        }
    )


def test_a_basket_is_one_rule_for_each_market():
    keys = {"max_price": {"ethusd": 6000}, "was": {"btcusd": "old"}, "rebalance": True, "discount": "1%"}
    config = config_of(buy=[CORE | keys, PLAIN])
    btc, eth, sol, plain = config.rules
    assert [table.name for table in config.buy] == list(config.groups) == ["core", "btc"]
    assert config.baskets == {"core": [btc, eth, sol]}
    assert [(rule.name, rule.symbol, rule.bound, rule.was, rule.weight) for rule in (btc, eth, sol)] == [
        ("core/btcusd", "btcusd", None, ("old",), Decimal("0.7")),
        ("core/ethusd", "ethusd", 6000, (), Decimal("0.2")),
        ("core/solusd", "solusd", None, (), Decimal("0.1")),
    ]
    assert (type(sol), sol.basket, sol.amount.value, sol.discount) == (BuyRule, "core", 300, Decimal("0.01"))
    assert sol.rebalance and sol.weights == {"btcusd": 70, "ethusd": 20, "solusd": 10}
    assert (plain.basket, plain.weight, plain.rebalance, plain.by_end) == (None, 1, False, False)


def test_a_member_stays_one_when_it_is_copied_or_sent_and_a_new_weight_makes_it_another():
    config = config_of(buy=[CORE])
    btc = config.rules[0]
    assert pickle.loads(pickle.dumps(config)).rules == config.rules
    assert config.model_copy(update={"buy": (btc.model_copy(),)}).rules == (btc,)
    assert config_of(buy=[CORE | {"weights": {"btcusd": 1, "ethusd": 1}}]).rules[0] != btc


@pytest.mark.parametrize(("keep", "kept"), [(1, [1, 1, 1]), ({"ethusd": 2}, [0, 2, 0])])
def test_a_basket_of_sells_has_a_sells_keys(keep, kept):
    when = [{"signal": "stats.drawdown", "above": 0, "premium": "2%"}]
    config = config_of(
        sell=[CORE | {"keep": keep, "premium": "1%", "min_price": {"btcusd": 5}, "when": when}]
    )
    btc = config.rules[0]
    assert [rule.keep for rule in config.rules] == kept and len(config.floors) == sum(map(bool, kept))
    assert (type(btc), btc.side, btc.bound) == (SellRule, "sell", 5)
    assert (btc.discount, btc.when[0].discount) == (Decimal("0.01"), Decimal("0.02"))


def test_a_total_by_an_end_works_out_a_slot():
    (rule,) = config_of(sell=[EXIT]).rules
    assert rule.by_end and (rule.total, rule.catch_up) == (2, CatchUp())
    assert rule.amount == (Decimal("0.166666666666"), "ETH", 12)
    weekly = EXIT | {"total": 5300, "cron": None, "every": "1w", "catch_up": 1}
    (rule,) = config_of(buy=[weekly]).rules
    assert (rule.amount, rule.catch_up.slots) == ((100, None, 53), 1)
    basket = CORE | {"amount": None, "total": 2400, "start": "2027-01-01", "end": "2028-01-01"}
    assert {rule.amount.value for rule in config_of(buy=[basket]).rules} == {100}


def test_beside_an_amount_a_total_is_still_a_cap():
    (rule,) = config_of(sell=[EXIT | {"amount": "0.1 ETH", "total": 2}]).rules
    assert (rule.by_end, rule.amount.value, rule.catch_up.slots) == (False, Decimal("0.1"), 3)
    assert config_of(sell=[EXIT | {"amount": "0.1 ETH", "end": None}]).rules[0].total == 2


def test_names_that_look_like_members_stay_valid_and_a_rule_can_become_a_basket():
    config_of(
        buy=[PLAIN | {"name": "core/btcusd"}, PLAIN | {"name": "core"}, PLAIN | {"name": "once/buy/btcusd"}]
    )
    config_of(buy=[CORE | {"was": {"btcusd": "core"}}])
    config_of(buy=[CORE | {"name": "a" * 64, "was": {"btcusd": f"{'b' * 64}/btcusd"}}])


@pytest.mark.parametrize(
    ("side", "table", "words"),
    [
        ("buy", CORE | {"weights": {"btcusd": 1, "etheur": 1}}, "`weights` mixes currencies"),
        ("buy", CORE | {"weights": {"btcusd": 1, "ethgusd": 1}}, "ethgusd in GUSD"),
        ("buy", CORE | {"weights": {"btcusd": 1, "ethusd": 0}}, "`weights.ethusd` must be above 0; to stop"),
        ("buy", CORE | {"weights": {"btcusd": "70%"}}, "no %"),
        ("buy", CORE | {"weights": {"btc": 70}}, 'write it like "btcusd"'),
        ("buy", CORE | {"weights": {"btcusd": 1, "solana": 1}}, "solana does not end in a currency"),
        ("buy", CORE | {"weights": {"btcusd": 1, "BTCUSD": 1}}, "`weights` names a symbol twice"),
        ("buy", CORE | {"weights": {}}, "weights = { btcusd = 70"),
        ("buy", CORE | {"weights": ["btcusd"]}, "weights = { btcusd = 70"),
        ("buy", CORE | {"weights": {f"c{n:03}usd": 1 for n in range(201)}}, "the limit is 200"),
        ("buy", CORE | {"symbol": "btcusd"}, "remove `symbol` or `weights`"),
        ("buy", CORE | {"weights": None, "weight": {"btcusd": 1}}, "did you mean `weights`"),
        ("buy", CORE | {"weights": None}, "`symbol` is missing; write"),
        ("buy", CORE | {"rebalanse": True}, "did you mean `rebalance`"),
        ("buy", CORE | {"max_price": 90_000}, "`max_price` must be a table by symbol"),
        ("buy", CORE | {"max_price": {"dogeusd": 1}}, "dogeusd in `max_price` but not in `weights`"),
        ("buy", CORE | {"was": "old"}, 'was = { btcusd = "old/btcusd" }'),
        ("buy", CORE | {"was": {"btcusd": "old", "ethusd": "old"}}, 'two rules have "old"'),
        ("buy", CORE | {"when": [{"signal": "a.b", "above": 0, "spread": "1d"}]}, "above its first `when`"),
        ("buy", CORE | {"when": [{"signal": "a.b", "above": 0, "pase": 1}]}, "did you mean `pace`"),
        ("sell", CORE | {"rebalance": True}, "`rebalance` only steers the new money of a [[buy]]"),
        ("sell", CORE | {"amount": "1 BTC"}, "its `amount` is a plain number"),
        ("sell", CORE | {"keep": {"dogeusd": 1}}, "dogeusd in `keep`"),
        ("buy", PLAIN | {"rebalance": True}, "it belongs to a basket"),
        ("buy", PLAIN | {"max_price": {"btcusd": 1}}, "only in a basket"),
        ("buy", PLAIN | {"spread": "2d"}, "`spread` longer than the gap between its slots, which can be 1d"),
        ("buy", CORE | {"spread": "2w"}, "which can be 13d"),
        ("buy", CORE | {"spread": "3h", "cron": "0 1,23 * * *"}, "which can be 2h"),
        ("buy", CORE | {"spread": "1m"}, "more than 1,000 parts"),
        ("buy", CORE | {"spread": "1h", "jitter": "2h"}, "`jitter` longer than `spread`"),
        ("buy", PLAIN | {"amount": None}, "needs an `amount`"),
        ("sell", EXIT | {"amount": "0.1 ETH"}, "remove `amount`"),
        ("sell", EXIT | {"amount": 100, "end": None}, "`total` in ETH and its `amount` in cash"),
        ("sell", EXIT | {"start": None}, "needs `start` to work out"),
        ("sell", EXIT | {"end": None}, "needs `end` to work out"),
        ("sell", EXIT | {"total": "2 BTC"}, "a `total` in BTC, which is not the coin"),
        ("buy", EXIT, "is a buy, whose `total` is a plain number"),
        ("sell", EXIT | {"reserve": 1}, "remove `reserve`"),
        ("sell", EXIT | {"when": [{"signal": "a.b", "above": 0, "pace": 0.5}]}, "remove `pace`"),
        ("sell", EXIT | {"start": "2027-01-02", "end": "2027-02-01"}, "`cron` has no slot"),
        ("sell", EXIT | {"start": "2029-01-01"}, "`end` must be after `start`"),
        ("sell", EXIT | {"cron": "* * * * *"}, "more than 10,000 slots"),
        ("sell", EXIT | {"total": "0.000000000001 ETH"}, "`total` is too small"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_refused_with_its_key_and_fix(side, table, words):
    with pytest.raises(ConfigError) as refusal:
        config_of(**{side: [table]})
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (PLAIN | {"name": "core/btcusd"}, 'basket "core" trades btcusd as "core/btcusd"'),
        (PLAIN | {"was": "core/solusd"}, 'as "core/solusd"'),
        (PLAIN | {"name": "core"}, 'two rules have "core"'),
        (PLAIN | {"was": "core"}, 'two rules have "core"'),
        (CORE | {"weights": {"dogeusd": 1}}, 'two rules have "core"'),
    ],
)
def test_a_name_belongs_to_one_rule(other, words):
    with pytest.raises(ConfigError) as refusal:
        config_of(buy=[CORE], sell=[other])
    assert words in str(refusal.value)
