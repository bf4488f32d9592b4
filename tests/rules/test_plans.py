"""Terms are stored with each order, so their form is fixed: another form would replace resting orders."""

from decimal import Decimal

from pyca.rules.orders import Order
from pyca.rules.plans import plans_of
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
