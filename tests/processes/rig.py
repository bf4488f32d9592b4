"""Real `pyca practice` and `pyca run` processes, on loopback."""

import csv
import io
import json
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack
from decimal import Decimal

import tomlkit

from pyca.clock import SystemClock
from pyca.config.credentials import Credentials
from pyca.config.loading import parse_config
from pyca.config.settings import Gemini, Kraken
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.kraken.client import KrakenClient
from pyca.exchange.kraken.practice.api import KEY, SECRET
from pyca.ledger.files import read_ledger
from pyca.model import Side

PYCA = [sys.executable, "-m", "pyca"]


def wait_until(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return result


def quick_rule(name, symbol="btcusd", **keys):
    return {
        "name": name,
        "symbol": symbol,
        "amount": 10,
        "every": "1s",
        "jitter": "0s",
        "reprice_after": "1s",
    } | keys


class Rig(ExitStack):
    def __init__(self, folder, environment):
        super().__init__()
        self.folder = folder
        self.state = folder / "ledgers"
        self.environment = environment | {"PYCA_API_KEY": "account-practice", "PYCA_API_SECRET": "practice"}
        self.url = None
        self.mode = "sandbox"
        self._runs = 0

    def _spawn(self, *arguments, **streams):
        process = subprocess.Popen(
            [*PYCA, *arguments], cwd=self.folder, env=self.environment, text=True, **streams
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start_practice(self, *options):
        """Returns the config that it printed."""
        printed = self.folder / "printed.toml"
        with printed.open("w") as stdout:
            self._spawn("practice", "--port", "0", *options, stdout=stdout, stderr=subprocess.DEVNULL)
        config = wait_until(printed.read_text)
        self.url = parse_config(tomllib.loads(config)).exchange.url
        return config

    def configure(self, buy=(), sell=(), gemini=None, **settings):
        document = {
            "seconds_per_tick": 0.1,
            "state_dir": str(self.state),
            **self._exchange_table(gemini or {}),
            "limits": {"USD": {"per_day": 10**7}},
            "alerts": {"low_funds": "0s"},
            "buy": list(buy),
            "sell": list(sell),
        }
        (self.folder / "pyca.toml").write_text(tomlkit.dumps(document | settings))

    def _exchange_table(self, keys):
        return {"gemini": {"environment": "sandbox", "base_url": self.url, "settle_time": "1s"} | keys}

    def start_daemon(self, *arguments):
        self._runs += 1
        self._log = self.folder / f"run-{self._runs}.log"
        with self._log.open("w") as log:
            return self._spawn(*(arguments or ["run"]), stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, words, times=1):
        wait_until(lambda: self.log.count(words) >= times)

    def stop(self, daemon):
        daemon.terminate()
        assert daemon.wait(30) == 0, self.log
        assert "Traceback" not in self.log

    def command(self, *arguments):
        done = subprocess.run(
            [*PYCA, *arguments], cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self, *options):
        return {
            rule["name"]: rule for rule in json.loads(self.command("status", "--json", *options))["rules"]
        }

    def first_slot(self, name):
        with read_ledger(self.state / f"{self.mode}.db") as ledger:
            return ledger.read_books_by_name()[name].calendar.begins_at

    def record(self, nonce="increasing"):
        """The exchange's own record, read with whichever key the daemon does not use."""
        is_master = self.environment["PYCA_API_KEY"].startswith("account-")
        settings = Gemini(base_url=self.url, nonce=nonce, account="primary" if is_master else None)
        return GeminiClient(
            settings,
            SystemClock(),
            Credentials(f"{'master' if is_master else 'account'}-practice", "practice"),
        )

    def wind_down(self, daemon, nonce="increasing"):
        """Pause, so that no order can fill after the ledger's last look, and stop."""
        self.command("pause")
        self.wait_for("paused; slots are forgone", times=len(self.status()))
        self.stop(daemon)
        assert not self.record(nonce).open_orders()

    def assert_ledger_equals_record(self, nonce="increasing"):
        trades = list(self.record(nonce).trades(0))
        rows = list(csv.DictReader(io.StringIO(self.command("export", "--format", "fills"))))
        ours = {(row["trade_id"], *(Decimal(row[key]) for key in ("price", "amount", "fee"))) for row in rows}
        assert len(rows) == len(trades) > 0
        assert ours == {(trade.trade_id, trade.price, trade.quantity, trade.fee) for trade in trades}
        owner = {row["trade_id"]: row["rule"] for row in rows}
        for name, rule in self.status().items():
            mine = [trade for trade in trades if owner[trade.trade_id] == name]
            money = {
                key: Decimal(rule[key])
                for key in ("granted", "spent", "budget", "reserve", "forgone", "filled", "fees")
            }
            assert money["filled"] == sum(trade.quantity for trade in mine)
            assert money["fees"] == sum(trade.fee for trade in mine)
            assert money["spent"] == sum(map(cost_of, mine))
            assert money["granted"] == money["spent"] + money["budget"] + money["reserve"] + money["forgone"]
        return trades


class KrakenRig(Rig):
    """On the quickest tier, since its counters drain in real time."""

    def __init__(self, folder, environment):
        super().__init__(folder, environment)
        self.environment["PYCA_API_SECRET"] = SECRET
        self.mode = "live"

    def start_practice(self, *options):
        self.url = "http://127.0.0.1:1"
        self.configure([quick_rule("any")])
        return super().start_practice("--config", "pyca.toml", *options)

    def _exchange_table(self, keys):
        return {"kraken": {"environment": "live", "base_url": self.url, "settle_time": "1s", "tier": "pro"}}

    def record(self, nonce=None):
        return KrakenClient(Kraken(base_url=self.url, tier="pro"), SystemClock(), Credentials(KEY, SECRET))


def cost_of(trade):
    return trade.price * trade.quantity + (trade.fee if trade.side is Side.BUY else 0)
