"""What the balance allows, and what is said of it ahead of time."""

from decimal import Decimal as D

from pyca.model import DAY, HOUR, MINUTE
from tests.stories.faults import PLACE
from tests.world import World, about, cost, lose_request, rule

ETH = rule("eth", symbol="ethusd")
NO_WARNING = {"low_funds": "0s"}


def test_orders_of_unknown_fate_keep_their_money_from_other_rules():
    world = World(
        rule(), sells=[rule("out", premium="1%")], balances={"USD": 80, "BTC": 1}, alerts=NO_WARNING
    )
    world.faults[PLACE] = lose_request
    world.settle().faults = {}
    world.edit(rule(), ETH, sells=[rule("out", premium="1%")])
    assert "and 29.70 USD is available" in world.run(0).said("funds")[0]


def test_an_order_can_grow_by_what_its_cancel_gives_back():
    world = World(rule(every="20m"), balances={"USD": 101}, alerts=NO_WARNING).settle()
    assert cost(world.run(25 * MINUTE, step=60).resting[0]) == about(100)
    assert world.alerts() == []


def test_a_shortfall_is_not_followed_by_a_warning_of_one():
    assert World(rule(), balances={"USD": 30}).settle().alerts() == ["funds"]


def test_a_shortfall_lasts_while_any_rule_of_that_currency_waits():
    small = rule("small", amount=1, every="1h")
    world = World(ETH, small, sells=[rule()], balances={"USD": D("2.5")}, alerts=NO_WARNING).settle(fill=True)
    world.edit(ETH, small, rule("bound", max_price=1), sells=[rule()])
    world.exchange.deposit("USD", D("1.5"))
    assert world.run(MINUTE, fill=True).book("small").sums.spent
    assert world.said("funds_over") == []
    world.exchange.deposit("USD", D(100))
    assert world.run(MINUTE, fill=True).said("funds_over") == ["USD funds cover the orders again"]


def test_the_warning_counts_a_monthly_limit_and_what_is_left_of_a_baskets_total():
    monthly = World(
        rule(), balances={"USD": 60}, limits={"USD": {"per_month": 100}}, alerts={"low_funds": "31d"}
    )
    assert "need 200.00 USD" in monthly.settle().said("low_funds")[0]
    basket = rule("core", symbol=None, weights={"btcusd": 3, "ethusd": 1}, amount=100, total=300)
    assert "need 200.00 USD" in World(basket, balances={"USD": 110}).settle().said("low_funds")[0]


def test_the_warning_outlasts_a_balance_that_cannot_be_read():
    world = World(rule(), balances={"USD": 60}).settle(fill=True)
    world.api.oddities.null_balances.add("USD")
    assert (list(world.run(HOUR, step=600).ledger.incidents), world.engine.trouble) == (
        ["low_funds:USD"],
        None,
    )


def test_a_monthly_limit_alone_holds_and_names_itself():
    world = World(rule(), limits={"USD": {"per_month": 70}}).settle(fill=True).run(DAY, step=DAY, fill=True)
    assert world.debited() == about(70)
    assert world.said("placed")[1].endswith("cut to limits.USD.per_month")


def test_order_gap_counts_only_the_rules_own_fills():
    world = World(ETH).settle(fill=True)
    world.edit(ETH, rule(max_order=50, order_gap="1h"))
    assert cost(world.run(0).resting[0]) == about(50)


def test_a_baskets_orders_together_stay_within_its_total():
    keys = {"symbol": None, "weights": {"btcusd": 1, "ethusd": 1}, "amount": 100}
    world = World(rule("core", **keys)).settle()
    world.edit(rule("core", **keys, total=70))
    assert world.run(MINUTE, fill=True).debited() == about(70)
