"""The pages of `pyca backtest --out` and `pyca tune --out`."""

from functools import partial
from pathlib import Path
from typing import Any

from pyca import text
from pyca.backtest import advice, telling
from pyca.backtest.results import BacktestResult, RuleResult, TuneResult, Verdict
from pyca.backtest.study import Study
from pyca.reports import plan
from pyca.reports.output import replacing
from pyca.reports.pages.activity import Trades
from pyca.reports.pages.charts import Charts, Columns, charts_of
from pyca.reports.pages.heat_maps import heat_maps
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import changes_of
from pyca.reports.pages.rendering import render
from pyca.reports.pages.twin import Comparison, is_plain
from pyca.reports.rule_status import short_time


def write_backtest_page(result: BacktestResult, path: Path) -> None:
    config = result.study.config
    plans = {
        name: f"{plan.headline(rule, config)}. It {'; '.join(plan.details(rule, config))}."
        for name, (rule, *_) in config.groups.items()
    }
    # Rebalancing moves money between a basket's coins, so one coin has no lead of its own.
    no_lead = {rule.name for rule in config.rules if is_plain(rule) or rule.rebalance}
    charts = {rule.book.name: _charts(result, rule, rule.book.name in no_lead) for rule in result.rules}
    values = {"result": result, "telling": telling, "plans": plans, "charts": charts}
    _write(path, "backtest.html", result.study, has_charts=True, **values)


def write_tune_page(result: TuneResult, path: Path, command: str | None = None) -> None:
    """`command` repeats the search, and writes its winner into the config."""
    is_told = result.verdict is not Verdict.TOO_LITTLE_HISTORY
    maps = heat_maps(result) if is_told else []
    values = {"result": result, "advice": advice, "is_told": is_told, "maps": maps, "command": command}
    _write(path, "tune.html", result.study, **values)


def _write(path: Path, template: str, study: Study, **values: Any) -> None:
    when = partial(short_time, zone=study.config.zone)
    candles = text.counted(max(map(len, study.candles.values())), "candle")
    span = f"{candles} of {text.duration(study.interval)}, from {when(study.start)} to {when(study.end)}"
    page = render(template, study=study, span=span, day=partial(text.day, zone=study.config.zone), **values)
    with replacing(path) as file:
        file.write(page)


def _charts(result: BacktestResult, rule: RuleResult, has_no_lead: bool) -> Charts | None:
    study, book = result.study, rule.book
    own, plain = (Trades.of(run.fills_of(book.name), book) for run in (result.replay, result.twin_replay))
    last = float(rule.last_close)
    stake = float(book.sums.granted) * (last if book.in_coins else 1)
    candles, slots = study.candles[book.symbol], len(result.replay.grants[book.name])
    start, prices = float(candles.time[0]), PriceLine.of(candles)
    comparison = None
    if stake and not has_no_lead:
        comparison = Comparison(book.side.sign, own, plain, stake, last, start, slots)
    columns = Columns.over(start, max([prices.time[-1], *own.time[-1:], *plain.time[-1:]]), study.config.zone)
    return charts_of(book, columns, own, prices, changes_of(study.signals.markets[book.symbol]), comparison)
