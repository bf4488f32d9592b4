"""P10, judged from the wire and the exchange's own record. It uses none of pyca's withdrawal code."""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

from tests.withdrawals.world import PRICES

HOUR, DAY = 3600, 86400


class Broken(AssertionError):
    pass


def require(holds, complaint):
    if not holds:
        raise Broken(complaint)


@dataclass
class Request:
    coin: str
    transfer_id: str
    time: float
    journal: int  # which one it was written in
    list_read_at: float
    balance: Decimal
    amount: Decimal  # more arrives where the fee comes out of the sum, and has just fallen
    is_unanswered: bool = True  # as far as the sender can have recorded
    is_refused: bool = False
    is_a_retry: bool = False  # by the journal, since a try can die before its request leaves
    payment: object = None


class Referee:
    def __init__(self, wallets):
        self.wallets = wallets
        self.journal = 0
        self.requests = []
        self.list_read_at = 0
        self.estimates = {}
        self.excused = Counter()

    def table_of(self, coin):
        return next(each for each in self.wallets.document["withdraw"] if each["coin"] == coin)

    def on_request(self, asked):
        """As it leaves the machine, whether or not it arrives."""
        coin, amount, wallets, now = asked.coin, asked.amount, self.wallets, self.wallets.time.now()
        table = self.table_of(coin)
        require(
            (asked.network, asked.address) == (table["network"], table["address"]),
            "an address outside the config",
        )
        approvals = [each for each in wallets.transfers.addresses if each.address == asked.address]
        require(any(each.active_from <= now for each in approvals), "an address that is not active")
        require(transfer_id := self._committed_id(asked), "a request that is not in the journal")

        balance, fee = wallets.exchange.balances()[coin], self.estimates[coin]
        held, keep = wallets.transfers.uncleared[coin], Decimal(table["keep"])
        left = max(held, keep) if wallets.wire.keeps_held_coins else held + keep
        require(amount + fee <= balance - left, "coins that were to be kept, or are held")
        least, unit = table["above"].split()
        require(amount * (1 if unit == coin else PRICES[coin]) > Decimal(least), "a sum under the threshold")
        require(fee * 100 <= amount * Decimal(table["max_fee"].rstrip("%")), "a fee over max_fee")

        request = Request(coin, transfer_id, now, self.journal, self.list_read_at, balance, amount)
        request.is_a_retry = len(self._journal_rows("transfer_id = ?", transfer_id)) > 1
        self._check_retry(request)
        self.requests.append(request)
        return request

    def _committed_id(self, asked):
        for transfer_id, amount in self._journal_rows("coin = ? AND fate = 'sending'", asked.coin):
            if Decimal(amount) == asked.amount and asked.transfer_id in (None, transfer_id):
                return transfer_id
        return None

    def _journal_rows(self, condition, value):
        with closing(sqlite3.connect(f"{self.wallets.paths.journal.as_uri()}?mode=ro", uri=True)) as disk:
            return disk.execute(
                f"SELECT transfer_id, amount FROM attempts WHERE {condition}", (value,)
            ).fetchall()

    def _check_retry(self, request):
        earlier = [
            each for each in self.requests if (each.coin, each.journal) == (request.coin, self.journal)
        ]
        tries = [each for each in earlier if each.transfer_id == earlier[-1].transfer_id]
        doubted = [each for each in tries if each.is_unanswered]
        payments = [each.payment for each in tries if each.payment]
        is_known_paid = any(each.payment and not each.is_unanswered for each in tries)
        if not doubted or is_known_paid or any(each.listed_from <= request.list_read_at for each in payments):
            return
        require(request.time >= doubted[-1].time + HOUR, "a request within an hour of an unanswered one")
        was_turned_down = (
            tries[-1].is_a_retry and tries[-1].is_refused and request.time > tries[-1].time + DAY
        )
        require(request.transfer_id == tries[-1].transfer_id or was_turned_down, "a retry under a new id")

    def on_payment(self, request, payment):
        request.payment = payment
        for other in self.wallets.paid:
            if other is not payment and other.coin == payment.coin and payment.time - other.time < DAY:
                excuse = self._excuse(request, other)
                require(excuse, "two withdrawals in a day")
                self.excused[excuse] += 1

    def _excuse(self, request, other):
        """What the manual says is not promised. Each needs the earlier withdrawal to be unlisted still."""
        if other.listed_from <= request.list_read_at:
            return None
        first = next((each for each in self.requests if each.payment is other), None)
        if first is None:
            return "the owner's own was not listed yet"
        if first.journal != request.journal:
            return "the journal was lost before the listing"
        is_refilled = request.balance >= first.balance and request.time >= first.time + HOUR
        if first.is_unanswered and first.transfer_id == request.transfer_id and is_refilled:
            return "unlisted for an hour, with the balance refilled"
        return None

    def check_books(self):
        """Once everything is listed, the journal holds what was paid, once each, and the owner has heard."""
        wallets = self.wallets
        recorded = Counter((each.coin, each.address, each.amount, each.fee) for each in wallets.recorded())

        def terms(payments):
            return Counter((each.coin, each.address, each.amount, each.fee) for each in payments)

        require(not recorded - terms(wallets.paid), "the journal holds a withdrawal that was not paid")
        mine = [each.payment for each in self.requests if each.payment and each.journal == self.journal]
        require(not terms(mine) - recorded, "a withdrawal is not in the journal")
        if wallets.wire.can_relearn:
            home = [each for each in wallets.paid if each.address == self.table_of(each.coin)["address"]]
            require(not terms(home) - recorded, "a withdrawal was not learned from the list")
        told = "\n".join(wallets.alerts)
        for each in (each for each in self.requests if each.payment in mine):
            sums = (f"sent {amount.normalize():,f}" for amount in (each.amount, each.payment.amount))
            to = f"{each.coin} to {each.payment.address}"
            require(any(f"{sent} {to}" in told for sent in sums), "an untold withdrawal")
