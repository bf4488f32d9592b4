"""Whether a search's best setting holds on each market: its own, and others that had no say in choosing it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pyca import text
from pyca.backtest.grid import Axis, Grid
from pyca.backtest.results import MarketResult, Showing, TuneResult, Verdict
from pyca.backtest.spa import SIGNIFICANCE
from pyca.backtest.study import Study, prepare_study
from pyca.backtest.tuning import tune
from pyca.backtest.verdict import LEAST_EDGE_BPS
from pyca.config.loading import parse_config
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.currencies import CASH
from pyca.signals.running import Markets

_SUMS = ("amount", "total", "max_order", "reserve", "reserve_per_slot", "max_reserve")
_NO_LIMIT = {"per_day": 10**9}


def on_each_market(
    result: TuneResult,
    grid: Grid,
    history: Markets,
    others: Sequence[str],
    start: float | None = None,
    end: float | None = None,
) -> TuneResult:
    """The result with its `markets`. A winner that does not hold on one of `others` is no winner."""
    rules = [rule for rule in result.study.config.rules if rule.name in grid.rule_names]
    markets = list(_own_markets(result, grid, rules))
    warnings = list(result.study.adjustments)
    for symbol in others:
        in_span = history.candles[symbol].closed_by(end or float("inf")).between(start, None)
        if reason := _why_unmovable(rules) or (None if in_span else "it has no candles between those dates"):
            warnings.append(f"the best setting was not tried on {symbol}, as {reason}")
            continue
        document = _moved(result, grid, rules, symbol, float(in_span.open[0]))
        study = prepare_study(_config_of(document, result.study.config), history, start, end)
        alone = tune(study, _grid_of_one(document, study.config.rules), confirm=False)
        markets.append(_market_result(symbol, alone, alone.p_value, chosen_here=False))
        warnings += (f"on {symbol}: {each}" for each in study.warnings if each not in result.study.warnings)

    has_failed = any(
        not each.chosen_here and each.showing in (Showing.MAY_BE_LUCK, Showing.NOT_AHEAD) for each in markets
    )
    return replace(
        result,
        study=replace(result.study, adjustments=tuple(warnings)),
        markets=markets,
        verdict=Verdict.NOT_EVERYWHERE if result.beats_plain and has_failed else result.verdict,
    )


def _own_markets(result: TuneResult, grid: Grid, rules: Sequence[Rule]) -> Iterator[MarketResult]:
    """Having been chosen here, the setting can hold only if the whole search passed."""
    by_market: dict[str, list[Rule]] = {}
    for rule in rules:
        by_market.setdefault("+".join(rule.weights), []).append(rule)
    search_p = result.p_value if result.beats_plain else 1.0
    for symbol, traded in by_market.items():
        alone = result
        if len(by_market) > 1:
            document = _document(result, grid, traded)
            alone = tune(result.study, _grid_of_one(document, traded), confirm=False)
        market = _market_result(symbol, alone, max(alone.p_value, search_p), chosen_here=True)
        yield replace(market, p_value=max(alone.p_value, result.p_value))


def _market_result(symbol: str, result: TuneResult, p_value: float, *, chosen_here: bool) -> MarketResult:
    if result.verdict is Verdict.TOO_LITTLE_HISTORY:
        showing = Showing.TOO_LITTLE_HISTORY
    elif result.best_edge_bps < LEAST_EDGE_BPS:
        showing = Showing.NOT_AHEAD
    else:
        showing = Showing.HOLDS if p_value <= SIGNIFICANCE else Showing.MAY_BE_LUCK
    start, end = _span(result.study, symbol.split("+"))
    lead = result.best_wealth.lead_percent
    return MarketResult(symbol, chosen_here, start, end, result.best_edge_bps, lead, p_value, showing)


def _span(study: Study, symbols: Sequence[str]) -> tuple[int, int]:
    return max(int(study.candles[each].time[0]) for each in symbols), min(map(study.end_of, symbols))


def _why_unmovable(rules: Sequence[Rule]) -> str | None:
    if any(rule.basket for rule in rules):
        return "a basket names its own markets"
    if len({rule.symbol for rule in rules}) > 1:
        return "it is for rules on several markets"
    if bounded := next((rule for rule in rules if rule.bound is not None), None):
        return f"its `{bounded.bound_key}` is a price of {bounded.symbol}"
    return None


def _document(result: TuneResult, grid: Grid, rules: Sequence[Rule]) -> dict[str, Any]:
    """A config of these rules alone, at the best setting."""
    config = result.study.config
    limits = {currency: limit.model_dump(exclude_none=True) for currency, limit in config.limits.items()}
    document: dict[str, Any] = {"timezone": config.timezone, "limits": limits}
    for name, side in {rule.table_name: rule.side for rule in rules}.items():
        document.setdefault(side.value, []).append(grid.table(name, result.best_index))
    return document


def _moved(
    result: TuneResult, grid: Grid, rules: Sequence[Rule], symbol: str, price: float
) -> dict[str, Any]:
    """The same rules on another market. A sum in coins becomes as many of its coins as are worth the same."""
    config, document = result.study.config, _document(result, grid, rules)
    own, pair = config.pair(rules[0].symbol), config.pair(symbol)
    is_alike = own.quote == pair.quote or {own.quote, pair.quote} <= CASH
    document["limits"][pair.quote] = document["limits"][own.quote] if is_alike else _NO_LIMIT
    ratio = Decimal(f"{result.study.candles[rules[0].symbol].open[0] / price:.3g}")
    for rule in rules:
        table = next(each for each in document[rule.side.value] if each["name"].strip() == rule.name)
        table["symbol"] = symbol
        table.pop("keep", None)
        for key in table.keys() & _SUMS if rule.amount.coin else ():
            coins = (rule.amount.value if key == "amount" else getattr(rule, key)) * ratio
            table[key] = f"{text.plain(coins)} {pair.base}" if key in ("amount", "total") else coins
    return document


def _config_of(document: dict[str, Any], around: Config) -> Config:
    """With the same signals and fees, and funds that are always enough."""
    paper = around.paper.model_copy(update={"balances": None})
    parsed = parse_config(document)
    return around.model_copy(
        update={"buy": parsed.buy, "sell": parsed.sell, "limits": parsed.limits, "paper": paper}
    )


def _grid_of_one(document: dict[str, Any], rules: Sequence[Rule]) -> Grid:
    steps = {rule.table_name: rule.steps for rule in rules}
    return Grid(document, [Axis(name, ("steps",), (count,)) for name, count in steps.items()])
