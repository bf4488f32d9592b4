"""Checks against the exchange. They only read, but for the test order."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal

from pyca import text
from pyca.clock import Clock
from pyca.config.credentials import load_credentials
from pyca.config.rules import Rule, SellRule
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.errors import ConfigError, PycaError
from pyca.exchange import (
    MAX_CLOCK_SKEW,
    AccountUnusable,
    ClockWrong,
    ExchangeError,
    KeyRefused,
    NoncesUnusable,
    RetryLater,
    Role,
    RoleMissing,
    UnreadableBalance,
)
from pyca.exchange.http import Transport
from pyca.exchange.venues import venue_of
from pyca.ledger.files import read_ledger
from pyca.model import DAY, FeeRates, Market, Side
from pyca.reports.outlook import MONTH, largest_part
from pyca.reports.plan import monthly_amount
from pyca.rules import ladder
from pyca.rules.baskets import used_of_total
from pyca.rules.book import Book
from pyca.rules.budget import has_reached_total
from pyca.setup.doctor import trial
from pyca.setup.doctor.findings import REPORT_IT, SEND_A_RECORD, Finding, Status
from pyca.setup.doctor.lookups import check_lookups, check_old_orders
from pyca.signals.sync import SYNCED_INTERVALS

_NOTABLE_SKEW = 10  # seconds
_NEEDING_KEY = ("key", "roles", "nonce", "account", "fees", "funds", "lookups", "old orders")
_SET_CLOCK = "set the clock, for example with `timedatectl set-ntp true`"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_CULPRITS = {NoncesUnusable: "nonce", RoleMissing: "roles", AccountUnusable: "account"}


class Account:
    def __init__(
        self, config: Config, paths: StatePaths, clock: Clock, transport: Transport, hide: Callable[..., None]
    ) -> None:
        """`hide` is given the key and its secret, once they are loaded."""
        self._config = config
        self._paths = paths
        self._clock = clock
        self._transport = transport
        self._hide = hide
        self._venue = venue_of(config)
        self._name = self._venue.name
        self._try_again = (
            f"check the network and {config.exchange.table}.base_url, then try again; "
            f"{self._name} may be under maintenance"
        )
        self._client = self._venue.connect(clock, transport=transport)
        self._rules = [rule for rule in config.rules if rule.enabled]
        self._symbols = list(dict.fromkeys(rule.symbol for rule in self._rules))
        self._markets: dict[str, Market] = {}
        self._prices: dict[str, Decimal] = {}  # by rule, for those that can trade
        self._fees: dict[str, FeeRates] = {}
        self._has_key = self._may_trade = False

    def check(self) -> Iterator[Finding]:
        found: list[Finding] = []
        for finding in self._in_order():
            found.append(finding)
            yield finding
        reason = (
            "a dry run loads no key" if self._paths.mode == "paper" else "it depends on a check that failed"
        )
        if untested := [name for name in (*_NEEDING_KEY, "markets") if all(f.name != name for f in found)]:
            yield from (Finding(name, "skip", reason) for name in untested)

    def _in_order(self) -> Iterator[Finding]:
        clock, answers = self._check_clock()
        yield clock
        if self._paths.mode != "paper":
            yield from self._guarded("key", lambda: self._check_key(may_sign=clock.status != "fail"))
        if self._has_key:
            yield from self._guarded("fees", self._check_fees)
        if answers:
            yield from self._check_markets()
        if self._has_key:
            yield from self._guarded("funds", self._check_funds)
            yield from self._guarded("lookups", self._check_lookups)
            yield from self._guarded("old orders", lambda: check_old_orders(self._client, self._venue))

    def _check_clock(self) -> tuple[Finding, bool]:
        """Also whether the exchange answers at all."""
        try:
            skew = abs(self._client.clock_skew())
        except ClockWrong as error:
            return Finding.of_error("clock", error, _SET_CLOCK), True
        except ExchangeError as error:
            cause, fix = f"{self._name} cannot be reached: {error}", self._try_again
            # Their names only: a proxy's address can hold a password.
            if proxies := [
                name for name, url in os.environ.items() if url and name.lower() in _PROXY_VARIABLES
            ]:
                cause += (
                    f". The proxy in {' and '.join(sorted(proxies))} is ignored, since pyca connects directly"
                )
                fix = f"let this machine reach {self._venue.url} without a proxy; {fix}"
            return Finding("clock", "fail", cause, fix), False
        if skew > _NOTABLE_SKEW:
            cause = f"it is {skew:.0f}s from {self._name}'s, and nothing trades past {MAX_CLOCK_SKEW}s"
            return Finding("clock", "warn", cause, _SET_CLOCK), True
        return Finding("clock", "ok", f"within {skew + 0.5:.0f}s of {self._venue.url}"), True

    def _check_key(self, *, may_sign: bool) -> Iterator[Finding]:
        try:
            credentials = load_credentials(self._config.exchange)
        except ConfigError as error:
            fix = "put the value there alone, and run doctor as a user who may read it"
            yield Finding.of_error("key", error, fix)
            return
        logs.hide(credentials.key, credentials.secret)
        self._hide(credentials.key, credentials.secret)
        if not may_sign:
            return
        # Only a run creates the state folder, and until then no daemon shares the key's nonces.
        nonces = self._paths.nonces if self._paths.folder.is_dir() else None
        self._client = self._venue.connect(self._clock, credentials, self._transport, nonces)
        roles, rights = self._client.roles(), self._venue.rights
        environment = self._config.exchange.environment
        yield Finding("key", "ok", f"{self._name} accepts the key and its secret ({environment})")
        remarks = [Finding(*remark) for remark in self._client.remarks()]
        yield from (each for each in remarks if each.name != "account")
        if Role.TRADER not in roles:
            cause = f"the key {'is read-only, and ' * (roles == {Role.AUDITOR})}cannot place orders"
            fix = f"give the key {rights.to_trade} in {self._name}'s API settings, or make a new key that has that"
            yield Finding("roles", "fail", cause, fix)
        if Role.FUND_MANAGER in roles:
            cause = f"the key has {rights.to_withdraw}, so whoever gets it can withdraw"
            yield Finding("roles", "warn", cause, f"trade with a key that has only {rights.to_trade}")
        elif Role.TRADER in roles:
            yield Finding("roles", "ok", "the key can trade, and cannot withdraw")
        if roles & {Role.TRADER, Role.AUDITOR}:
            self._client.balances()  # a master key may be asked for its roles with no account
            self._has_key, self._may_trade = True, Role.TRADER in roles
            yield from (each for each in remarks if each.name == "account")

    def _check_fees(self) -> Iterator[Finding]:
        by_rates: defaultdict[FeeRates, list[str]] = defaultdict(list)
        for symbol in self._symbols:
            try:
                self._fees[symbol] = self._client.fee_rates(symbol)
            except (KeyRefused, RetryLater):
                raise
            except ExchangeError:
                continue  # The check of markets names an unknown symbol.
            by_rates[self._fees[symbol]].append(symbol)
        for fees, symbols in by_rates.items():
            detail = (
                f"{', '.join(symbols)}: {text.percent(fees.maker)} as maker, which pyca always is, "
                f"against {text.percent(fees.taker)} as taker"
            )
            if fees.maker != self._config.paper.maker_fee:
                detail += f"; dry runs and backtests assume paper.maker_fee, {text.percent(self._config.paper.maker_fee)}"
            yield Finding("fees", "ok", detail)

    def _check_markets(self) -> Iterator[Finding]:
        for symbol in self._symbols:
            try:
                market = self._markets[symbol] = self._client.market(symbol)
                quote = self._client.quote(symbol)
            except RetryLater as error:
                yield Finding("markets", "fail", f"cannot read {symbol}: {error}", self._try_again)
                continue
            except ExchangeError as error:
                fix = "correct `symbol`, or disable its rules if the market was delisted"
                yield Finding("markets", "fail", f"{self._name} has no market {symbol}: {error}", fix)
                continue
            for rule in self._rules:
                if rule.symbol == symbol:
                    yield self._check_rule(rule, market, quote.best(rule.side))
            yield from self._check_candles(symbol)

    def _check_candles(self, symbol: str) -> Iterator[Finding]:
        try:
            for interval in SYNCED_INTERVALS:
                self._client.candles(symbol, interval)
        except ExchangeError as error:
            is_needed = any(rule.max_move or rule.signals for rule in self._rules if rule.symbol == symbol)
            cause = f"cannot read the candles of {symbol}, which `max_move` and signals need: {error}"
            yield Finding("markets", "fail" if is_needed else "warn", cause, REPORT_IT)

    def _check_rule(self, rule: Rule, market: Market, price: Decimal | None) -> Finding:
        def finding(status: Status, detail: str, fix: str | None = None) -> Finding:
            return Finding("markets", status, f"{rule.name}: {detail}", fix)

        elsewhere = "wait, or use another market"
        if not market.accepts_orders:
            return finding(
                "fail", f"{rule.symbol} takes no orders; {self._name} lists it as {market.status}", elsewhere
            )
        if market.quote not in self._config.limits:
            cause = f"{rule.symbol} is quoted in {market.quote}, which has no limit"
            return finding("fail", cause, f"add [limits.{market.quote}] with `per_day`")
        if rule.amount.coin not in (None, market.base):
            cause = f"`amount` is in {rule.amount.coin}, but {rule.symbol} sells {market.base}"
            return finding("fail", cause, f"give `amount` in {market.base}")
        if price is None:
            return finding("warn", f"{rule.symbol} has no usable quote now, so the rule waits", elsewhere)

        self._prices[rule.name] = price
        fees = self._fees.get(rule.symbol)
        maker = fees.maker if fees else self._config.paper.maker_fee
        per_coin = 1 if rule.amount.coin else price * (1 + maker if rule.side is Side.BUY else 1)
        unit = rule.amount.coin or market.quote
        least = ladder.smallest_quantity(market, price) * per_coin
        part = largest_part(rule)
        minimum, amount = text.money(least, unit), text.money(part, unit)
        for key, most in (("max_order", rule.max_order), ("total", rule.total)):
            if most is not None and most < least:
                cause = f"`{key}` is under the market's minimum of {minimum}, so no order can be placed"
                return finding("fail", cause, f"raise `{key}` above {minimum}")
        if part < least:
            slots = int(ladder.round_up(least / part, Decimal(1)))
            cause = f"{amount} is under the market's minimum of {minimum}, so it saves up {slots} slots for each order"
            return finding("warn", cause, f"to trade at every slot, raise `amount` above {minimum}")
        if ladder.passes_bound(price, rule):
            cause = f"the price, {text.plain(price)}, is past {rule.bound_key}, so the rule waits"
            return finding("warn", cause, f"change `{rule.bound_key}`, unless you mean it to wait")
        return finding(
            "ok", f"{rule.symbol} is at {text.plain(price)}, and {amount} meets its minimum of {minimum}"
        )

    def _check_funds(self) -> Iterator[Finding]:
        balances, finished = self._client.balances(), self._finished_rules()
        payers: defaultdict[str, list[Rule]] = defaultdict(list)
        for rule in self._rules:
            if rule.name in self._prices and rule.name not in finished:
                market = self._markets[rule.symbol]
                payers[market.quote if rule.side is Side.BUY else market.base].append(rule)
        if not payers:
            yield Finding("funds", "skip", "no rule can trade now")
        for currency, rules in payers.items():
            try:
                yield self._runway(currency, balances[currency], rules)
            except UnreadableBalance as error:
                yield Finding("funds", "fail", str(error), REPORT_IT)

    def _finished_rules(self) -> set[str]:
        books: dict[str, Book] = {}
        # The ledger has its own check.
        with suppress(PycaError, OSError), read_ledger(self._paths.ledger) as ledger:
            books = ledger.read_books_by_name()

        def is_spent(rule: Rule, book: Book) -> bool:
            others = {each.id: each for each in books.values() if book.basket and each.basket == book.basket}
            return has_reached_total(book, rule, used_of_total([*others.values()] or [book]) - book.sums.used)

        return {
            rule.name
            for rule in self._rules
            if (rule.end and self._config.moment(rule.end) <= self._clock.now())
            or (rule.name in books and is_spent(rule, books[rule.name]))
        }

    def _runway(self, currency: str, available: Decimal, rules: list[Rule]) -> Finding:
        def paid(rule: Rule, amount: Decimal) -> Decimal:
            return amount if rule.side is Side.BUY or rule.amount.coin else amount / self._prices[rule.name]

        keep = max((rule.keep for rule in rules if isinstance(rule, SellRule)), default=Decimal(0))
        usable = max(available - keep, Decimal(0))
        a_day = sum(paid(rule, monthly_amount(rule, self._config)) for rule in rules) * DAY / Decimal(MONTH)
        largest = max(paid(rule, largest_part(rule) / rule.weight) for rule in rules)
        has = f"{text.money(available, currency)} is available" + (
            f", and keep is {text.plain(keep)}" if keep else ""
        )
        if usable < largest:
            cause = f"{has}: less than a slot of {text.money(largest, currency)}"
            fix = f"deposit {text.money(largest - usable, currency)} or more" + (
                ", or lower `keep`" if keep else ""
            )
            return Finding("funds", "warn" if keep else "fail", cause, fix)
        days = usable / a_day if a_day else Decimal(10**6)
        lasts = f"{has}: {days:,.{0 if days >= 10 else 1}f} days at {text.money(a_day, currency)} a day"
        horizon = Decimal(self._config.alerts.low_funds) / DAY
        if days < horizon and not keep:
            fix = (
                f"deposit {text.money(a_day * horizon - usable, currency)} or more, to cover alerts.low_funds"
            )
            return Finding("funds", "warn", lasts, fix)
        return Finding("funds", "ok", lasts)

    def _check_lookups(self) -> Iterator[Finding]:
        now, may_ask_status = self._clock.now(), self._may_trade
        return check_lookups(self._client, self._venue, self._symbols, now, may_ask_status=may_ask_status)

    def try_an_order(self, consent: trial.Consent) -> Iterator[Finding]:
        """After `check`. A buy rule's market comes first, since that is where the account has cash."""
        usable = [rule for rule in self._rules if rule.name in self._prices]
        if not (self._has_key and self._may_trade and usable):
            cause = "nothing was placed, since it needs a key that can trade, and a rule whose market is open"
            yield Finding(trial.NAME, "fail", cause, "mend the faults above, and try again")
            return
        market = self._markets[usable[0].symbol]
        yield from self._guarded(
            trial.NAME,
            lambda: trial.try_an_order(
                self._client, self._venue, self._clock, market, self._symbols, consent
            ),
        )

    def _guarded(self, name: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
        try:
            yield from check()
        except KeyRefused as refusal:
            culprit = _CULPRITS.get(type(refusal), "key")
            yield Finding.of_error(culprit, refusal, f"see the key in {self._name}'s API settings")
        except ExchangeError as error:
            yield Finding(name, "fail", str(error), f"{self._try_again}. If it stays so, {SEND_A_RECORD}")
