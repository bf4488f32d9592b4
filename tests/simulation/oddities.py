"""An odd Gemini: it answers, but not as its documentation says."""

import json
from dataclasses import replace

from pyca.exchange.http import Reply
from pyca.model import DAY, HOUR

SPELLS = []  # each takes the simulation; one that returns False found nothing to act on
_SPANS = [600, 3 * HOUR, DAY, 3 * DAY]
# Gemini leaves these out of some replies, or pyca can do without them.
_EXTRAS = ("reason", "aggressor", "message", "last", "remaining_amount", "timestamp")
_ESSENTIALS = ("price", "executed_amount", "is_live", "original_amount", "side", "fee_amount", "bid", "ask")


def spell(function):
    SPELLS.append(function)
    return function


def cast(sim, spans=_SPANS, **switches):
    def switch(**values):
        sim.api.oddities = replace(sim.api.oddities, **values)

    usual = type(sim.api.oddities)()
    switch(**switches)
    sim.later(sim.random.choice(spans), lambda: switch(**{name: getattr(usual, name) for name in switches}))


def meddle(sim, path, meddler, spans=_SPANS):
    """For a while, requests to this path pass through the meddler, as they would through a fault."""
    sim.network.meddlers[path] = meddler
    sim.later(sim.random.choice(spans), lambda: sim.network.meddlers.pop(path, None))


@spell
def errors_reworded(sim):
    reasons = {
        "OrderNotFound": sim.random.choice(["NoSuchOrder", "order_not_found", "UnknownIdentifier"]),
        "InsufficientFunds": sim.random.choice(["insufficient funds", "NotEnoughMoney"]),
        "MarketNotOpen": "MarketClosed",
        "InvalidPrice": "PriceOffTick",
    }
    cast(sim, reasons=reasons, bare_errors=sim.random.random() < 0.5)


@spell
def orders_refused_in_new_words(sim):
    meddle(sim, "/v1/order/new", lambda sim, send: sim.dialect.error(400, "TradingSuspended", "Not now"))


@spell
def trades_omitted(sim):
    # Recovery from an exchange that lists no trades is not promised (docs/reference/guarantees.md).
    return not sim.is_rebuilding and cast(sim, hides_trades=True)


@spell
def closed_orders_untraceable(sim):
    """Neither a status nor a trade tells what became of an order, so it can only be written off."""
    if sim.is_rebuilding:
        return False
    spans = [sim.random.choice([DAY, 3 * DAY])]
    cast(sim, spans, hides_trades=True)
    for path in ("/v1/order/status", "/v1/order/cancel"):
        meddle(sim, path, _refuse_unless_open, spans)
    return True


def _refuse_unless_open(sim, send):
    was_open = {order.order_id for order in sim.exchange.truly_open()}
    reply = send()
    is_about_one = any(order_id.encode() in reply.body for order_id in was_open)
    return reply if is_about_one else sim.dialect.error(400, "ArchiveUnavailable", "Not now")


@spell
def trades_only_by_symbol(sim):
    cast(sim, needs_symbol=True)


@spell
def trades_under_the_twin_symbol(sim):
    return "btcgusd" in sim.owner.symbols and cast(sim, [3 * DAY, 20 * DAY], names_twin=True)


@spell
def balance_nulled(sim):
    cast(sim, null_balances={sim.random.choice(["USD", "USD", "BTC", "ETH"])})


@spell
def trades_garbled(sim):
    for order in sim.referee.record.live():
        sim.market.fill_some(order)
    newest = {trade.trade_id for trade in sim.referee.record.trades()[-2:]}
    return bool(newest) and cast(sim, garbled_trades=newest)


@spell
def fields_dropped_or_nulled(sim):
    path = sim.random.choice(["/v1/order", "/v1/orders", "/v1/mytrades", "/v1/pubticker"])
    spoil(sim, path, [*_EXTRAS, sim.random.choice(_ESSENTIALS)])


def spoil(sim, path, fields):
    is_nulled = sim.random.random() < 0.5

    def without_fields(row):
        kept = {key: value for key, value in row.items() if key not in fields or row.get("result") == "error"}
        return dict.fromkeys(row) | kept if is_nulled else kept

    def spoiled(sim, send):
        reply = send()
        if reply.status != 200:
            return reply
        return Reply(
            200, reply.headers, json.dumps(json.loads(reply.body, object_hook=without_fields)).encode()
        )

    meddle(sim, path, spoiled, _SPANS[:-1])


@spell
def absurd_quote(sim):
    symbol = sim.random.choice(sim.owner.symbols)
    sim.market.show_price(symbol, sim.market.prices[symbol] * sim.random.choice([20, 0.05]))


@spell
def fee_taken_in_the_coin(sim):
    sim.exchange.fee_in_base = not sim.exchange.fee_in_base
