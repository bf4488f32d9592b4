"""SIGKILLs of a real `pyca withdraw`, against a real `pyca practice`. `make soak-withdrawals` makes 100.

A coin can go only once a day, so each takes four kills and the next takes over. `keep` falls after every kill,
so there is always more to send.
"""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import closing
from random import Random
from urllib.parse import urlsplit

import tomlkit

from pyca.clock import SystemClock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange.gemini.practice.api import KEY, SECRET, WITHDRAW_KEY
from pyca.exchange.gemini.transfers import GeminiTransfers
from pyca.exchange.http import TransportError
from pyca.exchange.http.transport import RequestsTransport
from pyca.exchange.paper.server import serve
from pyca.withdrawals.files import read_journal
from tests.processes.rig import PYCA, Rig, wait_until
from tests.withdrawals.world import eth_table

KILLS = int(os.environ.get("PYCA_KILLS", "4"))
KILLS_PER_COIN = 4
# A coin's first kill is near its request. The rest fall in the passes that have to make sense of that.
AROUND_THE_REQUEST = ("paid, before the reply", "after the reply", "after the estimate", "request on its way")
AFTERWARDS = ("after the list", "after the balance")
CUES = {
    "after the list": "/v2/transfers",
    "after the balance": "/v1/balances",
    "after the estimate": "feeEstimate",
}


class Ambush:
    """It relays to the exchange, and says when the chosen moment has come."""

    def __init__(self, url, transport):
        self.url, self.transport = url, transport
        self.moment = self.process = None
        self.is_due = False
        self.paid = Counter()

    def __call__(self, method, url, headers, timeout):
        path = urlsplit(url).path
        is_send = path.startswith("/v2/withdraw/") and not path.endswith("feeEstimate")
        if is_send and self.moment == "request on its way":
            self.kill_now()
        signed = {name: value for name, value in headers.items() if name.upper().startswith("X-GEMINI")}
        reply = self.transport(method, self.url + path, signed, 60)
        if is_send and reply.status == 200:
            self.paid[path.rpartition("/")[2].upper()] += 1
        if is_send and self.moment == "paid, before the reply":
            self.kill_now()
        self.is_due |= is_send or path.endswith(CUES.get(self.moment, "?"))
        return reply._replace(headers={"Date": reply.headers["Date"]})

    def kill_now(self):
        self.process.kill()
        self.is_due = True
        raise TransportError("the caller is dead")


def test_no_kill_brings_a_second_withdrawal_in_a_day(tmp_path, user_env):
    draw, coins = Random(0), [f"COIN{chr(65 + number)}" for number in range(KILLS // KILLS_PER_COIN)]
    environment = user_env | {"PYCA_WITHDRAW_KEY": WITHDRAW_KEY, "PYCA_WITHDRAW_SECRET": SECRET}

    def configure(coins, keep, **document):
        tables = [eth_table(coin=coin, above=f"5 {coin}", keep=keep) for coin in coins]
        (tmp_path / "pyca.toml").write_text(tomlkit.dumps({"state_dir": ".", "withdraw": tables} | document))

    with Rig(tmp_path, environment) as rig:
        configure(coins, 0, paper={"balances": dict.fromkeys(coins, 100)})
        rig.start_practice("--config", "pyca.toml")
        ambush = Ambush(rig.url, rig.enter_context(closing(RequestsTransport())))
        gemini = {"environment": "sandbox", "base_url": rig.enter_context(serve(ambush)), "timeout": "2m"}
        found = Counter()
        for number, coin in enumerate(coins):
            moments = [AROUND_THE_REQUEST[number % 4], *draw.choices(AFTERWARDS, k=KILLS_PER_COIN - 1)]
            for turn, moment in enumerate(moments):
                configure([coin], 90 - 10 * turn, gemini=gemini)
                ambush.moment, ambush.is_due = moment, False
                ambush.process = process = rig.start_daemon("withdraw", "--every", "1h")
                wait_until(lambda: ambush.is_due, 120, pause=0.002)
                time.sleep(draw.uniform(0, 0.01))
                process.kill()
                assert process.wait() == -9, rig.log
            ambush.moment = None
            configure([coin], 0, gemini=gemini)
            last = subprocess.run(
                [*PYCA, "withdraw", "--json"], cwd=tmp_path, env=environment, capture_output=True
            )
            (outcome,) = json.loads(last.stdout)["withdrawals"]
            assert outcome["state"] != "blocked", outcome
            found[moments[0], outcome["state"], ambush.paid[coin]] += 1
        assert max(ambush.paid.values()) == 1

        if len(coins) > 1:  # the exchange lists a withdrawal after 30 seconds
            client = GeminiTransfers(Gemini(base_url=rig.url), SystemClock(), Credentials(KEY, SECRET))
            time.sleep(31)
            assert Counter(row.coin for row in client.withdrawals(0).withdrawals) == ambush.paid
            subprocess.run([*PYCA, "withdraw"], cwd=tmp_path, env=environment, capture_output=True)
            with read_journal(tmp_path / "sandbox-withdrawals.db") as journal:
                assert Counter(each.coin for each in journal.sent()) == ambush.paid
    print(f"{KILLS} kills, {ambush.paid.total()} withdrawals of {len(coins)} coins, and no second one")
    for (moment, state, paid), count in sorted(found.items()):
        print(f"{count:3} first killed {moment}: paid {paid}, and then {state}")
