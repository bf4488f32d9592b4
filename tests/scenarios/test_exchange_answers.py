"""The exchange answers in a way that its documentation does not, and the rule trades all the same."""

import base64
import json

import pytest

from pyca.exchange.http import Reply
from tests.world import World, about, answer, lose_request, rule

NEW, STATUS, TRADES = "/v1/order/new", "/v1/order/status", "/v1/mytrades"
DAY = 86_400


def refusal(reason):
    return json.dumps({"result": "error", "reason": reason, "message": "No."}).encode()


def bare_refusal(reason):
    return json.dumps({"error": reason}).encode()


def refuse_trades_without_a_symbol(world, status, body):
    """Returns the requests that were refused, as they come."""
    api, refused = world.api, []

    def strict(method, url, headers, timeout):
        if url.endswith(TRADES) and b'"symbol"' not in base64.b64decode(headers["X-GEMINI-PAYLOAD"]):
            refused.append(headers)
            return Reply(status, {}, body)
        return api(method, url, headers, timeout)

    world.api = strict
    return refused


@pytest.mark.parametrize(
    "body", [refusal("NoSuchOrder"), bare_refusal("OrderNotFound")], ids=["word", "bare"]
)
def test_another_wording_of_no_such_order_settles_a_lost_request(body):
    world = World(rule())
    world.faults = {NEW: lose_request, STATUS: answer(404, body)}
    world.settle()
    assert (world.calls[NEW], world.orders) == (1, [])
    del world.faults[NEW]
    world.run(600, fill=True)
    assert (world.debited(), len(world.orders), world.alerts()) == (about(50), 1, [])


def test_a_missing_role_in_the_other_envelope_is_a_key_alert():
    world = World(rule())
    world.faults[NEW] = answer(403, bare_refusal("MissingRole"))
    world.settle().run(1800, step=30)
    assert world.alerts() == ["key"]
    assert "Trader role" in world.said("key")[0]
    world.faults = {}
    world.run(1200, step=30, fill=True)
    assert (world.debited(), len(world.orders)) == (about(50), 1)


@pytest.mark.parametrize(
    ("status", "body"),
    [(400, refusal("MissingPayloadKey")), (400, refusal("SymbolRequired")), (422, b"symbol is required")],
    ids=["known", "unknown", "text"],
)
def test_once_trades_are_refused_without_a_symbol_they_are_read_by_symbol(status, body):
    world = World(rule(), rule("eth", symbol="ethusd", amount=30))
    refused = refuse_trades_without_a_symbol(world, status, body)
    world.settle().run(900, step=30, fill=True)
    assert (world.debited(), world.alerts(), len(refused)) == (about(80, "0.02"), [], 1)


def test_trades_that_are_read_by_symbol_still_keep_a_lost_ledger_from_buying_twice():
    world = World(rule(), rule("eth", symbol="ethusd", amount=30))
    empty = world.backup()
    world.settle().run(60, fill=True)
    refuse_trades_without_a_symbol(world, 400, refusal("MissingPayloadKey"))
    world.restore(empty)
    world.settle().run(900, step=30, fill=True)
    assert world.debited() == about(80, "0.02")
    world.time.sleep(DAY)
    world.run(900, step=30, fill=True)
    assert world.debited() == about(160, "0.04")
