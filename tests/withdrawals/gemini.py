"""All that the world, the simulator and the referee know of Gemini. Another exchange supplies a class like this."""

import json
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import urlsplit

from pyca.config.credentials import Credentials
from pyca.exchange.gemini.practice.api import SECRET, WITHDRAW_KEY, PracticeApi
from pyca.exchange.http import Reply
from tests.exchange.world import payload_of

GEMINI = {"environment": "sandbox", "base_url": "http://127.0.0.1:1"}
SEND = "/v2/withdraw/bitcoin/btc"
LIST = "/v2/transfers"


class Asked(NamedTuple):
    """A request to withdraw, as it is on the wire."""

    coin: str
    network: str
    address: str
    amount: Decimal  # what is to arrive
    transfer_id: str | None  # None where the exchange takes none
    payload: dict


class GeminiWire:
    new_refusal = Reply(400, {}, b'{"result": "error", "reason": "SomethingNew", "message": "no"}')
    keeps_held_coins = False

    def __init__(self, exchange, time, api=None):
        self.api = api or PracticeApi(exchange, time)
        self.api.transfers.list_gap = 5
        self.transfers = self.api.transfers.account
        self.credentials = Credentials(WITHDRAW_KEY, SECRET)
        self.settings = {"gemini": GEMINI}
        self.can_relearn = True  # whether its list is enough to rebuild a lost journal

    def vary(self, draw):
        """Draw what is unknown about this exchange, or differs between accounts."""
        self.settings = {"gemini": GEMINI | {"nonce": draw.choice(("increasing", "time"))}}
        self.transfers.honours_ids = draw.random() < 0.3
        paths = self.api.transfers
        paths.shows_pending, paths.pages_forward = draw.random() < 0.5, draw.random() < 0.8
        paths.left_out = draw.choice((set(), set(), {"destination"}, {"withdrawalId"}))
        self.can_relearn = paths.pages_forward and "destination" not in paths.left_out

    # A `call` is a transport's arguments: method, url, headers, timeout and maybe a body.

    def asked(self, call):
        match urlsplit(call[1]).path.split("/"):
            case ["", "v2", "withdraw", network, ticker]:
                payload = payload_of(call[2])
                terms = (payload["address"], Decimal(payload["amount"]), payload["clientTransferId"])
                return Asked(ticker.upper(), network, *terms, payload)
        return None

    def lists_the_newest(self, call):
        return call[1].endswith(LIST) and payload_of(call[2]).keys().isdisjoint(("timestamp", "currency"))

    def estimate(self, call, reply):
        """The coin and its fee, if that is what was asked."""
        if call[1].endswith("feeEstimate"):
            estimate = json.loads(reply.body, parse_float=Decimal)
            return estimate["currency"], estimate["fee"]
        return None

    def is_answered(self, reply):
        return reply.status == 200

    def is_refusal(self, reply):
        return 400 <= reply.status < 429

    def is_clear(self, reply):
        """Whether the reply to a withdrawal settles it, one way or the other."""
        return reply.status in (200, 406) or b"InvalidNonce" in reply.body
