"""Fills as CSV: pyca's own layout, and those of three tax services, which take withdrawals too."""

import csv
import heapq
import re
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple, TextIO

from pyca import text
from pyca.config.state import FIRST_EXCHANGE
from pyca.model import ZERO, Side, exact_arithmetic
from pyca.rules.book import Book
from pyca.rules.orders import Fill
from pyca.withdrawals.records import Attempt

_FILLS_HEADER = "time,rule,symbol,side,price,amount,fee,fee_currency,order_id,trade_id"
_BEFORE_A_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[-=+@])')


def year_span(year: int, zone: tzinfo) -> tuple[float, float]:
    return datetime(year, 1, 1, tzinfo=zone).timestamp(), datetime(year + 1, 1, 1, tzinfo=zone).timestamp()


def inert(cell: str) -> str:
    """Text that no spreadsheet runs, even one that splits cells at semicolons or tabs."""
    return cell if cell.isalnum() else _BEFORE_A_FORMULA.sub(r"\1'", cell)


def write_fills(fills: Iterable[Fill], books: Mapping[int, Book], file: TextIO) -> int:
    """One row a fill, with every digit. `books` is by rule id. Returns the number of rows."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_FILLS_HEADER.split(","))
    rules = {key: (inert(book.label), inert(book.symbol), book.side.value) for key, book in books.items()}
    count = 0
    for fill in fills:
        numbers = map(text.plain, (fill.price, books[fill.rule_id].coins_of(fill), fill.fee))
        labels = map(inert, (fill.fee_currency, fill.order_id, fill.trade_id))
        writer.writerow((text.iso(fill.time), *rules[fill.rule_id], *numbers, *labels))
        count += 1
    return count


class _Swap(NamedTuple):
    """A fill as a tax service sees it. A withdrawal is one with nothing received."""

    date: str
    sent: str
    sent_currency: str
    received: str
    received_currency: str
    description: str
    trade_id: str
    exchange: str
    fee: str = ""  # in the currency that was sent, and on top of that


class _Layout(NamedTuple):
    header: str
    date: str
    places: int | None
    row: Callable[[_Swap], Sequence[str]]
    has_ids: bool = True
    adds_transfer_fees: bool = False  # it is known to, so that a withdrawal can equal what the wallet got


# Importers disagree on whether a fee cell adds to the amount, so the fee is in the amount and its cells are blank.
_TAX_LAYOUTS = {
    "koinly": _Layout(
        "Date,Sent Amount,Sent Currency,Received Amount,Received Currency,Fee Amount,Fee Currency,"
        "Net Worth Amount,Net Worth Currency,Label,Description,TxHash",
        "%Y-%m-%d %H:%M:%S",
        None,
        lambda swap: (
            *(swap.date, swap.sent, swap.sent_currency, swap.received, swap.received_currency),
            *(swap.fee, swap.fee and swap.sent_currency, "", "", "", swap.description, swap.trade_id),
        ),
        adds_transfer_fees=True,
    ),
    "cointracker": _Layout(
        "Date,Received Quantity,Received Currency,Sent Quantity,Sent Currency,Fee Amount,Fee Currency,Tag",
        "%m/%d/%Y %H:%M:%S",
        8,
        lambda swap: (
            *(swap.date, swap.received, swap.received_currency, swap.sent, swap.sent_currency),
            *("", "", ""),
        ),
        has_ids=False,
    ),
    "coinledger": _Layout(
        "Date (UTC),Platform (Optional),Asset Sent,Amount Sent,Asset Received,Amount Received,"
        "Fee Currency (Optional),Fee Amount (Optional),Type,Description (Optional),TxHash (Optional)",
        "%m/%d/%Y %H:%M:%S",
        None,
        lambda swap: (
            *(swap.date, swap.exchange, swap.sent_currency, swap.sent, swap.received_currency, swap.received),
            *("", "", "Trade" if swap.received else "Withdrawal", swap.description, swap.trade_id),
        ),
    ),
}


class _Rounding:
    """Rounds the running total and not the row, so that a column adds up however long it is."""

    def __init__(self, places: int | None) -> None:
        self._places = places
        self._carried: defaultdict[Hashable, Decimal] = defaultdict(Decimal)

    def __call__(self, amount: Decimal, *column: Hashable) -> Decimal:
        if self._places is not None:
            owed = amount + self._carried[column]
            amount = abs(round(owed, self._places))
            self._carried[column] = owed - amount
        return amount


def write_taxes(
    layout_name: str,
    fills: Iterable[Fill],
    books: Mapping[int, Book],
    file: TextIO,
    exchange: str = FIRST_EXCHANGE,
    withdrawals: Iterable[Attempt] = (),
) -> int:
    """Both are oldest first. Returns the number of fills."""
    layout = _TAX_LAYOUTS[layout_name]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(layout.header.split(","))
    rounded = _Rounding(layout.places)
    groups = ([fill] for fill in fills) if layout.has_ids else _alike_in_a_second(fills, books)
    entries: Iterable[list[Fill] | Attempt] = heapq.merge(groups, withdrawals, key=_time_of)
    count = 0
    with exact_arithmetic():
        for entry in entries:
            if isinstance(entry, Attempt):
                writer.writerow(layout.row(_transfer(entry, exchange, layout, rounded)))
            else:
                writer.writerow(layout.row(_trade(entry, books, exchange, layout, rounded)))
                count += len(entry)
    return count


def _time_of(entry: list[Fill] | Attempt) -> float:
    return entry.time if isinstance(entry, Attempt) else entry[0].time


def _trade(
    group: Sequence[Fill], books: Mapping[int, Book], exchange: str, layout: _Layout, rounded: _Rounding
) -> _Swap:
    fill, book = group[0], books[group[0].rule_id]
    sides = [_sent_and_received(each, books[each.rule_id]) for each in group]
    (_, sent_currency), (_, received_currency) = sides[0]
    sent = sum((amount for (amount, _), _ in sides), ZERO)
    received = sum((amount for _, (amount, _) in sides), ZERO)
    fee = f"{text.plain(fill.fee)} {fill.fee_currency}"
    return _Swap(
        time.strftime(layout.date, time.gmtime(fill.time)),
        text.plain(rounded(sent, "sent", sent_currency)),
        inert(sent_currency),
        text.plain(rounded(received, "received", received_currency)),
        inert(received_currency),
        inert(f"pyca rule {book.label}: the amounts count a fee of {fee}"),
        inert(fill.trade_id),
        exchange.title(),
    )


def _transfer(withdrawal: Attempt, exchange: str, layout: _Layout, rounded: _Rounding) -> _Swap:
    apart = withdrawal.fee if layout.adds_transfer_fees else ZERO
    fee = "" if apart else f": the amount counts a fee of {text.plain(withdrawal.fee)} {withdrawal.coin}"
    return _Swap(
        time.strftime(layout.date, time.gmtime(withdrawal.time)),
        text.plain(rounded(withdrawal.amount + withdrawal.fee - apart, "sent", withdrawal.coin)),
        inert(withdrawal.coin),
        *("", ""),
        inert(f"transfer to own wallet {withdrawal.address}{fee}"),
        inert(withdrawal.tx_hash or ""),
        exchange.title(),
        text.plain(apart) if apart else "",
    )


def _alike_in_a_second(fills: Iterable[Fill], books: Mapping[int, Book]) -> Iterator[list[Fill]]:
    """With no id to tell equal rows apart, an importer may drop them as duplicates."""
    for _, at_once in groupby(fills, lambda fill: int(fill.time)):
        groups = defaultdict(list)
        for fill in at_once:
            groups[books[fill.rule_id].pair, books[fill.rule_id].side].append(fill)
        yield from groups.values()


def _sent_and_received(fill: Fill, book: Book) -> tuple[tuple[Decimal, str], tuple[Decimal, str]]:
    coins = book.coins_of(fill), book.pair.base
    cash = fill.price * coins[0] + book.side.sign * book.fee_in_quote(fill), book.pair.quote
    return (cash, coins) if book.side is Side.BUY else (coins, cash)
