"""Gemini's paths for withdrawals, approved addresses and the list of transfers."""

import hashlib
import math
import uuid
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from pyca.clock import milliseconds
from pyca.exchange import Refused
from pyca.exchange.gemini.practice.documents import Document
from pyca.exchange.gemini.practice.endpoints import page_start, plain_decimal
from pyca.exchange.gemini.wire import TRANSFERS_PAGE
from pyca.exchange.http.documents import Row, finite_number
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.transfers import APPROVAL_TIME, PaperTransfer, PaperTransfers
from pyca.model import exact_arithmetic
from pyca.text import plain

_ANY_ROLE = ("Trader", "Auditor", "FundManager")
_FUND_MANAGER = ("FundManager",)
_DEFAULT_PAGE = 10


class TransferPaths:
    """Tests switch on the public attributes, each a thing that Gemini does or may do."""

    def __init__(self, exchange: PaperExchange) -> None:
        self.account = PaperTransfers(exchange)
        self.list_gap = 0.0  # seconds that must part two reads of the list; Gemini's is 5
        self.pages_forward = True  # otherwise a page holds the newest rows, whatever its `timestamp`
        self.shows_pending = True
        self.left_out: set[str] = set()  # fields of a listed transfer
        self._clock = exchange.clock
        self._listed_at = -math.inf

    def route(self, path: str) -> tuple[Callable[[Row], object], tuple[str, ...]] | None:
        """The path's handler, and the roles that may call it."""
        match path.split("/")[1:]:
            case ["v2", "transfers"]:
                return self._list, _ANY_ROLE
            case ["v2", "withdraw", network, ticker] if path.islower():
                return partial(self._withdraw, network, ticker.upper()), _FUND_MANAGER
            case ["v2", "withdraw", _, ticker, "feeEstimate"]:
                return partial(self._estimate, ticker.upper()), _ANY_ROLE
            case ["v1", "approvedAddresses", "account", network]:
                return partial(self._addresses, network), _ANY_ROLE
            case ["v1", "approvedAddresses", network, "request"]:
                return partial(self._ask_for_address, network), _FUND_MANAGER
            case ["v1", "approvedAddresses", network, "remove"]:
                return partial(self._remove_address, network), _FUND_MANAGER
        return None

    def with_holds(self, balance: Row, payload: Row) -> Row:
        """A withdrawal stays in `amount` until its chain confirms it."""
        coin = balance["currency"]
        pending = self.account.pending(coin)
        with exact_arithmetic():
            balance["amount"] = plain(Decimal(balance["amount"]) + pending)
        balance["availableForWithdrawal"] = plain(
            self.account.withdrawable(coin, Decimal(balance["available"]))
        )
        if payload.get("showPendingBalances") is True and self.shows_pending:
            balance |= {"pendingWithdrawal": plain(pending), "pendingDeposit": "0"}
        return balance

    def _withdraw(self, network: str, coin: str, payload: Row) -> Document:
        amount = plain_decimal(payload.get("amount"), "InvalidQuantity")
        client_id = payload.get("clientTransferId")
        if client_id is not None and not _is_uuid4(client_id):
            raise Refused("InvalidParameterValue", "clientTransferId must be a UUID of version 4")
        sent = self.account.withdraw(coin, amount, network, _address(payload), payload.get("memo"), client_id)
        return {
            "withdrawalId": withdrawal_id(sent),
            "address": sent.address,
            "amount": plain(sent.amount),
            "currency": sent.coin,
            "fee": plain(sent.fee),
        }

    def _estimate(self, coin: str, payload: Row) -> Document:
        _address(payload)
        plain_decimal(payload.get("amount"), "InvalidQuantity")
        fee = float(self.account.fees[coin])
        return {"currency": coin, "fee": fee, "isOverride": False, "monthlyLimit": 0, "monthlyRemaining": 0}

    def _addresses(self, network: str, payload: Row) -> Document:
        rows = [
            {
                "network": each.network,
                "scope": "account",
                "label": each.label,
                "status": "active" if self.account.is_active(each) else "pending-time",
                "createdAt": str(milliseconds(each.asked_at)),
                "address": each.address,
            }
            for each in self.account.addresses
            if each.network == network
        ]
        return {"approvedAddresses": rows}

    def _ask_for_address(self, network: str, payload: Row) -> Document:
        self.account.approve(network, _address(payload), after=APPROVAL_TIME, label=str(payload.get("label")))
        return {"message": "The address will be active in 7 days."}

    def _remove_address(self, network: str, payload: Row) -> Document:
        self.account.remove(network, _address(payload))
        return {"message": "The address is removed."}

    def _list(self, payload: Row) -> list[Document]:
        now = self._clock.now()
        if now - self._listed_at < self.list_gap:
            raise Refused("RateLimit", "Transfers are listed once in 5 seconds")
        self._listed_at = now
        if (limit := finite_number(payload.get("limit_transfers", _DEFAULT_PAGE))) is None or limit < 1:
            raise Refused("InvalidParameterValue", "`limit_transfers` must be a positive number")
        size, since = min(int(limit), TRANSFERS_PAGE), page_start(payload)
        found = [
            each
            for each in self.account.listed()
            if (since is None or milliseconds(each.time) > milliseconds(since))
            and str(payload.get("currency", each.coin)).upper() == each.coin
            and payload.get("network", each.network) == each.network
        ]
        page = found[:size] if since is not None and self.pages_forward else found[-size:]
        return [self._row(each, now) for each in reversed(page)]

    def _row(self, transfer: PaperTransfer, now: float) -> Document:
        """It never shows `clientTransferId`."""
        is_complete = transfer.complete_from <= now
        row: Document = {
            "type": "Withdrawal" if transfer.address else "Deposit",
            "status": "Complete" if is_complete else "Pending",
            "timestampms": milliseconds(transfer.time),
            "eid": 2**60 + 2 * transfer.number + is_complete,  # nothing says that it stays the same
            "currency": transfer.coin,
            "amount": plain(transfer.amount),
        }
        if transfer.address:
            row |= {
                "network": transfer.network,
                "feeAmount": plain(transfer.fee),
                "feeCurrency": transfer.coin,
                "destination": transfer.address,
                "withdrawalId": withdrawal_id(transfer),
            }
            if is_complete:
                row["txHash"] = _digest(transfer).hex()
        return {key: value for key, value in row.items() if key not in self.left_out}


def withdrawal_id(transfer: PaperTransfer) -> str:
    return str(uuid.UUID(bytes=_digest(transfer)[-16:], version=4))


def _digest(transfer: PaperTransfer) -> bytes:
    return hashlib.sha256(f"{transfer.number} {transfer.time}".encode()).digest()


def _address(payload: Row) -> str:
    if not isinstance(address := payload.get("address"), str):
        raise Refused("MissingPayloadKey", "The payload has no `address`")
    return address


def _is_uuid4(text: object) -> bool:
    try:
        return isinstance(text, str) and len(text) == 36 and uuid.UUID(text).version == 4
    except ValueError:
        return False
