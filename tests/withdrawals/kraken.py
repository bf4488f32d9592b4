"""All that the world, the simulator and the referee know of Kraken."""

import json
from decimal import Decimal
from urllib.parse import parse_qsl

from pyca.config.credentials import Credentials
from pyca.exchange.http import Reply
from pyca.exchange.kraken.practice.api import SECRET, WITHDRAW_KEY, PracticeApi
from tests.withdrawals.gemini import Asked

KRAKEN = {"environment": "live", "base_url": "http://127.0.0.1:1"}
SEND = "/0/private/Withdraw"
_COINS = {"XXBT": "BTC", "XETH": "ETH"}


def _payload(call):
    return dict(parse_qsl(call[4].decode()))


class KrakenWire:
    new_refusal = Reply(200, {}, b'{"error": ["EFunding:Something new"]}')
    can_relearn = True
    keeps_held_coins = True  # its balance does not tell them apart, so they count towards `keep`

    def __init__(self, exchange, time, api=None):
        self.api = api or PracticeApi(exchange, time)
        self.transfers = self.api.transfers.account
        self.credentials = Credentials(WITHDRAW_KEY, SECRET)
        self.settings = {"kraken": KRAKEN}

    def vary(self, draw):
        self.api.tier = draw.choice(("starter", "pro"))
        self.settings = {"kraken": KRAKEN | {"tier": self.api.tier}}

    def asked(self, call):
        if not call[1].endswith(SEND):
            return None
        payload = _payload(call)
        to = (_COINS[payload["asset"]], payload["key"].split()[0], payload["address"])
        return Asked(*to, Decimal(payload["amount"]) - Decimal(payload["max_fee"]), None, payload)

    def lists_the_newest(self, call):
        return call[1].endswith("WithdrawStatus") and "asset" not in _payload(call)

    def estimate(self, call, reply):
        if call[1].endswith("WithdrawInfo"):
            return _COINS[_payload(call)["asset"]], Decimal(json.loads(reply.body)["result"]["fee"])
        return None

    def is_answered(self, reply):
        return reply.status == 200 and b'"result"' in reply.body

    def is_refusal(self, reply):
        return reply.status == 200 and not self.is_answered(reply)

    def is_clear(self, reply):
        return reply.status == 200 and reply != self.new_refusal and b"Invalid nonce" not in reply.body
