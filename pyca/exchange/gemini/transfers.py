"""The Transfers protocol, spoken to Gemini. It has no call that adds an address."""

import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from operator import attrgetter
from pathlib import Path

from pyca.clock import Clock, milliseconds
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange import OutcomeUnknown, RetryLater, Role, RoleMissing
from pyca.exchange.gemini import refusals, replies, transfer_replies
from pyca.exchange.gemini.session import Session
from pyca.exchange.gemini.transfer_replies import TransferRow
from pyca.exchange.gemini.wire import SMALLEST_MILLISECONDS, TRANSFERS_PAGE, WITHDRAW
from pyca.exchange.http import Transport
from pyca.exchange.http.transport import RequestsTransport
from pyca.exchange.transfers import (
    ApprovedAddress,
    Destination,
    Fee,
    Funds,
    ListedWithdrawal,
    Listing,
    Receipt,
)
from pyca.model import Quote
from pyca.text import plain

_LIST_GAP = 5.5  # seconds; Gemini lists an account's transfers once in 5


class GeminiTransfers:
    def __init__(
        self,
        settings: Gemini,
        clock: Clock,
        credentials: Credentials,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
        *,
        with_trading_key: bool = False,
    ) -> None:
        words = refusals.TRADING_KEY
        if not with_trading_key:
            words = refusals.WITHDRAWAL_KEY
            settings = settings.model_copy(update={"nonce": settings.withdraw_nonce or settings.nonce})
        transport = transport or RequestsTransport()
        self._session = Session(settings, clock, credentials, transport, nonce_file, words)
        self._clock = clock
        self._listed_at = -math.inf

    def now(self) -> float:
        return self._session.checked_times()[1]

    def roles(self) -> frozenset[Role]:
        return self._session.post("/v1/roles", {}, replies.roles)

    def check_key(self) -> None:
        if Role.FUND_MANAGER not in self.roles():
            raise RoleMissing(
                "MissingRole",
                "the withdrawal key lacks the Fund Manager role",
                fix="make a key with that role alone in Gemini's API settings",
            )

    def quote(self, symbol: str) -> Quote:
        return self._session.get(f"/v1/pubticker/{symbol}", replies.quote)

    def funds(self, coin: str) -> Funds:
        parse = partial(transfer_replies.funds, coin)
        return self._session.post("/v1/balances", {"showPendingBalances": True}, parse)

    def approved_addresses(self, coin: str, network: str) -> Sequence[ApprovedAddress]:
        parse = partial(transfer_replies.approved_addresses, network)
        try:
            return self._session.post(f"/v1/approvedAddresses/account/{network}", {}, parse)
        except refusals.NoAddressList:
            return []

    def fee(self, to: Destination, amount: Decimal) -> Fee:
        return self._session.post(f"{_path(to)}/feeEstimate", _terms(to, amount), transfer_replies.fee)

    def withdraw(self, to: Destination, amount: Decimal, fee: Decimal, transfer_id: str) -> Receipt:
        terms = _terms(to, amount) | {"clientTransferId": transfer_id}
        return self._session.post_once(
            _path(to), terms, partial(transfer_replies.receipt, to), OutcomeUnknown
        )

    def withdrawals(self, since: float, coin: str | None = None) -> Listing:
        """Gemini does not document how this list is paged, so the usual case needs no `timestamp`."""
        terms: dict[str, object] = {"currency": coin} if coin else {}
        newest = self._page(terms)
        rows, whole_after = newest, 0.0
        if len(newest) >= TRANSFERS_PAGE:
            paged = self._pages_from(since, terms)
            latest = max(row.time for row in newest)
            rows = [*newest, *paged]
            # Pages that run forward end with the rows that are newest. Any others may have left a gap.
            is_whole = {row.key for row in newest if row.time > since} <= {row.key for row in paged}
            first = paged[:TRANSFERS_PAGE]
            if len(first) == TRANSFERS_PAGE and any(row.time >= latest for row in first):
                is_whole = False
            oldest = min(row.time for row in newest)
            whole_after = since if is_whole else oldest
        latest_of_each = {row.key: row.withdrawal for row in rows}
        found = _once_each([each for each in latest_of_each.values() if each])
        return Listing(sorted(found, key=lambda each: each.time), whole_after)

    def _pages_from(self, since: float, terms: dict[str, object]) -> list[TransferRow]:
        rows: list[TransferRow] = []
        after = max(milliseconds(since), SMALLEST_MILLISECONDS)
        while True:
            page = self._page(terms | {"timestamp": after})
            rows += page
            if len(page) < TRANSFERS_PAGE:
                return rows
            before, after = after, milliseconds(max(row.time for row in page)) - 1  # pages overlap
            if after <= before:
                return rows

    def _page(self, terms: dict[str, object]) -> list[TransferRow]:
        # Another process may just have read it, so a failure gets one more try.
        with suppress(RetryLater):
            return self._read_page(terms)
        return self._read_page(terms)

    def _read_page(self, terms: dict[str, object]) -> list[TransferRow]:
        self._clock.sleep(max(self._listed_at + _LIST_GAP - self._clock.monotonic(), 0))
        try:
            terms = terms | {"limit_transfers": TRANSFERS_PAGE}
            return self._session.post("/v2/transfers", terms, transfer_replies.transfers)
        finally:
            self._listed_at = self._clock.monotonic()


def _once_each(rows: list[ListedWithdrawal]) -> list[ListedWithdrawal]:
    """One with no id of its own can complete between two pages, and show on each under another `eid`."""
    terms = attrgetter("time", "coin", "amount", "address")
    complete = {terms(row) for row in rows if not row.is_pending}
    return [row for row in rows if row.exchange_id or not row.is_pending or terms(row) not in complete]


def _path(to: Destination) -> str:
    return f"{WITHDRAW}{to.network}/{to.coin.lower()}"


def _terms(to: Destination, amount: Decimal) -> dict[str, object]:
    return {"address": to.address, "amount": plain(amount)} | ({"memo": to.memo} if to.memo else {})
