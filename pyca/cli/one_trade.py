"""From the words of `pyca buy` or `pyca sell` to a request that is confirmed, filed and followed."""

import shlex
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from typer import Exit, echo

from pyca.cli.context import config_or_default, on_real_prices, required_config, state_paths
from pyca.cli.views.one_trade import outcome_lines, proposal_lines
from pyca.cli.views.output import print_json
from pyca.config import fields
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.currencies import Pair, has_known_quote
from pyca.daemon.requesting import Proposal, follow, terms_of
from pyca.errors import PycaError, UsageError
from pyca.ledger.files import check_folder
from pyca.ledger.requests import Request, RequestFiles
from pyca.model import Side
from pyca.reports.pulse import read_daemon
from pyca.reports.requests import request_document
from pyca.reports.running_config import read_running_config
from pyca.setup.interview.answers import read_coins, read_sum

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Typed:
    side: Side
    symbol: str
    amount: str
    bound: str | None
    expires: str

    def market(self, config: Config) -> str:
        with suppress(ValueError):
            read_sum(self.symbol)
            if not self.symbol[-1].isalpha():
                raise UsageError(
                    "the market comes first", fix=f"write it as in `pyca {self.side} btcusd 500`"
                )
        with suppress(ValueError):
            coins = read_coins(self.symbol)
            if not coins.quote and len(coins.weights) == 1 and not has_known_quote(self.symbol):
                currency = config.pair(config.rules[0].symbol).quote if config.rules else "USD"
                symbol = f"{next(iter(coins.weights))}{currency}".lower()
                raise UsageError(f"{self.symbol} is a coin, not a market", fix=f"did you mean {symbol}?")
        return _read("SYMBOL", self.symbol, fields.parse_symbol)

    def request(self, symbol: str, pair: Pair, now: float) -> Request:
        amount, unit = _read("AMOUNT", self.amount, read_sum)
        if unit == pair.base and self.side is Side.BUY:
            raise UsageError(f"a buy's AMOUNT is in {pair.quote}, not in coins", fix="give the sum to spend")
        if unit not in (None, *pair):
            raise UsageError(f"AMOUNT is in {unit}, but {symbol} trades {pair.base} for {pair.quote}")
        lasts = _read("--expires", self.expires, fields.parse_duration)
        return Request(
            int(now), self.side, symbol, amount, now, now + lasts, unit == pair.base, self._bound(pair)
        )

    def _bound(self, pair: Pair) -> Decimal | None:
        if self.bound is None:
            return None
        flag = "--max-price" if self.side is Side.BUY else "--min-price"
        price, unit = _read(flag, self.bound, read_sum)
        if unit not in (None, pair.quote):
            raise UsageError(f"{flag} must be a plain number of {pair.quote}, such as 90000")
        return price


def _read(name: str, typed: str, reader: Callable[[str], Value]) -> Value:
    try:
        return reader(typed)
    except ValueError as error:
        raise UsageError(f'{name} "{typed[:40]}" {error}') from None


def daemons_config(
    config: Path | None, state_dir: Path | None, *, dry_run: bool
) -> tuple[StatePaths, Config]:
    """The limits that count are those of the daemon, which may not have loaded an edit."""
    settings = config_or_default(config) if dry_run else required_config(config)
    paths = state_paths(settings, state_dir, dry_run=dry_run)
    check_folder(paths, settings.exchange.table)
    if running := read_running_config(paths):
        settings = running.config
    return paths, on_real_prices(settings) if paths.mode == "paper" else settings


def ask_for(
    typed: Typed,
    paths: StatePaths,
    config: Config,
    options: Mapping[str, object],
    *,
    yes: bool,
    as_json: bool,
) -> None:
    """`options` are those that led to this ledger, for the commands that it suggests."""
    symbol = typed.market(config)
    terms = terms_of(config, paths, symbol, typed.side)

    def proposed() -> Proposal:
        return Proposal(typed.request(symbol, terms.market.pair, time.time()), terms, config, paths)

    proposal = proposed()
    echo("\n".join(proposal_lines(proposal, proposal.check())), err=True)
    if not yes:
        _confirm(typed.side)
        # The answer can take long: the time runs from now, and a limit may have filled up.
        (proposal := proposed()).check()
    paths.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    slot = RequestFiles(paths).add(proposal.request).slot

    where = "".join(
        f" {flag}" if value is True else f" {flag} {shlex.quote(str(value))}"
        for flag, value in options.items()
        if value
    )
    withdrawal = f"`pyca pause {proposal.request.label}{where}` withdraws it"
    if read_daemon(paths).is_running:
        echo("Asked. Waiting for pyca to place the order...", err=True)
    try:
        found = follow(
            slot, paths, config, lambda reason: echo(f"pyca has just started, and is {reason}.", err=True)
        )
    except KeyboardInterrupt:
        echo(f"\nThe request stands, and {withdrawal}.", err=True)
        raise
    if as_json:
        print_json(request_document(found))
    else:
        print(*outcome_lines(found, read_daemon(paths), paths, config.zone, where), sep="\n")
        if not found.is_over:
            print(f"`pyca status{where}` shows how it stands, and {withdrawal}.")
    raise Exit(1 if found.is_over and not found.book.traded.filled else 0)


def _confirm(side: Side) -> None:
    # typer's own prompt writes a space to stdout, which may be JSON.
    echo(f"{side.capitalize()} it? [y/N] ", err=True, nl=False)
    if not (answer := sys.stdin.readline() if sys.stdin else ""):
        raise UsageError("nobody answered, so nothing was asked for", fix="in a script, add --yes")
    if answer.strip().lower() not in ("y", "yes"):
        raise PycaError("nothing was asked for")
