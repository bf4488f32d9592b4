"""The account's balances: what a rule may use, and the warnings that they give ahead of time."""

import math
from collections.abc import Mapping
from decimal import Decimal

from pyca import text
from pyca.engine.markets import QUOTE_LIFE
from pyca.engine.world import World
from pyca.model import ZERO, FeeRates, Side
from pyca.rules.book import Book, OrderState, Standing
from pyca.rules.budget import has_reached_total, left_of_total


class Funds:
    def __init__(self, world: World) -> None:
        self._world = world
        self._ledger = world.ledger
        self._balances: Mapping[str, Decimal] = {}
        self._read_at = (-1, -math.inf)
        self._filled_when_checked: Decimal | None = None

    def _read(self) -> Mapping[str, Decimal]:
        revision, when = self._read_at
        if revision != self._ledger.revision or self._world.clock.monotonic() >= when + QUOTE_LIFE:
            self._balances = self._world.exchange.balances()
            self._read_at = (self._ledger.revision, self._world.clock.monotonic())
        return self._balances

    def available(self, currency: str, book: Book, fees: FeeRates) -> Decimal:
        """Less what unknown orders may yet take, plus what this rule's own order would give back."""
        available = self._read()[currency]
        for order in self._ledger.working_orders():
            owner = self._ledger.books[order.rule_id]
            if currency == owner.pays_with:
                hold = order.unbooked * (order.price * (1 + fees.taker) if owner.side is Side.BUY else 1)
                available += (
                    -hold if order.state is OrderState.UNKNOWN else hold if owner.id == book.id else 0
                )
        return max(available, ZERO)

    def keep(self, currency: str) -> Decimal:
        """The largest floor that any sell rule puts on this coin."""

        def sells(name: str, symbol: str) -> bool:
            base = self._ledger.books[self._ledger.names[name]].base
            return base == currency if base else symbol.startswith(currency.lower())

        return max(
            (rule.keep for rule in self._world.config.sell if sells(rule.name, rule.symbol)), default=ZERO
        )

    def warn_if_low(self, currency: str, just_placed: Decimal) -> None:
        """Called as a buy is placed, from the balance that was read for it."""
        if self._world.has_incident("funds", currency):
            return  # It is past warning, and the owner has been told.
        left = self._balances[currency] - just_placed
        horizon = self._world.config.alerts.low_funds
        needed = ZERO
        for rule_id, (rule, schedule, _) in self._world.plans.items():
            book = self._ledger.books[rule_id]
            is_active = (
                book.standing is Standing.ENABLED and not book.paused and not has_reached_total(book, rule)
            )
            if book.side is Side.BUY and book.quote == currency and is_active and book.next_slot is not None:
                slots = max(round(horizon / schedule.typical_gap), 1)
                needed += min(slots * rule.amount.value, max(left_of_total(book, rule) - book.budget, ZERO))
        if horizon and left < needed:
            message = (
                f"funds are low: {text.money(max(left, ZERO), currency)} is left, and the coming slots need "
                f"{text.money(needed, currency)} (alerts.low_funds is {text.duration(horizon)})"
            )
            self._world.begin_incident("low_funds", currency, message)
        else:
            self._world.end_incident("low_funds", currency, f"{currency} funds cover the coming slots again")

    def remind_to_withdraw(self) -> None:
        """Balances are read at start and after fills, so that idle ticks stay silent."""
        thresholds = self._world.config.alerts.withdraw_above
        if not thresholds:
            return
        filled = sum((book.filled for book in self._ledger.books.values()), ZERO)
        if filled == self._filled_when_checked:
            return
        for currency, threshold in thresholds.items():
            balance = self._read()[currency]
            if balance.is_finite() and balance > threshold:
                message = (
                    f"{text.money(balance, currency)} is on the exchange, above withdraw_above of "
                    f"{text.plain(threshold)}; consider moving it to your own wallet"
                )
                self._world.begin_incident("withdraw", currency, message)
            else:
                self._world.end_incident("withdraw", currency, f"{currency} is back under withdraw_above")
        self._filled_when_checked = filled
