"""Checks of what `pyca withdraw` needs. They only read."""

import os
import shlex
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass

from pyca import text
from pyca.clock import Clock
from pyca.config.credentials import (
    WITHDRAW_FILES,
    Credentials,
    load_credentials,
    load_withdraw_credentials,
    withdraw_credentials_folder,
)
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.config.withdrawals import Withdraw
from pyca.daemon import logs
from pyca.daemon.container import state_at_risk
from pyca.errors import ConfigError, PycaError
from pyca.exchange import ExchangeError, Role
from pyca.exchange.http import Transport
from pyca.exchange.transfers import Destination, Transfers
from pyca.exchange.venues import venue_of
from pyca.model import DAY
from pyca.setup.doctor.findings import REPORT_IT, Finding
from pyca.withdrawals.addresses import verify_addresses
from pyca.withdrawals.decision import destination
from pyca.withdrawals.files import check_account, read_journal
from pyca.withdrawals.records import Outcome
from pyca.withdrawals.sender import price_of
from pyca.withdrawals.spelling import is_same_address
from pyca.withdrawals.words import Words

_KEY = "wallet key"
_TWO_KEYS = "make one key that can only trade, and another that can only withdraw"


@dataclass(slots=True)
class Withdrawals:
    config: Config
    paths: StatePaths
    clock: Clock
    transport: Transport
    hide: Callable[..., None]  # it is given each key and secret

    def check(self, *, needs_key: bool) -> Iterator[Finding]:
        """The user that trades should lack this key, and then reads what it can with its own."""
        if not self.config.withdraw:
            if needs_key:
                yield Finding("address", "fail", "the config has no [[withdraw]]", "add one for each coin")
            return
        yield from self._check_addresses()
        if self.paths.mode == "paper":
            yield Finding(_KEY, "skip", "a dry run loads no key, and withdraws nothing")
            return
        yield from self._check_journal()
        trading_key = None
        with suppress(ConfigError):
            trading_key = load_credentials(self.config.exchange)
        try:
            key = load_withdraw_credentials(self.config.exchange)
        except ConfigError as error:
            key = None
            yield self._missing_key(error, needs_key=needs_key)
        if (usable := key or trading_key) is None:
            return
        try:
            exchange = self._connect(usable, is_trading_key=usable == trading_key)
            exchange.now()
            if key:
                yield from self._check_key(exchange, is_trading_key=key == trading_key)
        except PycaError as error:
            yield Finding.of_error(_KEY, error, REPORT_IT)
            return
        yield from self._check_exchange(exchange, has_key=key is not None)

    def _check_addresses(self) -> Iterator[Finding]:
        try:
            verdicts = verify_addresses(self.config)
        except ConfigError as error:
            yield Finding.of_error("address", error, "correct it")
            return
        for coin, verdict in verdicts.items():
            if verdict.is_verified:
                yield Finding("address", "ok", f"{coin}: {verdict}")
            else:
                yield Finding("address", "warn", f"{coin}: {verdict}", "compare all of it with your wallet's")

    def _check_journal(self) -> Iterator[Finding]:
        path = self.paths.journal
        if risk := state_at_risk(path.parent):
            yield Finding("journal", "warn", risk.cause, risk.fix)
        try:
            with read_journal(path) as journal:
                is_used = check_account(journal, self.paths, self.config.exchange.table)
                count, standings = len(journal.sent()), journal.standings()
        except PycaError as error:
            yield Finding.of_error("journal", error, "mend that file")
            return
        holds = f"{path} is whole, with {text.counted(count, 'withdrawal')}"
        yield Finding("journal", "ok", holds if is_used else f"none yet; `pyca withdraw` creates {path}")
        for plan in self.config.withdraw:
            if (standing := standings.get(plan.coin)) and standing.why.state.is_trouble:
                cause = f"{plan.coin}, at its last pass: {standing.reason}"
                yield Finding("journal", "warn", cause, "once that is mended, the next pass clears this")

    def _missing_key(self, error: ConfigError, *, needs_key: bool) -> Finding:
        fix = "put the value there alone, and run `pyca doctor --withdrawals` as the user that withdraws"
        if needs_key:
            return Finding.of_error(_KEY, error, fix)
        if os.path.exists(self.paths.journal) or self.paths.withdraw_folder:
            detail = "this user has no withdrawal key, as it should be. The one who withdraws tests it with "
            return Finding(_KEY, "skip", f"{detail}`pyca doctor --withdrawals`")
        return Finding(_KEY, "warn", f"{error.cause}, so nothing is withdrawn yet", error.fix or fix)

    def _connect(self, key: Credentials, *, is_trading_key: bool) -> Transfers:
        logs.hide(key.key, key.secret)
        self.hide(key.key, key.secret)
        nonces = self.paths.nonces if is_trading_key else self.paths.withdraw_nonces
        # Only a run or a pass creates its folder, and until then no process shares the key's nonces.
        shared = nonces if os.access(nonces.parent, os.W_OK) else None
        connect = venue_of(self.config).connect_transfers()
        return connect(self.clock, key, self.transport, shared, with_trading_key=is_trading_key)

    def _check_key(self, exchange: Transfers, *, is_trading_key: bool) -> Iterator[Finding]:
        exchange.check_key()
        if is_trading_key or Role.TRADER in exchange.roles():
            how = "it is also the key that trades" if is_trading_key else "it can trade as well"
            cause = f"one key does both jobs: {how}, so whoever gets it can sell your coins and send them"
            yield Finding(_KEY, "warn", cause, _TWO_KEYS)
        else:
            yield Finding(
                _KEY, "ok", f"{self.config.exchange.name} accepts it; it can withdraw, and cannot trade"
            )
        if folder := withdraw_credentials_folder(self.config.exchange):
            for path in (folder / name for name in WITHDRAW_FILES):
                if os.path.exists(path) and path.stat().st_mode & 0o066:
                    yield Finding(
                        _KEY, "warn", f"other users can read {path}", f"chmod go= {shlex.quote(str(path))}"
                    )

    def _check_exchange(self, exchange: Transfers, *, has_key: bool) -> Iterator[Finding]:
        def failure(name: str, error: ExchangeError) -> Finding:
            if has_key:
                return Finding.of_error(name, error, REPORT_IT)
            return Finding(name, "skip", f"the trading key cannot read it: {error.cause}")

        try:
            exchange.withdrawals(self.clock.now() - DAY)
            yield Finding("transfers", "ok", "their list can be read, which holds each coin to once a day")
        except ExchangeError as error:
            yield failure("transfers", error)
        for plan in self.config.withdraw:
            name = "approved"
            try:
                to = yield from self._check_approval(exchange, plan)
                if to:
                    name = "wallet fee"
                    yield self._check_fee(exchange, plan, to)
            except ExchangeError as error:
                yield failure(name, error)

    def _check_approval(
        self, exchange: Transfers, plan: Withdraw
    ) -> Generator[Finding, None, Destination | None]:
        words = Words(self.config.exchange.name, self.config.zone)
        addresses = exchange.approved_addresses(plan.coin, plan.network)
        for each in addresses:
            # A stolen key that can withdraw may ask for an address of its own, and wait.
            if not each.is_active and not is_same_address(each.address, plan.address):
                cause = f"{plan.coin}: {each.address} waits to be approved, and is not in the config"
                fix = (
                    f"if you did not add it, remove it on {words.exchange}'s site now, and replace your keys"
                )
                yield Finding("approved", "warn", cause, fix)
        to = destination(plan, addresses, words)
        if not isinstance(to, Outcome):
            yield Finding(
                "approved", "ok", f"{plan.coin}: {plan.address} is active on {words.exchange}'s list"
            )
            return to
        cause, _, fix = to.reason.partition("; ")
        yield Finding("approved", "fail" if to.state.is_trouble else "warn", f"{plan.coin}: {cause}", fix)
        return None

    def _check_fee(self, exchange: Transfers, plan: Withdraw, to: Destination) -> Finding:
        least = (plan.above.value / price_of(plan, exchange) // plan.step + 1) * plan.step
        fee = exchange.fee(to, least)
        if fee.amount and fee.currency != plan.coin:
            cause = f"{plan.coin}: the fee is in {fee.currency}, which pyca cannot weigh against `max_fee`"
            return Finding("wallet fee", "fail", cause, f"withdraw {plan.coin} on the exchange's site")
        share = f"{plan.coin}: {text.money(fee.amount, plan.coin)} now, which is {text.percent(fee.amount / least)} "
        share += f"of {text.money(*plan.above)}"
        if fee.amount <= least * plan.max_fee:
            return Finding("wallet fee", "ok", share)
        until = "it falls"
        if plan.max_fee:
            until = f"{text.money((fee.amount / plan.max_fee).quantize(plan.step), plan.coin)} can go"
        cause = f"{share}, and over `max_fee`, so it waits until {until}"
        return Finding("wallet fee", "warn", cause, "raise `above` or `max_fee`, unless you mean it to wait")
