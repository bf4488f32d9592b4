"""Passes under faults, drawn from a seed. `python -m tests.withdrawals.simulation` runs the soak."""

import argparse
import logging
import sqlite3
import tempfile
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from random import Random

from pyca.config.state import StatePaths
from pyca.exchange import Refused
from pyca.exchange.http import Reply, TransportError
from pyca.model import DAY, HOUR, MINUTE, OrderRequest, Side
from tests.withdrawals.gemini import GeminiWire
from tests.withdrawals.kraken import KrakenWire
from tests.withdrawals.referee import Broken, Referee, require
from tests.withdrawals.world import ELSEWHERE, PRICES, Wallets, eth_table, table

WIRES = {"gemini": GeminiWire, "kraken": KrakenWire}
PASSES = 24
GAPS = (1, 20, 10 * MINUTE, 59 * MINUTE, HOUR + 30, HOUR + 30, 5 * HOUR, DAY - 5, DAY + MINUTE, DAY + MINUTE)
ANY_REQUEST = (
    *("request lost", "reply lost", "HTTP 5xx", "HTTP 429", "cut off body", "no connection"),
    *(
        "crash before request",
        "crash after request",
        "second pass",
        "clock jumps in a pass",
        "fee changes in a pass",
    ),
)
SENDS_ONLY = ("request lands late", "crash with request in flight", "unknown refusal", "refusal that pays")
COMMITS = (
    "crash before commit",
    "crash after commit",
    "commit fails",
    "commit fails but lasts",
    "machine sleeps",
)
EVENTS = (
    *("journal lost", "owner withdraws", "fee changes", "clock jumps", "late listing", "sell order", "sale"),
    *("uncleared deposit", "many deposits", "address changes", "address removed", "alerts fail"),
)
RAM = Path("/dev/shm")


class Crash(BaseException):
    """The process dies here."""


class WithoutNonceFile(StatePaths):
    withdraw_nonces = None  # locking it is a third of a seed's time, so only one seed in ten has it


class Simulation(Wallets):
    def __init__(self, seed, folder, wire):
        self.draw = draw = Random(seed)
        tables = [self._terms(table(), "BTC"), self._terms(eth_table(), "ETH")][: draw.choice((1, 1, 2))]
        super().__init__(folder, *tables, balances={"BTC": "0.2", "ETH": 5}, wire=wire, draw=draw)
        self.random = Random(seed)
        if seed % 10:
            self.paths = WithoutNonceFile(folder, self.paths.mode)
        self.transfers.approve("bitcoin", "the owner's other wallet")
        self.transfers.approve("ethereum", "the owner's other wallet")
        self.transfers.confirmation_time = draw.choice((MINUTE, 10 * MINUTE, 3 * HOUR, 30 * HOUR))
        self.transfers.listing_delay = draw.choice((30, 30, 3 * HOUR, 20 * HOUR))
        self.kinds = {kind for kind in (*ANY_REQUEST, *SENDS_ONLY, *COMMITS, *EVENTS) if draw.random() < 0.6}
        self.referee = Referee(self)
        self.in_flight = []
        self.counts = Counter()
        self.story = []
        self.last_request = None

    def _terms(self, usual, coin):
        def coins(dollars):
            return str(round(Decimal(dollars) / PRICES[coin], 4))

        above = self.draw.choice(("2000 USD", "500 USD", f"{coins(3000)} {coin}"))
        keep = coins(self.draw.choice((0, 1000, 30_000)))
        return usual | {"above": above, "keep": keep, "max_fee": self.draw.choice(("0.5%", "0.1%", "5%"))}

    def note(self, what):
        self.story.append(f"{self.time.now() % 10**7:9.0f} {what}")

    def pick(self, kinds, odds):
        if self.draw.random() < odds and (kind := self.draw.choice(kinds)) in self.kinds:
            self.counts[kind] += 1
            self.note(kind)
            return kind
        return None

    def play(self):
        for _ in range(PASSES):
            self.wait(self.draw.choice(GAPS))
            for each in self.document["withdraw"]:
                if self.draw.random() < 0.6:
                    self.buy_worth(self.draw.choice((300, 3000, 3000, 20_000)), each["coin"])
            self.happen(self.pick(EVENTS, 0.6))
            self.one_pass()
        self.calm_down()
        return self

    def buy_worth(self, dollars, coin):
        self.buy(round(Decimal(dollars * self.draw.uniform(0.5, 1.5) / PRICES[coin]), 8), coin)

    def wait(self, seconds):
        until = self.time.now() + seconds
        self.in_flight.sort(key=lambda each: each[0])
        while self.in_flight and self.in_flight[0][0] <= until:
            lands, send = self.in_flight.pop(0)
            self.time.advance_to(lands)
            send()
        self.time.advance_to(until)

    def one_pass(self, **options):
        self.last_request, outcomes = None, []
        with suppress(Crash):
            outcomes = self.withdrawer().run(**options)
        self.note("; ".join(f"{each.coin} {each.why}" for each in outcomes) or "the pass died")
        self.counts["passes"] += 1
        if self.draw.random() < 0.5:
            self.clock.error, self.alerts_fail = 0, False
        return outcomes

    def happen(self, event):
        draw, transfers = self.draw, self.transfers
        plan = draw.choice(self.document["withdraw"])
        coin, market = plan["coin"], f"{plan['coin'].lower()}usd"
        part = round(self.exchange.balances()[coin] * Decimal(draw.choice(("0.01", "0.5"))), 6)
        with suppress(Refused):
            match event:
                case "journal lost":
                    self.lose_journal()
                    self.referee.journal += 1
                case "owner withdraws":
                    transfers.withdraw(coin, part, plan["network"], "the owner's other wallet")
                case "fee changes" | "fee changes in a pass":
                    transfers.fees[coin] = round(Decimal(draw.choice((0, 1, 4, 40))) / PRICES[coin], 6)
                case "clock jumps" | "clock jumps in a pass":
                    self.clock.error = draw.choice((-1, 1)) * draw.choice((20, 2 * HOUR, 2 * DAY, 400 * DAY))
                case "late listing":
                    transfers.listing_delay = draw.choice((0, 5 * MINUTE, 55 * MINUTE, 3 * HOUR, 20 * HOUR))
                case "sell order":
                    for order in self.exchange.open_orders():
                        self.exchange.cancel(order.order_id)
                    self.exchange.place(OrderRequest("sell", market, Side.SELL, Decimal(10**6), part))
                case "sale":
                    self.exchange.deposit(coin, -part)
                case "uncleared deposit":
                    transfers.uncleared[coin] = draw.choice((0, 1)) * part
                case "many deposits":
                    for _ in range(draw.choice((20, 60))):
                        self.wait(0.01)
                        transfers.deposit("USD", Decimal(1))
                case "address changes" if coin == "BTC" and plan["address"] != ELSEWHERE:
                    transfers.approve("bitcoin", ELSEWHERE, after=2 * DAY)
                    self.plan(plan | {"address": ELSEWHERE}, *self.document["withdraw"][1:])
                case "address removed":
                    transfers.remove(plan["network"], plan["address"])
                    if draw.random() < 0.8:
                        transfers.approve(plan["network"], plan["address"], after=DAY)
                case "alerts fail":
                    self.alerts_fail = True

    def transport(self, *call):
        wire, asked = self.wire, self.wire.asked(call)
        fault = self.pick((*ANY_REQUEST, *SENDS_ONLY), 0.8) if asked else self.pick(ANY_REQUEST, 0.04)
        if fault == "crash before request":
            raise Crash
        if fault == "no connection":
            raise TransportError("connection refused", sent=False)
        self.wait(0.2)
        request = self.referee.on_request(asked) if asked else None

        def send():
            before = len(self.transfers.history)
            reply = self.api(*call)
            if request and len(self.transfers.history) > before:
                self.note(
                    f"PAID {request.coin} {self.transfers.history[-1].amount} {request.transfer_id[:8]}"
                )
                self.referee.on_payment(request, self.transfers.history[-1])
            return reply

        reply = self.mishandled(fault, send)
        is_whole = fault != "cut off body"
        if is_whole and wire.is_answered(reply):
            self.observe(call, reply)
        if request:
            request.is_refused = wire.is_refusal(reply) or (wire.is_answered(reply) and not request.payment)
            self.last_request = request if is_whole and wire.is_clear(reply) else None
        return reply

    def observe(self, call, reply):
        if self.wire.lists_the_newest(call):
            self.referee.list_read_at = self.time.now()
        elif estimate := self.wire.estimate(call, reply):
            self.referee.estimates.update([estimate])

    def mishandled(self, fault, send):
        if fault in ("request lands late", "crash with request in flight"):
            self.in_flight.append(
                (self.time.now() + self.draw.choice((1, 25, 10 * MINUTE, 50 * MINUTE)), send)
            )
        if fault in ("reply lost", "crash after request", "refusal that pays") or (
            fault in ("HTTP 5xx", "HTTP 429") and self.draw.random() < 0.5
        ):
            send()
        match fault:
            case "request lost" | "reply lost" | "request lands late":
                raise TransportError("timed out")
            case "crash after request" | "crash with request in flight":
                raise Crash
            case "HTTP 5xx" | "HTTP 429":
                return Reply(429 if fault == "HTTP 429" else 502, {}, b"<html>down</html>")
            case "unknown refusal" | "refusal that pays":
                return self.wire.new_refusal
            case "cut off body":
                return (reply := send())._replace(body=reply.body[: len(reply.body) // 2])
            case "second pass":
                states = {each.why for each in self.withdrawer().run()}
                require(states == {"another_pass"}, "two passes worked at once")
            case "clock jumps in a pass" | "fee changes in a pass":
                self.happen(fault)
        return send()

    def around_commit(self, commit):
        answered, self.last_request = self.last_request, None
        fault = self.pick(COMMITS, 0.25 if answered else 0.05)
        if fault not in ("crash before commit", "commit fails"):
            commit()
            if answered:
                answered.is_unanswered = False
        if fault == "machine sleeps":
            self.wait(self.draw.choice((20 * MINUTE, 30 * HOUR)))
        elif fault in ("commit fails", "commit fails but lasts"):
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        elif fault:
            raise Crash

    def calm_down(self):
        """With no more faults, and an owner who does as the alerts say, what is due is sent."""
        self.kinds, self.clock.error, self.alerts_fail = set(), 0, False
        self.transfers.listing_delay = 30
        self.transfers.uncleared.clear()
        for plan in self.config.withdraw:
            self.transfers.approve(plan.network, plan.address)
            self.transfers.fees[plan.coin] = round(Decimal(1) / PRICES[plan.coin], 6)
        self.wait(DAY)
        self.one_pass()
        self.wait(2 * HOUR)
        for outcome in self.one_pass():
            if outcome.state == "unknown":
                require(f"--never-left {outcome.coin}" in "".join(self.alerts), "a doubt with no way out")
                self.counts["doubts settled by the owner"] += 1
                self.one_pass(never_left=outcome.coin)
        for plan in self.config.withdraw:
            self.buy_worth(80_000, plan.coin)
        for _ in range(4):
            self.wait(DAY + 2 * HOUR)
            outcomes = self.one_pass()
            if all(each.why == "threshold" for each in outcomes):
                break
        for plan, outcome in zip(self.config.withdraw, outcomes, strict=True):
            left = (self.exchange.balances()[plan.coin] - plan.keep) * PRICES[plan.coin]
            require(outcome.state in ("waiting", "sent") and left < 3010, "what was due was not sent")
        self.wait(HOUR)
        self.one_pass()
        self.referee.check_books()


def simulate(seed, exchange="gemini"):
    """In memory where the system has such a folder, since every commit is synced."""
    with tempfile.TemporaryDirectory(dir=RAM if RAM.is_dir() else None) as folder:
        simulation = Simulation(seed, Path(folder), WIRES[exchange])
        try:
            return simulation.play()
        except Broken as broken:
            replay = f"python -m tests.withdrawals.simulation --exchange {exchange} --first {seed} --seeds 1"
            raise Broken(
                "\n".join([f"{broken}, in seed {seed}: {replay}", *simulation.story[-30:]])
            ) from None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--exchange", choices=WIRES, default="gemini")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    counts, excused, broken = Counter(), Counter(), 0
    for seed in range(options.first, options.first + options.seeds):
        try:
            simulation = simulate(seed, options.exchange)
        except Broken as complaint:
            print(complaint, flush=True)
            broken += 1
            continue
        counts += simulation.counts
        counts["withdrawals"] += sum(each.payment is not None for each in simulation.referee.requests)
        excused += simulation.referee.excused
    print(f"{options.seeds:,} seeds, of which {broken} broke a promise")
    print(f"{sum(counts[kind] for kind in (*ANY_REQUEST, *SENDS_ONLY, *COMMITS, *EVENTS)):9,} faults")
    for name, count in counts.most_common():
        print(f"{count:9,} {name}")
    print("Second withdrawals within a day, in the cases that are not promised:")
    for name, count in excused.most_common():
        print(f"{count:9,} {name}")
    return 1 if broken else 0


if __name__ == "__main__":
    raise SystemExit(main())
