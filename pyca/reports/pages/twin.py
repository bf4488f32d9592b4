"""What plain DCA would have done with a rule's slots and cash, estimated from candles."""

from dataclasses import dataclass

import numpy as np

from pyca.config.rules import Rule
from pyca.model import DAY, Side
from pyca.reports.pages.activity import Activity, Floats, Trades
from pyca.reports.pages.prices import PriceLine
from pyca.rules.book import Book


@dataclass(frozen=True, slots=True)
class Comparison:
    sign: int
    own: Trades
    plain: Trades
    stake: float  # what each side was given, in the quote currency
    last_price: float
    start: float
    slots: int
    slots_without_prices: int = 0
    follows_recovery: bool = False

    def lead_at(self, moments: Floats, prices: Floats) -> Floats:
        return self.own.gain(self.sign, moments, prices) - self.plain.gain(self.sign, moments, prices)

    @property
    def lead(self) -> float:
        """The difference in final wealth: coins at the last price plus unspent cash, after fees."""
        return float(self.lead_at(np.array([np.inf]), np.array([self.last_price]))[0])

    @property
    def lead_percent(self) -> float:
        """Of the twin's final wealth."""
        gain = self.plain.gain(self.sign, np.array([np.inf]), np.array([self.last_price]))[0]
        return 100 * self.lead / (self.stake + float(gain))


def is_plain(rule: Rule) -> bool:
    """Whether it is its own twin. Any lead would be the estimate's error."""
    timing = (rule.discount, rule.bound, rule.max_move, rule.when, rule.reserve, rule.reserve_per_slot)
    return not any(timing)


def compare(book: Book, activity: Activity, prices: PriceLine, maker_rate: float) -> Comparison | str:
    """Over the newest run of slots that all have a price; or why there can be no comparison.

    `prices` must not come from the rule's own fills: a limit order fills on dips, and so would the twin.
    """
    grants = activity.grants[activity.grants["time"] > activity.recovered_until]
    follows_recovery = bool(np.isfinite(activity.recovered_until))
    if not len(grants):
        return (
            "No slot has come due since the ledger was recovered."
            if follows_recovery
            else "No slot has come due yet."
        )
    unpriced = np.flatnonzero(prices.distance(grants["time"]) > DAY / 2)
    first = int(unpriced[-1]) + 1 if len(unpriced) else 0
    if first == len(grants):
        return (
            f"There are no {book.symbol} candles for its latest slots, so nothing says what plain DCA would have "
            "paid. `pyca history sync` fetches the last year's."
        )
    skipped, grants = grants[:first], grants[first:]
    is_whole = not first and not follows_recovery
    own = activity.trades if is_whole else activity.trades.since(grants["time"][0])

    # Whatever the rule was given in this span is now spent, held or forgone.
    spent = own.quantity if book.in_coins else own.gross + (own.fee if book.side is Side.BUY else 0)
    given = spent.sum() + float(book.sums.budget + book.sums.reserve) + grants["forgone"].sum()
    # A plain rule would have been paused as well, and would have lost the same slots to an outage.
    missed = np.minimum(grants["forgone"], (grants["slots"] - 1) * grants["amount"])
    lost = np.where(grants["is_off"] > 0, grants["forgone"], missed)
    shares = np.maximum(grants["slots"] * grants["amount"] - lost, 0)
    if not shares.sum() or given <= lost.sum():
        return "The rule was paused for every slot."
    amounts = shares * (given - lost.sum()) / shares.sum()

    rate = float(book.traded.fees / book.traded.gross) if book.traded.gross else maker_rate
    paid = np.interp(grants["time"], prices.time, prices.price)
    quantity = amounts if book.in_coins else amounts / (paid * (1 + rate) if book.side is Side.BUY else paid)
    plain = Trades(grants["time"], paid, quantity, paid * quantity * rate)
    last_price = float(prices.price[-1])
    stake = (float(book.sums.granted) if is_whole else given) * (last_price if book.in_coins else 1)
    if book.side is Side.SELL and not book.in_coins:  # as in a backtest: as many coins as either sold
        stake = float(max(own.quantity.sum(), quantity.sum())) * last_price
    slots, without_prices = int(grants["slots"].sum()), int(skipped["slots"].sum())
    return Comparison(
        book.side.sign,
        own,
        plain,
        stake,
        last_price,
        float(plain.time[0]),
        slots,
        without_prices,
        follows_recovery,
    )
