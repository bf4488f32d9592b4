"""Ways in which the practice exchange can be made to answer."""

import json

from tests.world import answer

PLACE, STATUS, CANCEL = "/v1/order/new", "/v1/order/status", "/v1/order/cancel"
TRADES, OPEN, TICKER = "/v1/mytrades", "/v1/orders", "/v1/pubticker/btcusd"
EMPTY = answer(200, b"[]")


def refusal(reason, status=400):
    return answer(status, json.dumps({"result": "error", "reason": reason, "message": "No"}).encode())


def rows_with(**fields):
    """The true answer, with these fields changed in each row."""

    def fault(send):
        reply = send()
        document = json.loads(reply.body)
        rows = [row | fields for row in document] if isinstance(document, list) else document | fields
        return reply._replace(body=json.dumps(rows).encode())

    return fault


def crossed(world):
    """The price falls through each order as it arrives, and comes back."""

    def fault(send):
        world.set_price("btcusd", 70_000)
        reply = send()
        world.set_price("btcusd", 80_000)
        return reply

    return fault
