"""The reads by which a run follows its orders, made with no order of its own."""

from collections.abc import Collection, Iterator
from random import SystemRandom

from pyca import text
from pyca.exchange import Exchange
from pyca.exchange.venue import Venue
from pyca.model import DAY, OrderReport, UnreadableRow
from pyca.setup.doctor.findings import REPORT_IT, Finding

_OLD_PREFIXES = ("PYCA-BUY|", "PYCA-SEL|")
_TRADES_DEPTH = 30 * DAY  # as far back as a run's daily audit
_NOBODYS_ORDER = "1"


def check_lookups(
    client: Exchange, venue: Venue, symbols: Collection[str], now: float, *, may_ask_status: bool
) -> Iterator[Finding]:
    next(client.trades(0, symbols), None)  # a new ledger starts from the account's first trade
    rows = [*client.open_orders(), *client.trades(now - _TRADES_DEPTH, symbols)]
    ours = [row for row in rows if venue.client_ids.parse(row.client_id)]
    if unreadable := [row for row in ours if isinstance(row, UnreadableRow)]:
        cause = (
            f"{text.counted(len(unreadable), 'row')} about pyca's orders cannot be read, such as one of "
            f"order {unreadable[0].order_id or unreadable[0].client_id}: {unreadable[0].cause}"
        )
        yield Finding("lookups", "fail", cause, REPORT_IT)
    elif may_ask_status:
        # How it says "no such order" decides whether a lost request frees its budget.
        client.find_orders(venue.client_ids.new_test(SystemRandom()))
        client.order_status(str(ours[-1].order_id) if ours else _NOBODYS_ORDER)
        yield Finding("lookups", "ok", "orders and trades can be looked up in every way that a run needs")


def check_old_orders(client: Exchange, venue: Venue) -> Iterator[Finding]:
    findings = []
    for order in client.open_orders():
        if not isinstance(order, OrderReport):
            continue
        fix = f"cancel the order on {venue.name}'s site"
        if venue.client_ids.is_test(order.client_id):
            findings.append(_left_behind("an earlier `doctor --test-order`", order, fix))
        elif (order.client_id or "").startswith(_OLD_PREFIXES):
            findings.append(_left_behind("the 2019 pyca", order, f"stop the old pyca, and {fix}"))
    yield from findings or [Finding("old orders", "ok", "none of the 2019 pyca's is resting")]


def _left_behind(by: str, order: OrderReport, fix: str) -> Finding:
    cause = (
        f"{by} left order {order.order_id}, a {order.side} of {text.plain(order.quantity - order.executed)} "
        f"{order.symbol} at {text.plain(order.price)}; it holds funds, and pyca neither cancels nor counts it"
    )
    return Finding("old orders", "warn", cause, fix)
