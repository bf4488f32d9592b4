"""Terms are stored with each order, so their form is fixed: another form would replace resting orders."""

from dataclasses import replace
from decimal import Decimal

from pyca.model import DAY, HOUR, Side
from pyca.rules.orders import Order
from pyca.rules.plans import plans_of
from pyca.rules.requests import Request, book_for, plan_for
from tests.rules.makers import BOOK, basket_plans
from tests.world import config_of, rule

LIMITS = {"USD": {"per_day": 100, "per_month": 900}, "BTC": {"per_day": 1}, "GUSD": {"per_day": 7}}
WHEN = [{"signal": "stats.zscore", "below": 0, "discount": "5%"}, {"signal": "stats.zscore", "above": 1}]


def plan_of(buy, sells=()):
    return plans_of(config_of({"buy": [buy], "sell": list(sells), "limits": LIMITS}))[0]


def test_terms_hold_every_key_that_could_make_a_resting_order_unsafe():
    buy = rule(
        max_price=Decimal("9E+4"), max_order=20, total=500, steps=3, discount="1%", max_move="8%", when=WHEN
    )
    sells = [rule("a", keep=2), rule("b"), rule("c", symbol="ethusd", keep=3)]
    plan = plan_of(buy, sells)
    assert plan.terms == plan.format_2_terms == "90000 20 500 3 0.01 0.08 0.05 100 900 2"


def test_an_order_under_the_looser_terms_of_format_2_is_still_covered():
    plan = plan_of(rule(symbol="btcgusd"))
    assert (plan.terms, plan.format_2_terms) == (
        "None None None 4 0 None 7 None",
        "None None None 4 0 None 7 None 100 900",
    )
    orders = [Order("id", 1, 1, 1, 0, 0, terms=terms) for terms in (plan.terms, plan.format_2_terms, "")]
    assert list(map(plan.covers, orders)) == [True, True, False]


def test_a_coins_share_is_its_weight_of_one_part_and_its_jitter_is_its_baskets():
    plan = basket_plans(every="5d", spread="1d", jitter="1h")[0]
    assert (plan.share, plan.gap) == (15, DAY)
    assert (plan.schedule.name, plan.schedule.spread, plan.schedule.jitter) == ("core", DAY, HOUR)


def test_a_single_pass_has_no_jitter():
    config = config_of({"buy": [rule(jitter="1h")]})
    assert plans_of(config, with_jitter=False)[0].schedule == replace(plans_of(config)[0].schedule, jitter=0)


def test_a_request_trades_as_a_rule_in_its_own_unit():
    for in_coins, coin in ((True, "BTC"), (False, None)):
        book = book_for(Request(5, Side.SELL, "btcusd", Decimal(2), 5, 9, in_coins), 1, BOOK.pair)
        made = plan_for(book, config_of({})).rule
        assert (made.name, made.amount.coin, made.total) == ("once/sell/btcusd", coin, 2)
