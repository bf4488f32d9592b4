"""Gemini's JSON about withdrawals, as pyca's records. What cannot be read never counts as permission."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from pyca.exchange.gemini.replies import time_of
from pyca.exchange.http.documents import Row, Unreadable, as_list, as_row, finite_number
from pyca.exchange.transfers import ApprovedAddress, Destination, Fee, Funds, ListedWithdrawal, Receipt
from pyca.model import DAY, ZERO

_NOT_WITHDRAWALS = ("deposit", "reward", "admincredit", "admindebit")
_APPROVAL_TIME = 7 * DAY
_TOKEN = re.compile(r"[\w:.-]{1,200}", re.ASCII)


class TransferRow(NamedTuple):
    key: str  # the same on two pages
    time: float
    withdrawal: ListedWithdrawal | None


def funds(coin: str, document: object) -> Funds:
    rows = [row if isinstance(row, dict) else {} for row in as_list(document)]
    for row in rows:
        if _coin(row) == coin and (row.get("type") or "exchange") == "exchange":
            total, available, withdrawable = (
                _figure(row, key) for key in ("amount", "available", "availableForWithdrawal")
            )
            leaving = ZERO if row.get("pendingWithdrawal") is None else _figure(row, "pendingWithdrawal")
            return Funds(total - leaving, available, min(withdrawable, available), leaving, _as_of(row))
    if not all(row.get("currency") for row in rows):
        raise Unreadable("a row names no currency")
    return Funds()


def approved_addresses(network: str, document: object) -> list[ApprovedAddress]:
    found = []
    for row in as_list(as_row(document).get("approvedAddresses")):
        if isinstance(row, dict) and row.get("network") == network and (address := _token(row, "address")):
            status, created = row.get("status"), time_of({"timestampms": row.get("createdAt")})
            ends = created / 1000 + _APPROVAL_TIME if created and status == "pending-time" else None
            found.append(ApprovedAddress(address, status == "active", ends))
    return found


def transfers(document: object) -> list[TransferRow]:
    found = []
    for row in map(as_row, as_list(document)):
        if (milliseconds := time_of(row)) is None:
            raise Unreadable("`timestampms` is not a time")
        time, kind = milliseconds / 1000, str(row.get("type")).lower()
        withdrawal = None
        if kind == "withdrawal":
            withdrawal = _withdrawal(row, time)
        elif kind not in _NOT_WITHDRAWALS:
            withdrawal = ListedWithdrawal(time, _coin(row))
        key = _token(row, "withdrawalId") or _token(row, "eid") or repr(row)
        found.append(TransferRow(key, time, withdrawal))
    return found


def _withdrawal(row: Row, time: float) -> ListedWithdrawal:
    coin = _coin(row)
    fee = _size(row, "feeAmount")
    return ListedWithdrawal(
        time,
        coin,
        amount=_size(row, "amount"),
        fee=fee if _coin(row, "feeCurrency") in (None, coin) else ZERO,
        address=_token(row, "destination"),
        exchange_id=_token(row, "withdrawalId"),
        row_id=_token(row, "eid"),
        tx_hash=_token(row, "txHash"),
        is_pending=row.get("status") != "Complete",
    )


def fee(document: object) -> Fee:
    row = as_row(document)
    if (amount := _size(row, "fee")) is None or (currency := _coin(row)) is None:
        raise Unreadable("it gives no fee")
    return Fee(amount, currency)


def receipt(to: Destination, document: object) -> Receipt:
    row = as_row(document)
    if (exchange_id := _token(row, "withdrawalId")) is None or not (amount := _size(row, "amount")):
        raise Unreadable("it names no withdrawal")
    # An address may come back in another case, or with its network's prefix.
    said, asked = (each.lower().rpartition(":")[2] for each in (_token(row, "address") or "", to.address))
    if said != asked or _coin(row) != to.coin:
        raise Unreadable("it is about another withdrawal")
    return Receipt(exchange_id, amount, _size(row, "fee"))


def _figure(row: Row, key: str) -> Decimal:
    if (number := finite_number(row.get(key))) is None:
        raise Unreadable(f"`{key}` is not a number")
    return number


def _size(row: Row, key: str) -> Decimal | None:
    number = finite_number(row.get(key))
    return number if number is not None and number >= 0 else None


def _token(row: Row, key: str) -> str | None:
    value = row.get(key)
    return str(value) if type(value) in (str, int) and _TOKEN.fullmatch(str(value)) else None


def _coin(row: Row, key: str = "currency") -> str | None:
    return name.upper() if (name := _token(row, key)) else None


def _as_of(row: Row) -> float | None:
    try:
        moment = datetime.fromisoformat(row["_timestamp"])
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (KeyError, TypeError, ValueError):
        return None
