"""Gains as JSON and as the rows of IRS Form 8949. Both are written as they are worked out."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import TextIO

from pyca import text
from pyca.currencies import Pair
from pyca.model import ZERO
from pyca.reports.exports import inert
from pyca.reports.gains import DatedSale, Gains
from pyca.reports.lots import Lot, Sale
from pyca.reports.output import in_batches, write_json_list

FORM_CURRENCY = "USD"
_CENT, _NOTHING = Decimal("0.01"), (ZERO, ZERO)
_FORM_HEADER = (
    "Description of property",
    "Date acquired",
    "Date sold or disposed of",
    "Proceeds (sales price)",
    "Cost or other basis",
    "Code(s)",
    "Amount of adjustment",
    "Gain or (loss)",
    "Term",  # the form has a part for each
    "Note",
)


def write_form(sales: Iterable[DatedSale], file: TextIO) -> int:
    """What is not known in dollars is blank, with a note. Returns the number of rows."""
    csv.writer(file, lineterminator="\n").writerow(_FORM_HEADER)
    count = 0
    for rows in in_batches(_form_rows(sales)):
        csv.writer(batch := io.StringIO(), lineterminator="\n").writerows(rows)
        file.write(batch.getvalue())
        count += len(rows)
    return count


def _form_rows(sales: Iterable[DatedSale]) -> Iterator[tuple[str, ...]]:
    """Rounding is carried within a year and term, so that each column adds up to the total, rounded once."""
    carried: dict[tuple[int, str | None], tuple[Decimal, Decimal]] = {}
    for sale, sold_on, acquired_on, term in sales:
        _, (coin, currency), amount, proceeds, basis, _, trade_id, is_estimated = sale
        proceeds_cell = basis_cell = gain_cell = ""
        if currency == FORM_CURRENCY:
            part = sold_on.year, None if basis is None else term
            proceeds_owed, basis_owed = carried.get(part, _NOTHING)
            proceeds_owed, basis_owed = proceeds_owed + proceeds, basis_owed + (basis or ZERO)
            shown_proceeds, shown_basis = abs(proceeds_owed.quantize(_CENT)), abs(basis_owed.quantize(_CENT))
            carried[part] = proceeds_owed - shown_proceeds, basis_owed - shown_basis
            proceeds_cell = str(shown_proceeds)
            if basis is not None:
                basis_cell, gain_cell = str(shown_basis), str(shown_proceeds - shown_basis)
        yield (
            f"{text.plain(amount)} {_what_was_sold(coin, trade_id)}",
            *(
                _form_date(acquired_on),
                _form_date(sold_on),
                proceeds_cell,
                basis_cell,
                "",
                "",
                gain_cell,
                term,
            ),
            "; ".join(_notes(sale)) if is_estimated or not gain_cell else "",
        )


@lru_cache(1)
def _what_was_sold(coin: str, trade_id: str | None) -> str:
    return inert(f"{coin} (trade {trade_id})" if trade_id else coin)


@cache
def _form_date(day: date | None) -> str:
    return f"{day:%m/%d/%Y}" if day else ""


def _notes(sale: Sale) -> Iterator[str]:
    lot = sale.lot
    if lot is None:
        yield "basis unknown: no buy or holding covers it"
    elif lot.pair.quote != FORM_CURRENCY or sale.pair.quote != FORM_CURRENCY:
        cost, proceeds = text.money(lot.basis, lot.pair.quote), text.money(sale.proceeds, sale.pair.quote)
        yield inert(f"not converted: bought for {cost} and sold for {proceeds}")
    if lot is None and sale.pair.quote != FORM_CURRENCY:
        yield inert(f"not converted: sold for {text.money(sale.proceeds, sale.pair.quote)}")
    if sale.is_estimated:
        yield "estimated: the exchange never listed the trade"


def write_json(gains: Gains, file: TextIO) -> None:
    """One document, with a line for each sale and lot: a million would not fit in memory."""
    file.write(f'{{\n  "method": "{gains.method}",\n  "year": {json.dumps(gains.year)},\n')
    write_json_list("sales", map(_sale_json, gains.sales()), file)
    write_json_list("lots", map(_lot_json, gains.lots()), file)
    file.write(f'  "warnings": {json.dumps(list(gains.warnings()))}\n}}\n')


@cache
def _pair_json(pair: Pair) -> str:
    return f'"coin": {json.dumps(pair.base)}, "currency": {json.dumps(pair.quote)}'


_time_of_sale = lru_cache(1)(text.iso)


def _sale_json(dated: DatedSale) -> str:
    time, pair, amount, proceeds, basis, lot, _, is_estimated = dated.sale
    acquired = f'"{text.iso(lot.acquired)}"' if lot else "null"
    outcome = '"basis": null, "gain": null'
    if basis is not None:
        outcome = f'"basis": "{text.plain(basis)}", "gain": "{text.plain(proceeds - basis)}"'
    return (
        f'{{"time": "{_time_of_sale(time)}", {_pair_json(pair)}, "amount": "{text.plain(amount)}", '
        f'"proceeds": "{text.plain(proceeds)}", {outcome}, "acquired": {acquired}, "term": "{dated.term}", '
        f'"estimated": {"true" if is_estimated else "false"}}}'
    )


def _lot_json(lot: Lot) -> str:
    return (
        f'{{"acquired": "{text.iso(lot.acquired)}", {_pair_json(lot.pair)}, "amount": "{text.plain(lot.amount)}", '
        f'"basis": "{text.plain(lot.basis)}", "estimated": {"true" if lot.is_estimated else "false"}}}'
    )
