"""What the daemon's child processes do.

The trading process imports this module to name the jobs, so each one imports NumPy for itself.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from pyca.clock import SystemClock
from pyca.errors import PycaError
from pyca.exchange.venue import Connect
from pyca.model import DAY, HOUR
from pyca.signals.isolation import cap_memory, yield_to_trading
from pyca.signals.registry import PluginSource

MEMORY_CAP = 2 << 30
_FEW_DAYS = 60  # of candles; with fewer, their lack is the likely reason that a signal has no value


class Reading(TypedDict):
    """What one plugin last said of one market."""

    values: dict[str, float | str]
    as_of: float | None
    missing: dict[str, str]  # why, by signal
    failure: str | None  # why there are no values at all


def failed_reading(why: str) -> Reading:
    return Reading(values={}, as_of=None, missing={}, failure=why)


def reads_other_markets(source: PluginSource) -> bool:
    return source.attribute == "herd" or source.runs_users_code


def sync(
    connect: Connect, path: Path, symbols: Sequence[str], also_stored: bool, exchange: str | None = None
) -> dict[str, str]:
    """Fetch new candles. The result says why, for each of `symbols` that could not be brought up to date."""
    yield_to_trading()
    from pyca.history.store import CandleStore
    from pyca.signals.sync import sync_candles

    cap_memory(MEMORY_CAP)
    store = CandleStore(path, exchange)
    others = []
    if also_stored:
        with suppress(PycaError):  # the sync names any trouble with the store
            others = [series.symbol for series in store.series() if series.interval_seconds == HOUR]
    problems = sync_candles(connect(SystemClock()), store, [*symbols, *others]).problems
    return {symbol: why for symbol, why in problems.items() if symbol in symbols}


def latest_readings(
    work: Sequence[tuple[PluginSource, Sequence[str]]], path: Path, device_spec: str, now: float
) -> dict[str, Any]:
    """Run each plugin on its symbols' stored candles: the device used, and readings by plugin and symbol."""
    yield_to_trading()
    from pyca.history.store import CandleStore
    from pyca.signals.running import Runner, pick_device, why_missing
    from pyca.signals.stored import stored_markets

    wanted = {symbol for _, symbols in work for symbol in symbols}
    only = None if any(reads_other_markets(source) for source, _ in work) else wanted
    try:
        markets = stored_markets(CandleStore(path), only, now).hourly().closed_by(now)
        device = pick_device(device_spec, max(map(len, markets.candles.values()), default=0))
    except PycaError as error:
        return {"problem": str(error)}
    if device.gpu is None:  # CUDA maps more memory than any sensible cap allows
        cap_memory(MEMORY_CAP)

    def read(source: PluginSource, symbol: str) -> Reading:
        candles = markets.candles.get(symbol)
        if not candles:
            return failed_reading(f"there are no {symbol} candles yet")
        try:
            series = Runner(source).run(markets.prices(symbol, device, start=len(candles) - 1))
        except PycaError as error:
            return failed_reading(str(error))
        values = {name: value for name, each in series.items() if (value := each.value(-1)) is not None}
        days = len(candles) * candles.interval_seconds // DAY
        short = f" (there are {days} days of {symbol}; `pyca history import` adds older ones)"
        missing = {
            name: why_missing(name, series[name].signal) + short * (days < _FEW_DAYS)
            for name in series.keys() - values.keys()
        }
        as_of = int(candles.time[-1]) + candles.interval_seconds
        return Reading(values=values, as_of=as_of, missing=missing, failure=None)

    readings: Mapping[str, Mapping[str, Reading]] = {
        source.name: {symbol: read(source, symbol) for symbol in symbols} for source, symbols in work
    }
    return {"device": device.name, "reason": device.reason, "readings": readings}
