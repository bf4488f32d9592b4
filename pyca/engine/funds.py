"""The account's balances: what a rule may use, and the warnings that they give ahead of time."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from pyca.config.rules import SellRule
from pyca.engine.markets import QUOTE_LIFE
from pyca.engine.owner import Owner
from pyca.engine.words import alarms
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.exchange import UnreadableBalance
from pyca.model import DAY, MINUTE, ONE, ZERO, FeeRates, Side
from pyca.rules.book import Book, Standing
from pyca.rules.orders import OrderState

_RECOUNT_EVERY = 5 * MINUTE


class Funds:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self._balances: Mapping[str, Decimal] = {}
        self._read_at = (-1, -math.inf)
        self._filled_when_checked: Decimal | None = None
        self._next_recount = -math.inf

    def _read(self) -> Mapping[str, Decimal]:
        revision, when = self._read_at
        if revision != self._ledger.revision or self._world.clock.monotonic() >= when + QUOTE_LIFE:
            self._balances = self._world.exchange.balances()
            self._read_at = (self._ledger.revision, self._world.clock.monotonic())
        return self._balances

    def hold_per_coin(self, side: Side, price: Decimal, fees: FeeRates) -> Decimal:
        """What the exchange sets aside while an order rests."""
        return self._world.venue.buy_hold(price, fees) if side is Side.BUY else ONE

    def available(self, book: Book, fees: FeeRates) -> Decimal:
        """Less what unknown orders may yet take, plus what this rule's own order would give back."""
        available = self._read()[book.pays_with]
        for order in self._ledger.working_orders():
            holder = self._ledger.books[order.rule_id]
            if holder.pays_with == book.pays_with:
                hold = order.unbooked * self.hold_per_coin(holder.side, order.price, fees)
                if order.state is OrderState.UNKNOWN:
                    available -= hold
                elif holder.id == book.id:
                    available += hold
        return available

    def keep(self, currency: str) -> Decimal:
        """The largest floor that any sell rule puts on this coin."""
        floors = (
            plan.rule.keep
            for rule_id, plan in self._world.plans.items()
            if isinstance(plan.rule, SellRule) and self._ledger.books[rule_id].pair.base == currency
        )
        return max(floors, default=ZERO)

    def warn_if_low(self, currency: str, just_placed: Decimal) -> None:
        """Called as a buy is placed, from the balance that was read for it."""
        if not self._owner.incident(Trouble.FUNDS, currency):  # which says more than a warning
            self._weigh(currency, self._balances[currency] - just_placed)

    def recount_low_funds(self) -> None:
        """Keep the warning's figures true, and end it soon after a deposit."""
        now = self._world.clock.monotonic()
        if now < self._next_recount:
            return
        self._next_recount = now + _RECOUNT_EVERY
        for incident in list(self._ledger.incidents.values()):
            if incident.kind is Trouble.LOW_FUNDS:
                with suppress(UnreadableBalance):  # the rules that it holds up say so
                    self._weigh(incident.subject, self._read()[incident.subject])

    def _weigh(self, currency: str, left: Decimal) -> None:
        horizon = self._world.config.alerts.low_funds
        needed = min(self._coming_slots(currency, horizon), self._allowed_within(currency, horizon))
        if horizon and left < needed:
            self._owner.begin(alarms.LowFunds(currency, left, needed, horizon), currency)
        else:
            self._owner.end(Trouble.LOW_FUNDS, currency)

    def _allowed_within(self, currency: str, horizon: int) -> Decimal:
        limit = self._world.config.limits.get(currency)
        windows = ((limit.per_day, DAY), (limit.per_month, 30 * DAY)) if limit else ()
        allowed = (most * math.ceil(horizon / window) for most, window in windows if most is not None)
        return min(allowed, default=Decimal("Infinity"))

    def _coming_slots(self, currency: str, horizon: int) -> Decimal:
        needed = ZERO
        for rule_id, plan in self._world.plans.items():
            book, rule = self._ledger.books[rule_id], plan.rule
            is_active = (
                book.calendar.standing is Standing.ENABLED
                and not book.control.paused
                and not self._world.has_reached_total(book)
            )
            if (
                book.side is Side.BUY
                and book.pair.quote == currency
                and is_active
                and book.calendar.next_slot is not None
            ):
                slots = max(round(horizon / plan.gap), 1)
                needed += min(
                    slots * plan.share,
                    max(self._world.left_of_total(book) * rule.weight - book.sums.budget, ZERO),
                )
        return needed

    def remind_to_withdraw(self) -> None:
        """Balances are read at start and after fills, so that idle ticks stay silent."""
        thresholds = self._world.config.alerts.withdraw_above
        if not thresholds:
            return
        filled = sum((book.traded.filled for book in self._ledger.books.values()), ZERO)
        if filled == self._filled_when_checked:
            return
        for currency, threshold in thresholds.items():
            try:
                balance = self._read()[currency]
            except UnreadableBalance:
                continue  # It is only a reminder, and the next fill looks again.
            if balance.is_finite() and balance > threshold:
                self._owner.begin(alarms.WorthWithdrawing(currency, balance, threshold), currency)
            else:
                self._owner.end(Trouble.WITHDRAW, currency)
        self._filled_when_checked = filled
