"""Draw regimes over the price: python -m benchmarks.regimes_picture PRICES [--out FILE]."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from pyca.config.loading import parse_config
from pyca.history import load
from pyca.signals.series import compute_signals

COLOURS = {"falling": "#f2b08f", "sideways": "#ffffff", "rising": "#a6cdea"}
WILD = "#5b3a82"
CLOSE_UPS = {
    "The crash of March 2020": ("2020-02-01", "2020-05-15"),
    "The rise into January 2021": ("2020-11-15", "2021-03-01"),
}


def draw(axes: Axes, title: str, times, closes, trend, wild) -> None:
    whole_height = {"transform": axes.get_xaxis_transform(), "linewidth": 0, "step": "post"}
    for name, colour in COLOURS.items():
        axes.fill_between(times, 0.06, 1, where=trend == name, color=colour, **whole_height)
    axes.fill_between(times, 0, 0.045, where=wild, color=WILD, **whole_height)
    axes.plot(times, closes, color="#1a1a1a", linewidth=0.8)
    axes.set_yscale("log")
    axes.set_title(title, loc="left")
    axes.margins(x=0, y=0.12)
    steps = (1, 2, 5) if closes.max() > 5 * closes.min() else (1, 2, 3, 4, 5, 6, 8)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    dates = AutoDateLocator(minticks=3, maxticks=9)
    axes.xaxis.set_major_locator(dates)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(dates, show_offset=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", help="hourly BTC/USD candles that cover 2020 and early 2021")
    parser.add_argument("--out", type=Path, default=Path("docs/images/regimes.png"))
    parser.add_argument("--method", default="kmeans")
    arguments = parser.parse_args()

    candles = load(arguments.prices).resampled(3600)
    config = parse_config({"analytics": {"regimes": {"method": arguments.method}}})
    market = compute_signals(config, {"btcusd": candles}, ["regimes"]).markets["btcusd"]
    trend, volatility = (
        np.array([*series.labels, ""])[series.values]
        for series in (market.series["regimes.trend"], market.series["regimes.volatility"])
    )
    times = market.close_times.astype("datetime64[s]")
    columns = (times, candles.close, trend, volatility == "wild")

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    panels = figure.subplot_mosaic([["all", "all"], list(CLOSE_UPS)])
    draw(panels["all"], "BTC/USD, with each hour's regime as it was known at the time", *columns)
    for title, (first, last) in CLOSE_UPS.items():
        shown = (times >= np.datetime64(first)) & (times < np.datetime64(last))
        draw(panels[title], title, *(column[shown] for column in columns))
    keys = [Patch(facecolor=colour, edgecolor="#888888", label=name) for name, colour in COLOURS.items()]
    keys.append(Patch(color=WILD, label="wild (the strip is empty when calm)"))
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(arguments.out, dpi=120)


if __name__ == "__main__":
    main()
