"""Keeping the candle store up to date from the exchange."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pyca.config.settings import Config
from pyca.errors import PycaError
from pyca.exchange import Exchange
from pyca.exchange.venues import venue_of
from pyca.history.candles import VALUE_COLUMNS, Candles
from pyca.history.cleaning import clean
from pyca.history.store import CandleStore
from pyca.model import DAY, HOUR
from pyca.text import counted, duration, iso

SYNCED_INTERVALS = (HOUR, DAY)
_FOR_EVERY_SIGNAL = 60  # days of hourly candles, with the default windows


@dataclass(frozen=True, slots=True)
class SyncResult:
    added: dict[str, dict[int, int]] = field(default_factory=dict)  # by symbol, then by interval
    problems: dict[str, str] = field(default_factory=dict)  # by symbol: why it is not up to date
    warnings: list[str] = field(default_factory=list)  # mended candles, and conflicts with stored ones


def sync_candles(exchange: Exchange, store: CandleStore, symbols: Iterable[str]) -> SyncResult:
    """Add each symbol's recent hourly and daily candles. One symbol's failure does not stop the others."""
    result = SyncResult()
    for symbol in dict.fromkeys(symbols):
        for interval in SYNCED_INTERVALS:
            try:
                added = _sync_series(exchange, store, symbol, interval, result.warnings)
            except PycaError as error:
                result.problems.setdefault(symbol, str(error))
            else:
                result.added.setdefault(symbol, {})[interval] = added
    return result


def short_histories(config: Config, store: CandleStore) -> Iterator[tuple[str, str]]:
    """The cause and the fix, for each market whose signals need older candles than its exchange serves."""
    if (fix := venue_of(config).older_candles) is None:
        return
    needs: dict[str, set[str]] = {}
    for rule in config.rules:
        # Indicators read daily candles, of which there are plenty.
        if rule.enabled and (names := {each for each in rule.signals if not each.startswith("indicators.")}):
            needs.setdefault(rule.symbol, set()).update(names)
    for symbol, names in needs.items():
        if HOUR in store.intervals(symbol):
            times = store.load(symbol, HOUR).time
            recent = times[times > times[-1] - _FOR_EVERY_SIGNAL * DAY]
            # A file of a quiet market has no row for an hour without trades.
            if (days := len(set((recent // DAY).tolist()))) < _FOR_EVERY_SIGNAL:
                cause = (
                    f"{symbol} has hourly candles for {days} of the last {_FOR_EVERY_SIGNAL} days, so "
                    f"{' and '.join(sorted(names))} may have no value yet, or differ from a backtest's"
                )
                yield (
                    cause,
                    f"keep pyca running, which adds them as they come, or {fix.format(symbol=symbol)}",
                )


def _sync_series(
    exchange: Exchange, store: CandleStore, symbol: str, interval: int, warnings: list[str]
) -> int:
    fetched = Candles.from_rows(exchange.candles(symbol, interval), interval)
    candles, notes = clean(fetched.time, {name: getattr(fetched, name) for name in VALUE_COLUMNS}, interval)
    merge = store.merge(symbol, candles)
    if merge.first_conflict is not None:
        notes.append(
            f"kept {counted(merge.conflicts, 'stored candle')} for which the exchange has other values, "
            f"from {iso(merge.first_conflict)}"
        )
    warnings.extend(f"{symbol} {duration(interval)}: {note}" for note in notes)
    return merge.added
