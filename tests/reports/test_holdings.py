"""The tallies only save time: whatever happens to the fills, what is held is what they add up to."""

from datetime import date, timedelta
from decimal import Decimal
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from pyca.config.loading import parse_config
from pyca.model import DAY, exact_arithmetic
from pyca.reports.holdings import positions
from pyca.reports.lots import holding_lots
from pyca.reports.savings import savings_of
from tests.reports.ledgers import Trades
from tests.world import START

days, coins = st.integers(0, 30), st.integers(1, 9)
fills = st.tuples(st.sampled_from(["buy", "buy", "sell"]), days, coins, st.integers(1, 999))
CHANGES = (
    "DELETE FROM fills WHERE rowid = :row",
    "UPDATE fills SET is_reversed = 1 WHERE rowid = :row",
    "UPDATE fills SET quantity = :coins WHERE rowid = :row",
    "UPDATE fills SET time = :time WHERE rowid = :row",
    "INSERT INTO fills SELECT trade_id || '-' || (SELECT max(rowid) FROM fills), order_id, client_id, rule_id, "
    ":time, price, :coins, fee, fee_currency, 0 FROM fills WHERE rowid = :row",
)
changes = st.tuples(st.sampled_from(CHANGES), st.integers(1, 12), days, coins, st.booleans())


def by_hand(trades, own):
    """Coins held, and their cost, a coin at a time."""
    rows = trades.disk.execute(
        "SELECT time, side, quantity, price FROM fills JOIN books ON books.id = rule_id "
        "WHERE NOT is_reversed ORDER BY time, fills.rowid"
    )
    rows = sorted([*((lot.acquired, "buy", 1, lot.basis) for lot in own), *rows], key=lambda row: row[0])
    got = [Decimal(price) for _, side, count, price in rows if side == "buy" for _ in range(int(count))]
    left = got[sum(int(count) for _, side, count, _ in rows if side == "sell") :]
    return len(left), sum(left)


@given(st.lists(fills, min_size=12, max_size=30), st.lists(changes, max_size=8), st.lists(days, max_size=2))
def test_tallies_follow_fills_that_are_added_restated_moved_or_deleted(fills, changes, holding_days):
    trades = Trades()
    for fill in fills:
        trades.add(*fill)
    acquired = (date(2026, 1, 1) + timedelta(day) for day in holding_days)
    tables = [{"coin": "BTC", "amount": 1, "cost": 77, "acquired": day} for day in acquired]
    own = holding_lots(parse_config({"holding": tables}))
    with patch("pyca.ledger.writer.FILLS_PER_SPAN", 2), exact_arithmetic():
        trades.ledger.tally_fills()
        for statement, row, day, count, tallies_again in changes:
            trades.disk.execute(statement, {"row": row, "time": START + day * DAY, "coins": count})
            trades.disk.commit()
            if tallies_again:
                trades.ledger.tally_fills()
        (position,) = positions(trades.ledger, own)
    assert (position.amount, position.cost) == by_hand(trades, own)


def test_a_coin_bought_for_dollars_and_sold_for_euros_is_not_held():
    trades = Trades().buy(0, 2, 100).buy(1, 1, 400).sell(2, 2, 150, symbol="btceur")
    euros, dollars = savings_of(positions(trades.ledger, []))
    assert [(each.amount, each.cost) for each in dollars.held] == [(1, 400)]
    assert (euros.taken_out, euros.gain, dollars.counts_sales) == (300, None, False)
