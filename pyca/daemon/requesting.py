"""Asking the daemon for one trade: what would keep it from being made is refused first."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from typing import NamedTuple

from pyca import text
from pyca.clock import SystemClock
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.currencies import CASH
from pyca.errors import PycaError, UsageError
from pyca.exchange import ExchangeError, Refused
from pyca.exchange.paper.markets import offline_market
from pyca.exchange.paper.moving import dollars, has_rough_price
from pyca.exchange.venues import keyless_venue_of
from pyca.ledger.commands import CommandFile, withdraws
from pyca.ledger.files import read_ledger_if_any
from pyca.ledger.reader import LedgerReader
from pyca.ledger.requests import Request
from pyca.model import DAY, ONE, ZERO, Market, Side
from pyca.reports.pulse import DaemonState, read_daemon
from pyca.reports.requests import filed_books, is_open
from pyca.reports.rule_status import RuleStatus
from pyca.reports.status import request_status
from pyca.rules.book import Book
from pyca.rules.ladder import smallest_quantity
from pyca.rules.requests import book_for
from pyca.rules.waits import Wait

_WINDOWS = (("per_day", DAY, "24 hours"), ("per_month", 30 * DAY, "30 days"))
_DOUBT = 2  # a price that is not the exchange's own, of now, may be off by this factor
_PASSING = (Wait.NOT_STARTED, Wait.RECOVERING, Wait.RESTING, Wait.REJECTED, Wait.UNKNOWN, Wait.CLOSING)
_PATIENCE = 30  # seconds, beyond a tick and the wait after a start


class Terms(NamedTuple):
    """What is known of a market."""

    market: Market
    price: Decimal | None
    doubt: str = ""  # why the exchange did not give them; they are then pyca's last, or a guess


def terms_of(config: Config, paths: StatePaths, symbol: str, side: Side) -> Terms:
    """It reads public prices, with no key."""
    venue = keyless_venue_of(config)
    exchange = venue.connect(SystemClock())
    try:
        market = exchange.market(symbol)
        if price := exchange.quote(symbol).best(side):
            return Terms(market, price)
        doubt = f"{venue.name} has no price for {symbol} now"
    except Refused as refusal:
        raise UsageError(
            f"{venue.name} has no market {symbol} ({refusal.reason})", fix="check its spelling"
        ) from None
    except ExchangeError as error:
        doubt = str(error)
    with read_ledger_if_any(paths.ledger) as ledger:
        mark = ledger.marks().get(symbol)
    pair = config.pair(symbol)
    rough = Decimal(dollars(pair.base) / dollars(pair.quote)) if has_rough_price(pair.base) else None
    return Terms(offline_market(symbol), mark.price if mark else rough, doubt)


@dataclass(frozen=True, slots=True)
class Proposal:
    request: Request
    terms: Terms
    config: Config  # the one that the daemon trades by
    paths: StatePaths

    @property
    def book(self) -> Book:
        return book_for(self.request, 0, self.terms.market.pair)

    def check(self) -> list[Book]:
        """Raises if it could not be made in full now. Returns the other requests that are open."""
        book, commands = self.book, CommandFile(self.paths).read()
        if withdraws(commands, book):
            raise PycaError("every rule is paused, and that covers this trade", fix="run `pyca resume` first")
        self._check_minimum()
        with read_ledger_if_any(self.paths.ledger) as ledger:
            known = list(ledger.read_books().values())
            others = [
                other
                for other in (*known, *filed_books(self.paths, self.config, known))
                if is_open(other)
                and other.asked.expires_at > self.request.asked_at
                and not withdraws(commands, other)
            ]
            self._check_limits(ledger, others)
        return others

    @property
    def _price(self) -> Decimal:
        """The lowest that it is likely to trade at, which gives the request the benefit of any doubt."""
        price, bound = self.terms.price or ZERO, self.request.bound
        if self.terms.doubt:
            price /= _DOUBT
        if bound:
            return min(price, bound) if self.request.side is Side.BUY else max(price, bound)
        return price

    def _check_minimum(self) -> None:
        book, market, price = self.book, self.terms.market, self._price
        coins = smallest_quantity(market)
        if price and not self.terms.doubt:
            coins = max(coins, market.cost_min / price)
        # At the taker's rate, which leaves room for the fee and for the price to move a little.
        least = coins * book.unit_cost(price, self.config.paper.taker_fee)
        if self.request.amount >= least:
            return
        smallest = text.money(coins, market.base)
        if book.in_coins:
            fix = f"sell at least {smallest}"
        elif self.terms.doubt:
            fix = f"ask for more; a plain number is in {book.unit}"
        else:
            fix = f"ask for at least {book.money(_shown(least, book.unit, ROUND_UP))}"
        if book.side is Side.SELL and not book.in_coins:
            fix += f'. For coins, write "{text.plain(self.request.amount)} {market.base}"'
        raise UsageError(
            f"{text.plain(self.request.amount)} {book.unit} is under the minimum order of {book.symbol}, "
            f"which is {smallest}",
            fix=fix,
        )

    def _check_limits(self, ledger: LedgerReader, others: Sequence[Book]) -> None:
        book, currency = self.book, self.terms.market.quote
        if currency not in self.config.limits:
            raise UsageError(
                f"{book.symbol} is priced in {currency}, which has no limit",
                fix=f"add a table [limits.{currency}] with `per_day` to the config{self._then_reload()}",
            )
        cash = self.request.amount * (self._price if book.in_coins else ONE)
        passed = []
        for key, window, span in _WINDOWS:
            limit: Decimal | None = getattr(self.config.limits[currency], key)
            used = sum(self._uses(ledger, others, self.request.asked_at - window), ZERO) if limit else ZERO
            if limit is not None and cash + used > limit:
                passed.append((limit - used, key, span, limit, used))
        if not passed:
            return
        left, key, span, limit, used = min(passed)
        asked = book.money(self.request.amount)
        if book.in_coins:
            asked += f", worth {'at least' if self.terms.doubt else 'about'} {text.money(cash, currency)},"
        room = _shown(left, currency, ROUND_DOWN)
        taken = f", and {text.money(used, currency)} of that is taken" if used else ""
        less = f"ask for {text.money(room, currency)} or less, or " if room > 0 else ""
        keys = " and ".join(f"`{each[1]}`" for each in passed)
        raise UsageError(
            f"{asked} is over your limit: `limits.{currency}.{key}` allows {text.money(limit, currency)} "
            f"in any {span}{taken}",
            fix=f"{less}raise {keys} in the config{self._then_reload()}",
        )

    def _uses(self, ledger: LedgerReader, requests: Sequence[Book], since: float) -> Iterator[Decimal]:
        """What the engine counts against a limit, and what other requests have yet to place."""
        kind = self.request.side, self.terms.market.quote
        peers = {
            book.id: book
            for book in (*ledger.read_books().values(), *requests)
            if (book.side, book.pair.quote) == kind
        }
        yield from (
            peers[each.rule_id].cash_of(each) for each in ledger.fills(since) if each.rule_id in peers
        )
        working, marks = ledger.read_working_orders(), ledger.marks()
        for order in (*working, *(order for order in ledger.written_off(since) if order.is_dormant)):
            if order.rule_id in peers:
                yield order.unbooked * peers[order.rule_id].cash_per_coin(order.price, order.fee_rate)
        for book in requests:
            if book.id in peers and all(order.rule_id != book.id for order in working):
                price = marks[book.symbol].price if book.symbol in marks else ZERO
                if book.symbol == self.request.symbol:
                    price = self._price
                yield book.sums.budget * (price if book.in_coins else ONE)

    def _then_reload(self) -> str:
        return " and run `pyca reload`" if read_daemon(self.paths).is_running else ""


def _shown(amount: Decimal, currency: str, rounding: str) -> Decimal:
    return amount.quantize(Decimal("0.01" if currency in CASH else "1e-8"), rounding)


def follow(slot: int, paths: StatePaths, config: Config, on_recovery: Callable[[str], None]) -> RuleStatus:
    """Until its first order is out, or something holds it up. It does not wait for a daemon that is stopped."""
    deadline = time.monotonic() + float(config.seconds_per_tick) + _PATIENCE
    is_told = False
    while True:
        daemon = read_daemon(paths)
        found = request_status(paths, config, slot)
        kind, order = found.book.doing.reason_kind, found.open_order
        if kind is Wait.RECOVERING and daemon.is_running and not is_told:
            on_recovery(found.reason)
            deadline, is_told = deadline + config.exchange.settle_time, True
        if (
            daemon.state in (DaemonState.STOPPED, DaemonState.HUNG)
            or (daemon.pulse and daemon.pulse.trouble)
            or (order and order.order_id)
            or found.book.traded.filled
            or found.is_over
            or kind not in _PASSING
            or time.monotonic() > deadline
        ):
            return found
        time.sleep(0.2)
