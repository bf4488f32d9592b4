"""What is held and what it cost: all that was got less all that was sold, with the oldest coins sold first."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import permutations

from pyca.currencies import Pair
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Mark
from pyca.ledger.tallies import Span
from pyca.model import ZERO, Side, exact_arithmetic
from pyca.reports.lots import Lot, TransferFee, part_of


@dataclass(slots=True)
class Position:
    """One coin, as bought and sold for one currency. Nothing in it is rounded."""

    pair: Pair
    amount: Decimal = ZERO  # held now
    cost: Decimal = ZERO  # of that amount
    paid: Decimal = ZERO  # for all that was ever got, holdings included
    received: Decimal = ZERO
    unmatched: Decimal = ZERO  # coins sold beyond all that were got for this currency
    exported: Decimal = ZERO  # coins got for this currency, and sold for another
    mark: Mark | None = None

    @property
    def value(self) -> Decimal | None:
        if not self.amount:
            return ZERO
        with exact_arithmetic():
            return self.amount * self.mark.price if self.mark else None


@dataclass(slots=True)
class _History:
    position: Position
    got: Decimal = ZERO
    sold: Decimal = ZERO
    inflows: list[Lot | Span] = field(default_factory=list)  # oldest first

    def add(self, inflow: Lot | Span, coins: Decimal, paid: Decimal) -> None:
        self.inflows.append(inflow)
        self.got += coins
        self.position.paid += paid


def positions(
    ledger: LedgerReader, holdings: Sequence[Lot], fees: Sequence[TransferFee] = ()
) -> list[Position]:
    """Use it under `exact_arithmetic`. `holdings` are oldest first."""
    pairs = {book.symbol: book.pair for book in ledger.read_books().values()}
    histories = _histories(ledger, holdings, pairs)
    found = [histories[pair].position for pair in sorted(histories)]
    for position in found:
        net = histories[position.pair].got - histories[position.pair].sold
        position.amount, position.unmatched = max(net, ZERO), max(-net, ZERO)
    _take_from_other_currencies(found)

    symbols = {pair: symbol for symbol, pair in pairs.items()}
    _take_fees(fees, [histories[position.pair] for position in found], ledger)
    marks = ledger.marks()
    for position in found:
        history, symbol = histories[position.pair], symbols.get(position.pair, "".join(position.pair).lower())
        used = _cost_of_oldest(history.got - position.amount, history.inflows, ledger, symbol)
        position.cost, position.mark = position.paid - used, marks.get(symbol)
    return found


def _histories(ledger: LedgerReader, holdings: Sequence[Lot], pairs: dict[str, Pair]) -> dict[Pair, _History]:
    histories: dict[Pair, _History] = {}

    def history_of(pair: Pair) -> _History:
        return histories.get(pair) or histories.setdefault(pair, _History(Position(pair)))

    coming = list(holdings)[::-1]
    for span in ledger.spans(lot.acquired for lot in holdings):
        while coming and coming[-1].acquired <= span.since:
            lot = coming.pop()
            history_of(lot.pair).add(lot, lot.amount, lot.basis)
        for symbol, tally in span.tallies.items():
            history = history_of(pairs[symbol])
            history.add(span, tally.bought, tally.paid)
            history.sold += tally.sold
            history.position.received += tally.received
    return histories


def _take_from_other_currencies(found: Sequence[Position]) -> None:
    """A coin that was bought for dollars and sold for euros is no longer held."""
    lacking = {position.pair: position.unmatched for position in found}
    for seller, holder in permutations(found, 2):
        if seller.pair.base == holder.pair.base:
            taken = min(lacking[seller.pair], holder.amount)
            lacking[seller.pair] -= taken
            holder.amount -= taken
            holder.exported += taken


def _take_fees(fees: Sequence[TransferFee], histories: Sequence[_History], ledger: LedgerReader) -> None:
    """A fee from before the first coin that pyca knows of was paid in others."""
    for coin in {fee.coin for fee in fees}:
        own = [each for each in histories if each.position.pair.base == coin and each.got]
        since = min((_first_got(each, ledger) for each in own), default=math.inf)
        owed = sum((fee.amount for fee in fees if fee.coin == coin and fee.time >= since), ZERO)
        for history in own:
            taken = min(owed, history.position.amount)
            history.position.amount -= taken
            owed -= taken


def _first_got(history: _History, ledger: LedgerReader) -> float:
    bought = history.position.pair, Side.BUY
    for inflow in history.inflows:
        if isinstance(inflow, Lot):
            return inflow.acquired
        for swap in ledger.swaps(inflow.since, inflow.until):
            if (swap.book.pair, swap.book.side) == bought:
                return swap.time
    return math.inf


def _cost_of_oldest(
    coins: Decimal, inflows: Iterable[Lot | Span], ledger: LedgerReader, symbol: str
) -> Decimal:
    """Only the fills of the span in which those coins end are read."""
    basis = ZERO
    for inflow in inflows:
        if not coins:
            break
        if isinstance(inflow, Lot):
            lots = [(inflow.amount, inflow.basis)]
        elif (tally := inflow.tallies[symbol]).bought <= coins:
            lots = [(tally.bought, tally.paid)]
        else:
            swaps = ledger.swaps(inflow.since, inflow.until)
            lots = [(s.coins, s.cash) for s in swaps if (s.book.symbol, s.book.side) == (symbol, Side.BUY)]
        for amount, cost in lots:
            taken = min(amount, coins)
            basis += cost if taken == amount else cost - part_of(cost, amount - taken, amount)
            coins -= taken
    return basis
