"""The output of `pyca analyze`. Import it inside the command: it loads NumPy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from pyca.analytics.device import Device
from pyca.cli.views.output import console, print_json, print_rows
from pyca.config.settings import Config
from pyca.history.candles import Candles
from pyca.history.cleaning import describe_jumps
from pyca.signals.running import Markets
from pyca.text import counted, duration, iso, price

if TYPE_CHECKING:  # it loads numba, which a mistyped option need not wait for
    from pyca.signals.analysis import Analysis, RegimeReturns


@dataclass(frozen=True, slots=True)
class Subject:
    symbol: str
    candles: Candles  # as given, up to `as_of`
    markets: Markets  # as plugins see them
    as_of: int
    is_demo: bool
    unnamed_file: str | None = None  # nothing says which market this file holds, so `symbol` is the config's

    @property
    def warnings(self) -> list[str]:
        return describe_jumps(self.candles)

    @property
    def last_close_at(self) -> int:
        return int(self.candles.time[-1]) + self.candles.interval_seconds


def print_document(subject: Subject, analysis: "Analysis", device: Device) -> None:
    print_json(
        {
            "symbol": subject.symbol,
            "symbol_is_assumed": subject.unnamed_file is not None,
            "device": device.name,
            "as_of": iso(subject.as_of),
            "last_close_at": iso(subject.last_close_at),
            "signals": {each.name: each.value for each in analysis.signals},
            "units": {each.name: each.unit or None for each in analysis.signals},
            "meanings": {each.name: each.sentence for each in analysis.signals},
            "regimes": list(map(asdict, analysis.regimes)),
            "regime_profiles": list(map(asdict, analysis.profiles)),
            "problems": analysis.failures,
            "warnings": subject.warnings,
        }
    )


def print_tables(subject: Subject, analysis: "Analysis", device: Device, config: Config) -> None:
    out = console()
    candles, seen = subject.candles, subject.markets.candles[subject.symbol]
    joined = "" if seen.interval_seconds == candles.interval_seconds else f", joined into {len(seen):,}"
    market = " in the demo's market" if subject.is_demo else ""
    close = price(Decimal(candles.close[-1]))
    out.print(
        f"{subject.unnamed_file or subject.symbol}{market} as of {iso(subject.as_of)}, last close {close}"
    )
    out.print(
        f"{counted(len(candles), 'candle')} of {duration(candles.interval_seconds)}{joined}, on {device}"
    )
    if (age := subject.as_of - subject.last_close_at) > config.analytics.stale_after:
        out.print(
            f"The last candle closed {duration(age)} before that: to a rule, these values would be stale."
        )
    if others := [symbol for symbol in subject.markets.candles if symbol != subject.symbol]:
        out.print(f"Also here: {', '.join(others)}. Choose one with --symbol.")

    signals = [(each.name, each.shown, each.unit, each.sentence) for each in analysis.signals]
    print_rows(("Signal", "Value", "Unit", "Meaning"), signals, numbers=("Value",))
    if analysis.regimes:
        out.print("Returns of the next candle, after each regime")
        numbers = ("Candles", "Share", "Mean a day", "Volatility a year", "Skewness", "Kurtosis")
        print_rows(("Regime", *numbers), list(map(_regime_cells, analysis.regimes)), numbers=numbers)
        out.print(
            "A mean within about twice its standard error (±) could be chance. `pyca tune` tests a rule, "
            "and `--out FILE` draws the regimes."
        )


def _regime_cells(row: "RegimeReturns") -> Sequence[str]:
    error = "" if row.standard_error is None else f" ±{row.standard_error:.2%}"
    return (
        "all" if row.trend == "all" else f"{row.trend}, {row.volatility}",
        f"{row.candles:,}",
        f"{row.share:.0%}",
        f"{row.mean_per_day:+.2%}{error}",
        f"{row.volatility_per_year:.0%}",
        *("-" if each is None else f"{each:.2f}" for each in (row.skewness, row.kurtosis)),
    )
