"""One market at one moment: every signal with its meaning, and what followed each regime."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from itertools import product

import numpy as np

from pyca.analytics import SummaryStats, log1p, summary_stats
from pyca.analytics._plugin import Signal
from pyca.analytics.device import Device
from pyca.config.settings import Config
from pyca.history.candles import Candles
from pyca.model import DAY
from pyca.signals.first_run import compiling_side_by_side
from pyca.signals.isolation import ChildFailed, IsolatedCall, yield_to_trading
from pyca.signals.regime_profiles import RegimeProfile, regime_profiles
from pyca.signals.registry import BUILT_IN, PluginSource, find_plugin, plugin_of, signals_in_use
from pyca.signals.running import Markets, PluginFailed, Runner, Series
from pyca.signals.series import MarketSignals

PLUGIN_TIME_LIMIT = 60


@dataclass(frozen=True, slots=True)
class Explained:
    name: str
    value: float | str | None
    unit: str
    shown: str
    sentence: str


@dataclass(frozen=True, slots=True)
class RegimeReturns:
    """Log returns of the candles that came next; the regime's own would only restate its name."""

    trend: str
    volatility: str
    candles: int
    share: float
    mean_per_day: float
    standard_error: float | None  # of that mean
    volatility_per_year: float
    skewness: float | None
    kurtosis: float | None


@dataclass(frozen=True, slots=True)
class Analysis:
    signals: list[Explained]
    regimes: list[RegimeReturns]
    failures: list[str]
    regime_series: MarketSignals | None = None
    profiles: Sequence[RegimeProfile] = ()


def analyze(
    config: Config, markets: Markets, symbol: str, plugins: Iterable[str], device: Device
) -> Analysis:
    """`markets` are hourly, and end at the moment of interest."""
    sources = [find_plugin(config, plugin) for plugin in plugins]
    on_cpu = {source.attribute for source in sources if source.is_built_in and not device.gpu}
    with compiling_side_by_side(on_cpu if len(markets.candles) > 1 else on_cpu - {"herd"}):
        return _analyze(config, markets, symbol, sources, device)


def _analyze(
    config: Config, markets: Markets, symbol: str, sources: list[PluginSource], device: Device
) -> Analysis:
    analysis = Analysis([], [], [])
    for source in sources:
        if not source.runs_users_code:
            signals, series, failure = _run(source, markets, symbol, device, analysis.failures)
            if "regimes.trend" in series:
                candles = markets.candles[symbol]
                analysis.regimes.extend(_regime_returns(candles, series))
                market = MarketSignals(candles.time + candles.interval_seconds, series)
                # Without a candle for each day, spells cannot be counted in days.
                profiles = (
                    regime_profiles(candles, market) if candles.interval_seconds <= DAY and candles else []
                )
                analysis = replace(analysis, regime_series=market, profiles=profiles)
        else:
            signals, failure = _run_apart(source, markets, symbol, device)
        if failure:
            analysis.failures.append(failure)
            read = (name for name in signals_in_use(config, symbol) if plugin_of(name) == source.name)
            signals = signals or [_failed(name, failure) for name in sorted(read)]
        analysis.signals.extend(signals)
    return analysis


def _run(
    source: PluginSource, markets: Markets, symbol: str, device: Device, warnings: list[str]
) -> tuple[list[Explained], dict[str, Series], str | None]:
    # Only the table of regimes needs a whole series.
    whole = f"{source.location}:{source.attribute}" == BUILT_IN["regimes"]
    start = 0 if whole else max(0, len(markets.candles[symbol]) - 1)
    declared: Mapping[str, Signal] = {}
    try:
        runner = Runner(source)
        declared = runner.signals
        warnings += runner.warnings
        series = runner.run(markets.prices(symbol, device, start))
    except PluginFailed as failure:
        return [_failed(name, str(failure)) for name in declared], {}, str(failure)
    values = {name: each.value(-1) if len(each.values) else None for name, each in series.items()}
    return [_explain(name, declared[name], value) for name, value in values.items()], series, None


def _run_apart(
    source: PluginSource, markets: Markets, symbol: str, device: Device
) -> tuple[list[Explained], str | None]:
    """As the daemon would, but with what the plugin prints left in view."""
    call = IsolatedCall(_run_for_parent, source, markets, symbol, device, show_output=True)
    try:
        signals, failure = call.result(PLUGIN_TIME_LIMIT)
    except ChildFailed as error:
        return [], f"plugin {source.name} {error}"
    return [Explained(**each) for each in signals], failure


def _run_for_parent(source: PluginSource, markets: Markets, symbol: str, device: Device) -> object:
    yield_to_trading()
    signals, _, failure = _run(source, markets, symbol, device, [])
    return list(map(asdict, signals)), failure


def _failed(name: str, why: str) -> Explained:
    return Explained(name, None, "", "-", f"No value: {why}.")


def _explain(name: str, signal: Signal, value: float | str | None) -> Explained:
    if value is None:
        why = f"it needs {signal.needs}" if signal.needs else "the plugin gave none for this candle"
        return Explained(name, None, signal.unit, "-", f"No value: {why}.")
    if isinstance(value, str):
        shown = in_words = value
    else:
        shown = f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
        in_words = f"{value:.2%}" if signal.unit == "fraction" else shown
    return Explained(name, value, signal.unit, shown, signal.meaning.replace("{value}", in_words))


def _regime_returns(candles: Candles, series: Mapping[str, Series]) -> list[RegimeReturns]:
    trend, volatility = series["regimes.trend"], series["regimes.volatility"]
    returns = log1p(np.diff(candles.close) / candles.close[:-1])
    unbroken = np.diff(candles.time) < 1.5 * candles.interval_seconds
    moments = {}
    for (i, direction), (j, mood) in product(enumerate(trend.labels), enumerate(volatility.labels)):
        chosen = unbroken & (trend.values[:-1] == i) & (volatility.values[:-1] == j)
        if chosen.any():
            moments[direction, mood] = summary_stats(returns[chosen])
    if not moments:
        return []
    overall = moments["all", "all"] = reduce(SummaryStats.merge, moments.values())
    per_day = DAY / candles.interval_seconds
    return [
        RegimeReturns(
            *names,
            candles=int(each.n),
            share=float(each.n / overall.n),
            mean_per_day=float(each.mean * per_day),
            standard_error=float(each.std / np.sqrt(each.n - 1) * per_day) if each.n > 1 else None,
            volatility_per_year=float(each.std * np.sqrt(365 * per_day)),
            skewness=float(each.skewness) if each.max > each.min else None,
            kurtosis=float(each.kurtosis) if each.max > each.min else None,
        )
        for names, each in moments.items()
    ]
