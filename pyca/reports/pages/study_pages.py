"""The pages of `pyca backtest --out` and `pyca tune --out`."""

from functools import partial
from pathlib import Path
from typing import Any

from pyca import text
from pyca.backtest import advice
from pyca.backtest.results import BacktestResult, RuleResult, TuneResult, Verdict
from pyca.backtest.study import Study
from pyca.reports import plan
from pyca.reports.output import replacing
from pyca.reports.pages.activity import Trades
from pyca.reports.pages.charts import Charts, Columns, charts_of
from pyca.reports.pages.heat_maps import heat_maps
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import changes_of
from pyca.reports.pages.rendering import Tile, render, signed_bps
from pyca.reports.pages.twin import Comparison, is_plain
from pyca.reports.rule_status import short_time

_VERDICTS = {
    Verdict.BEATS_PLAIN: "Beats plain DCA",
    Verdict.NO_EDGE: "No edge",
    Verdict.NOT_REPEATED: "Did not repeat",
    Verdict.NOT_TIMING: "Not by timing",
    Verdict.NOT_EVERYWHERE: "Not on every market",
    Verdict.TOO_LITTLE_HISTORY: "Too little history",
}


def write_backtest_page(result: BacktestResult, path: Path) -> None:
    config = result.study.config
    plans = {rule.name: [plan.headline(rule, config), *plan.details(rule, config)] for rule in config.rules}
    plain = {rule.name for rule in config.rules if is_plain(rule)}
    charts = {rule.book.name: _charts(result, rule, rule.book.name in plain) for rule in result.rules}
    _write(path, "backtest.html", result.study, result=result, plans=plans, charts=charts, has_charts=True)


def write_tune_page(result: TuneResult, path: Path) -> None:
    tiles = [
        Tile(
            "Verdict", _VERDICTS[result.verdict], f"of {text.counted(result.edges_bps.size, 'setting')} tried"
        ),
        Tile(
            "Edge out of sample",
            signed_bps(result.edge_bps) if result.folds else "-",
            "chosen on the past, scored on what followed",
        ),
        Tile("p-value", f"{result.p_value:.3f}", "how often luck alone gives so good a best"),
        Tile("Best in sample", signed_bps(result.best_edge_bps), "flattered by the search"),
    ]
    _write(
        path,
        "tune.html",
        result.study,
        result=result,
        tiles=tiles,
        maps=heat_maps(result),
        summary=advice.summary(result),
    )


def _write(path: Path, template: str, study: Study, **values: Any) -> None:
    when = partial(short_time, zone=study.config.zone)
    candles = text.counted(max(map(len, study.candles.values())), "candle")
    span = f"{candles} of {text.duration(study.interval)}, from {when(study.start)} to {when(study.end)}"
    page = render(template, study=study, span=span, when=when, **values)
    with replacing(path) as file:
        file.write(page)


def _charts(result: BacktestResult, rule: RuleResult, is_plain: bool) -> Charts | None:
    study, book = result.study, rule.book
    own, plain = (Trades.of(run.fills_of(book.name), book) for run in (result.replay, result.twin_replay))
    last = float(rule.last_close)
    stake = float(book.sums.granted) * (last if book.in_coins else 1)
    candles, slots = study.candles[book.symbol], len(result.replay.grants[book.name])
    start, prices = float(candles.time[0]), PriceLine.of(candles)
    comparison = None
    if stake and not is_plain:
        comparison = Comparison(book.side.sign, own, plain, stake, last, start, slots)
    columns = Columns.over(start, max([prices.time[-1], *own.time[-1:], *plain.time[-1:]]), study.config.zone)
    return charts_of(book, columns, own, prices, changes_of(study.signals.markets[book.symbol]), comparison)
