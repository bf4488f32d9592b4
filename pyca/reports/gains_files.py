"""Gains as JSON and as the rows of IRS Form 8949. Both are written as they are worked out."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import TextIO

from pyca import text
from pyca.reports.exports import Rounding, inert
from pyca.reports.gains import DatedSale, Gains
from pyca.reports.lots import Lot
from pyca.reports.output import write_json_list

FORM_CURRENCY = "USD"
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
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_FORM_HEADER)
    rounded, count = Rounding(2), 0
    for dated in sales:
        sale, basis = dated.sale, dated.sale.basis
        cells = ["", "", "", "", ""]
        if sale.pair.quote == FORM_CURRENCY:
            part = dated.sold_on.year, None if basis is None else dated.term
            proceeds = rounded(sale.proceeds, "proceeds", part)
            cells[0] = f"{proceeds:f}"
            if basis is not None:
                basis = rounded(basis, "basis", part)
                cells[1], cells[4] = f"{basis:f}", f"{proceeds - basis:f}"
        which = "" if sale.is_unlisted else f" (trade {sale.trade_id})"
        description = inert(f"{text.plain(sale.amount)} {sale.pair.base}{which}")
        days = _form_date(dated.acquired_on), _form_date(dated.sold_on)
        writer.writerow((description, *days, *cells, dated.term, "; ".join(_notes(dated))))
        count += 1
    return count


@cache
def _form_date(day: date | None) -> str:
    return f"{day:%m/%d/%Y}" if day else ""


def _notes(dated: DatedSale) -> Iterator[str]:
    sale, lot = dated.sale, dated.sale.lot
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


_quoted = cache(json.dumps)
_iso = lru_cache(4)(text.iso)


def _number(value: Decimal | None) -> str:
    return "null" if value is None else f'"{text.plain(value)}"'


def _sale_json(dated: DatedSale) -> str:
    sale, basis = dated.sale, dated.sale.basis
    acquired = f'"{_iso(sale.lot.acquired)}"' if sale.lot else "null"
    return (
        f'{{"time": "{_iso(sale.time)}", "coin": {_quoted(sale.pair.base)}, '
        f'"currency": {_quoted(sale.pair.quote)}, "amount": {_number(sale.amount)}, '
        f'"proceeds": {_number(sale.proceeds)}, "basis": {_number(basis)}, '
        f'"gain": {_number(None if basis is None else sale.proceeds - basis)}, "acquired": {acquired}, '
        f'"term": "{dated.term}", "estimated": {_quoted(sale.is_estimated)}}}'
    )


def _lot_json(lot: Lot) -> str:
    return (
        f'{{"acquired": "{_iso(lot.acquired)}", "coin": {_quoted(lot.pair.base)}, '
        f'"currency": {_quoted(lot.pair.quote)}, "amount": {_number(lot.amount)}, '
        f'"basis": {_number(lot.basis)}, "estimated": {_quoted(lot.is_estimated)}}}'
    )
