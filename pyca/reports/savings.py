"""What was put in, what it is worth and what was gained, rounded first so that the figures add up as shown."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal

from pyca import text
from pyca.currencies import CASH
from pyca.model import HOUR, ZERO
from pyca.reports.holdings import Position
from pyca.reports.rule_status import short_time
from pyca.rules.book import Book


@dataclass(frozen=True, slots=True)
class Savings:
    """All that was bought or sold for one currency. Currencies are never converted."""

    currency: str
    positions: tuple[Position, ...]
    in_doubt: tuple[Book, ...] = ()  # rules with a written-off order

    def _shown(self, amounts: Iterable[Decimal]) -> Decimal:
        return text.rounded(sum(amounts, ZERO), self.currency)

    @property
    def held(self) -> list[Position]:
        return [position for position in self.positions if position.amount]

    @property
    def _unpriced(self) -> list[Position]:
        return [position for position in self.held if position.value is None]

    @property
    def put_in(self) -> Decimal:
        return self._shown(position.paid for position in self.positions)

    @property
    def taken_out(self) -> Decimal:
        return self._shown(position.received for position in self.positions)

    @property
    def worth(self) -> Decimal | None:
        """Of the coins that have a price; None if coins are held, and none has."""
        values = [self._shown([each.value]) for each in self.held if each.value is not None]
        return sum(values, ZERO) if values or not self.held else None

    @property
    def counts_sales(self) -> bool:
        """Whether the gain does. It cannot if a coin was sold whose cost is unknown."""
        return not any(position.unmatched or position.exported for position in self.positions)

    @property
    def _cost_of_priced(self) -> Decimal:
        return self._shown(each.cost for each in self.held if each.value is not None)

    @property
    def _stake(self) -> Decimal:
        """What the gain was made on."""
        if self.counts_sales:
            return self.put_in - self._shown(position.cost for position in self._unpriced)
        return self._cost_of_priced

    @property
    def gain(self) -> Decimal | None:
        if self.worth is None or not (self.counts_sales or self.held):
            return None
        return self.worth + (self.taken_out if self.counts_sales else ZERO) - self._stake

    @property
    def gain_percent(self) -> str:
        return f"{self.gain / self._stake:+z.1%}" if self.gain is not None and self._stake else ""

    @property
    def figures(self) -> list[tuple[str, str]]:
        """Labelled for people. The gain comes last."""

        def money(amount: Decimal | None) -> str:
            return "unknown" if amount is None else text.money(amount, self.currency)

        rows = [("Put in", money(self.put_in))]
        if self.taken_out:
            rows.append(("Taken out", money(self.taken_out)))
        rows.append(("Worth now", money(self.worth)))
        if self.gain is None:
            return [*rows, ("Gain", money(None))]
        gain = f"{'+' if self.gain > 0 else ''}{money(self.gain)}"
        if self.counts_sales:
            return [*rows, ("Gain", gain)]
        return [*rows, ("Cost of that", money(self._cost_of_priced)), ("Gain on that", gain)]

    @property
    def notes(self) -> Iterator[str]:
        """What the figures leave out."""
        if unpriced := self._unpriced:
            coins = ", ".join(position.pair.base for position in unpriced)
            cost = text.money(self._shown(position.cost for position in unpriced), self.currency)
            yield f"Worth and gain leave out {coins}, which cost {cost}: pyca has no price for it yet."
        for book in self.in_doubt:
            yield (
                f"These figures leave out up to {book.money(book.sums.written_off)} that {book.label} may have "
                "traded: the exchange never said. `pyca gains` lists the orders."
            )
        if self.currency not in CASH:
            yield f"The {self.currency} that was put in or taken out here does not change what you are shown to hold."
        for position in self.positions:
            coin = position.pair.base
            if position.unmatched:
                yield (
                    f"The gain leaves out sales: pyca sold {text.money(position.unmatched, coin)} whose cost "
                    f"in {self.currency} it does not know. Add a [[holding]] for coins that you got elsewhere."
                )
            if position.exported:
                sold = text.money(position.exported, coin)
                yield f"The gain leaves out sales: {sold} was bought for {self.currency} and sold for another currency."


def worth_in_words(position: Position, now: float, zone: tzinfo) -> str:
    """What follows the amount that is held. An old price is dated."""
    mark = position.mark
    if not mark or position.value is None:
        return ""
    dated = f" (the price of {short_time(mark.time, zone)})" if now - mark.time > HOUR else ""
    return f", worth {text.money(position.value, position.pair.quote)} at {text.price(mark.price)}{dated}"


def savings_of(positions: Sequence[Position], books: Iterable[Book] = ()) -> tuple[Savings, ...]:
    """One for each currency, with its largest coin first."""
    ranked = sorted(positions, key=lambda each: -(each.value or each.cost))
    in_doubt = [book for book in books if book.sums.written_off]
    currencies = {each.pair.quote for each in ranked} | {book.pair.quote for book in in_doubt}
    return tuple(
        Savings(
            currency,
            tuple(each for each in ranked if each.pair.quote == currency),
            tuple(book for book in in_doubt if book.pair.quote == currency),
        )
        for currency in sorted(currencies, key=lambda name: (name not in CASH, name))
    )
