"""A plan for the practice exchange, and the check of a ledger against that exchange's own record."""

import csv
import io
from decimal import Decimal

KEY = {"api_key": "account-practice", "api_secret": "practice"}
RULES = """
[limits.USD]
per_day = 1000000

[[buy]]
name = "plain"
symbol = "btcusd"
amount = 25
every = "20s"
jitter = "0s"
reprice_after = "5s"

[[buy]]
name = "tilted"
symbol = "ethusd"
amount = 25
every = "1m"
reserve = 100
jitter = "0s"
reprice_after = "5s"

[[buy.when]]
signal = "regimes.trend"
is = "falling"
pace = 1.5
"""
# For `python -c`, wherever pyca is installed. It uses the key that the daemon does not.
PRINT_RECORD = """
import sys
from pyca.clock import SystemClock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange.gemini.client import GeminiClient
settings = Gemini(base_url=sys.argv[1], account="primary")
client = GeminiClient(settings, SystemClock(), Credentials("master-practice", "practice"))
assert not client.open_orders()
for trade in client.trades(0):
    print(trade.trade_id, trade.price, trade.quantity, trade.fee)
"""


def assert_same_trades(export, record):
    rows = csv.DictReader(io.StringIO(export))
    ours = [(row["trade_id"], *(Decimal(row[key]) for key in ("price", "amount", "fee"))) for row in rows]
    theirs = [(trade_id, *map(Decimal, sums)) for trade_id, *sums in map(str.split, record.splitlines())]
    assert ours and sorted(ours) == sorted(theirs)
    print(f"the ledger and the exchange agree on {len(ours)} trades")
