"""What goes wrong with the network, the machine, the market and the account."""

import math
from dataclasses import replace
from decimal import Decimal

from pyca.exchange import Refused
from pyca.exchange.http import Reply, TransportError
from pyca.model import DAY, HOUR, FeeRates, Quote, Side, Signals
from tests.world import Crash, new_disk

ON_REQUEST = []  # each takes the simulation and `send`, and returns a reply or raises
BETWEEN_TICKS = []


def on_request(fault):
    ON_REQUEST.append(fault)
    return fault


def between_ticks(fault):
    """One that returns False found nothing to act on, and is not counted."""
    BETWEEN_TICKS.append(fault)
    return fault


def _maybe(sim, send):
    if sim.random.random() < 0.5:
        send()


@on_request
def request_lost(sim, send):
    sim.pass_time(sim.config.exchange.timeout)
    raise TransportError("timed out")


@on_request
def reply_lost(sim, send):
    send()
    raise TransportError("connection reset")


@on_request
def request_lands_late(sim, send):
    sim.network.land_later(send, sim.random.uniform(1, sim.config.exchange.settle_time / 2))
    raise TransportError("connection reset")


@on_request
def request_lands_after_settle_time(sim, send):
    sim.network.land_later(send, sim.config.exchange.settle_time * sim.random.uniform(1, 20), is_overdue=True)
    raise TransportError("connection reset")


@on_request
def http_429(sim, send):
    if sim.random.random() < 0.2:
        sim.network.land_later(send, 2)  # Gemini queues a few excess requests, and runs them late
    return sim.dialect.error(429, "RateLimit", "slow down")


@on_request
def http_5xx(sim, send):
    _maybe(sim, send)
    status, reason = sim.random.choice([(500, "System"), (502, "BadGateway"), (503, "Maintenance")])
    return sim.dialect.error(status, reason, "sorry")


@on_request
def html_body(sim, send):
    _maybe(sim, send)
    return Reply(
        sim.random.choice([200, 302, 404, 504]), {}, b"<html><body>Something went wrong</body></html>"
    )


@on_request
def cut_off_body(sim, send):
    reply = send()
    return Reply(reply.status, reply.headers, reply.body[: sim.random.randrange(len(reply.body))])


@on_request
def fill_races_request(sim, send):
    for order in sim.referee.record.live():
        sim.market.fill_some(order)
    return send()


@on_request
def crash_before_request(sim, send):
    raise Crash


@on_request
def crash_after_request(sim, send):
    send()
    raise Crash


@on_request
def crash_with_request_in_flight(sim, send):
    sim.network.land_later(send, sim.random.uniform(1, sim.config.exchange.settle_time / 2))
    raise Crash


@on_request
def clock_jumps_inside_a_tick(sim, send):
    clock_jump(sim)
    return send()


@between_ticks
def outage(sim):
    sim.during(
        sim.random.choice([60, 900, 6 * HOUR, 2 * DAY]),
        "down",
        sim.random.choice(sim.dialect.outages),
    )


@between_ticks
def full_disk(sim):
    sim.during(sim.random.choice([10, 600, 6 * HOUR]), "disk_is_full", True)


@between_ticks
def clock_jump(sim):
    sim.clock.error = sim.random.choice([-1, 1]) * sim.random.choice([2, 10, 25, 45, HOUR, 365 * DAY])
    lasts = sim.random.choice([5, 600, 8 * HOUR])
    sim.referee.causes.witness("fault", lasts=lasts)
    sim.later(lasts, lambda: setattr(sim.clock, "error", 0.0))


@between_ticks
def restart(sim):
    sim.go_down()


@between_ticks
def backup_restored(sim):
    # Recovery from an exchange that lists no trades is not promised (docs/reference/guarantees.md).
    if not sim.backups or sim.api.oddities.hides_trades:
        return False
    (source, requests), copy = sim.random.choice(sim.backups), new_disk()
    source.backup(copy)
    if sim.random.random() < 0.5:  # the whole folder, and not the ledger alone
        sim.requests |= requests
    sim.go_down(disk=copy)
    return True


@between_ticks
def state_folder_lost(sim):
    if sim.api.oddities.hides_trades:
        return False
    sim.commands.clear()
    sim.requests.clear()
    sim.backups = [(ledger, {}) for ledger, _ in sim.backups]
    sim.referee.intent.note_folder_lost()
    sim.go_down(disk=new_disk())
    return True


@between_ticks
def fill_reversed(sim):
    recent = [trade for trade in sim.exchange.all_trades()[-30:] if trade.time > sim.time.now() - 20 * DAY]
    return bool(recent and sim.exchange.reverse(sim.random.choice(recent).trade_id))


@between_ticks
def order_cancelled_by_exchange(sim):
    orders = sim.referee.record.live()
    for order in orders:
        sim.exchange.cancel_by_exchange(order.order_id)
    return bool(orders)


@between_ticks
def fee_change(sim):
    maker = Decimal(sim.random.choice([10, 20, 40, 60])) / 10_000
    sim.exchange.fees = FeeRates(maker, 2 * maker)
    sim.referee.record.fee_history.append((sim.time.now(), maker))


@between_ticks
def step_change(sim):
    market = sim.market.listings[sim.random.choice(sim.owner.symbols)]
    price, quantity = sim.random.choice([(10, 1), (1, 10), (5, 10), (1, 1)])
    coarser = replace(
        market, price_step=market.price_step * price, quantity_step=market.quantity_step * quantity
    )
    sim.exchange.set_market(coarser)


@between_ticks
def market_closed(sim):
    market = sim.market.listings[sim.random.choice(sim.owner.symbols)]
    if sim.random.random() < 0.3:
        sim.exchange.remove_market(market.symbol)
    else:
        sim.exchange.set_market(replace(market, status=sim.random.choice(["closed", "cancel_only"])))
    lasts = sim.random.choice([600, 8 * HOUR, DAY, 5 * DAY])
    sim.referee.causes.witness("closed", market.symbol, lasts)
    sim.later(lasts, lambda: sim.exchange.set_market(market))


@between_ticks
def dead_quote(sim):
    zero, one = Decimal(0), Decimal(1)
    quote = sim.random.choice([Quote(None, None, one), Quote(zero, zero, zero), Quote(one + one, one, one)])
    sim.market.show(sim.random.choice(sim.owner.symbols), quote)


@between_ticks
def withdrawal_then_deposit(sim):
    currency = sim.random.choice(["USD", "USD", "ETH", "BTC"])
    left = Decimal(
        sim.random.choice({"USD": ["0", "20", "90"], "ETH": ["0", "1.03"], "BTC": ["0.0002"]}[currency])
    )
    taken = sim.exchange.balances()[currency] - left
    if taken <= 0:
        return False
    sim.exchange.deposit(currency, -taken)
    lasts = sim.random.choice([HOUR, 2 * DAY, 6 * DAY])
    sim.referee.causes.witness("funds", currency, lasts)
    sim.later(lasts, lambda: sim.exchange.deposit(currency, taken))
    return True


@between_ticks
def owner_order(sim):
    symbol, side = sim.random.choice(sim.owner.symbols), sim.random.choice(list(Side))
    market = sim.market.listings[symbol]
    client_id = sim.random.choice([None, None, "manual-1", "pyca-not-ours"])
    price = Decimal(f"{sim.market.prices[symbol] * (1 - 0.5 * side.sign):.3g}")
    try:
        order = sim.exchange.submit(symbol, side, price, market.quantity_min * 10, client_id)
    except Refused:
        return False
    if order.is_live and sim.random.random() < 0.7:
        sim.exchange.fill(order.order_id)
    return True


@between_ticks
def analytics_die(sim):
    sim.during(DAY, "frozen_signals", Signals(problem="the plugin crashed"), of=sim.market)


@between_ticks
def analytics_hang(sim):
    sim.during(DAY, "frozen_signals", sim.signals, of=sim.market)


@between_ticks
def analytics_return_nan(sim):
    values = {"stats.zscore": math.nan, "levels.below": sim.random.choice([math.nan, math.inf, -1.0, 1e300])}
    sim.during(5 * HOUR, "frozen_signals", Signals(values, sim.time.now()), of=sim.market)
