"""A backtest: each rule beside its plain twin, over the whole span and year by year."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from pyca import text
from pyca.backtest.baskets import basket_results
from pyca.backtest.clauses import clause_results, findings
from pyca.backtest.courses import Courses, courses_of, summary_of
from pyca.backtest.replay import Progress, Replay, no_progress, part_of, replay
from pyca.backtest.results import BASIS_POINTS, BacktestResult, Outcome, RuleResult, YearResult
from pyca.backtest.study import Study
from pyca.backtest.wealth import Wealth, stake, stake_worth
from pyca.config.rules import Rule
from pyca.model import ZERO, Side, exact_arithmetic
from pyca.rules.book import Book
from pyca.rules.ladder import quantity_for
from pyca.rules.orders import Fill


def backtest(study: Study, progress: Progress = no_progress) -> BacktestResult:
    twin = study.twin()
    if twin.config.rules == study.config.rules:
        traded = plain = replay(study, progress)
    else:
        traded, plain = replay(study, part_of(progress, 0, 0.6)), replay(twin, part_of(progress, 0.6, 1))
    with exact_arithmetic():
        rules, courses = [], {}
        for rule, twin_rule in zip(study.config.rules, twin.config.rules, strict=True):
            result, courses[rule.name] = _compare(
                _Record(study, rule, traded), _Record(study, twin_rule, plain)
            )
            rules.append(result)
        baskets = basket_results(study.config, rules, courses)
        totals = [
            summary_of([each for each in courses.values() if each.currency == currency])
            for currency in dict.fromkeys(each.currency for each in courses.values())
        ]
    return BacktestResult(study, traded, plain, rules, assumptions(study), baskets, totals)


def assumptions(study: Study) -> list[str]:
    paper = study.config.paper
    return [
        f"Rules act once a candle ({text.duration(study.interval)}), at its open, which is taken as the bid. "
        "The ask is one price step above it.",
        "An order fills in full, at its own price, when a later price trades through it. Touching it is not enough.",
        f"Every fill pays the maker fee of {text.percent(paper.maker_fee)}; "
        f"taking would cost {text.percent(paper.taker_fee)}.",
        "There is no queue, outage or rejection, and orders do not move the market. In a thin market a "
        "stray low or high fills an order here that might not have filled.",
        "Funds are always enough."
        if paper.balances is None
        else "Rules share the funds in [paper] balances.",
    ]


def granted_over_time(rule: Rule, run: Replay, start: float) -> list[tuple[float, Decimal]]:
    """When each part of what it was granted came. A basket's reserve counts by weight, and a payday's part by part."""
    with_reserve = rule.amount.value + rule.reserve_per_slot
    slots = [
        (grant.time, grant.slots * (grant.amount * with_reserve / rule.amount.value))
        for grant in run.grants[rule.name]
    ]
    return [(slots[0][0] if slots else start, rule.reserve * rule.weight), *slots]


class _Record:
    """One rule's part of a replay."""

    def __init__(self, study: Study, rule: Rule, run: Replay) -> None:
        self.study, self.rule, self.run = study, rule, run
        self.book = run.books[rule.name]
        self.grants = granted_over_time(rule, run, study.start)
        self.fills = run.fills_of(rule.name)
        self._fill_times = [fill.time for fill in self.fills]
        self._waits = list(
            _waits([each.time for each in run.grants[rule.name] if each.pace], self._fill_times)
        )

    def between(self, start: float, end: float, close: Decimal) -> Outcome:
        part = slice(bisect_left(self._fill_times, start), bisect_left(self._fill_times, end))
        granted = sum((amount for time, amount in self.grants if start <= time < end), ZERO)
        outcome = _outcome(self.study, self.book, granted, self.fills[part], close)
        return replace(
            outcome, seconds_to_fill=statistics.median(self._waits[part]) if outcome.fills else None
        )


def _waits(grant_times: list[float], fill_times: list[float]) -> Iterator[float]:
    """For each fill, the time since the first slot after the fill before; with none, since that fill."""
    previous = 0.0
    for time in fill_times:
        index = bisect_right(grant_times, previous)
        has_slot = index < len(grant_times) and grant_times[index] <= time
        yield round(time - (grant_times[index] if has_slot else previous or time))
        previous = time


def _outcome(study: Study, book: Book, granted: Decimal, fills: Sequence[Fill], close: Decimal) -> Outcome:
    filled = sum((fill.quantity for fill in fills), ZERO)
    gross = sum((fill.price * fill.quantity for fill in fills), ZERO)
    fees = sum(map(book.fee_in_quote, fills), ZERO)
    sign = book.side.sign
    return Outcome(
        granted=granted,
        spent=sum(map(book.cost_of, fills), ZERO),
        filled=filled,
        gross=gross,
        fees=fees,
        fees_saved=gross * study.config.paper.taker_fee - fees,
        fills=len(fills),
        average_price=Decimal(f"{(gross + sign * fees) / filled:.10g}") if filled else None,
        gain=sign * (filled * close - gross) - fees,
        seconds_to_fill=None,
    )


def _edge_bps(book: Book, outcome: Outcome, twin: Outcome, close: Decimal) -> float:
    granted = outcome.granted * (close if book.in_coins else 1)
    return float((outcome.gain - twin.gain) / granted * BASIS_POINTS) + 0.0 if granted else 0.0


def _compare(record: _Record, twin: _Record) -> tuple[RuleResult, Courses]:
    study, book = record.study, record.book
    candles = study.candles_of(record.rule)
    years = []
    for year, start, end in _years(study):
        if opened := candles.between(start, end):
            close = Decimal(str(opened.close[-1]))
            ours, theirs = record.between(start, end, close), twin.between(start, end, close)
            if ours.granted or ours.fills or theirs.fills:
                lead = _wealth(record.rule, book, ours, theirs, close).lead_percent
                years.append(
                    YearResult(year, close, ours, theirs, _edge_bps(book, ours, theirs, close), lead)
                )

    close = Decimal(str(candles.close[-1]))
    ours, theirs = (each.between(study.start, study.end + 1, close) for each in (record, twin))
    at_once, lump_sum = _lump_sum(record, close)
    staked = stake(record.rule, (ours.granted, theirs.granted), (ours.filled, theirs.filled))
    ways = ((record.fills, ours), (twin.fills, theirs), (at_once, lump_sum))
    courses = courses_of(study, record.rule, book, staked, record.grants, ways)
    summary = summary_of([courses])
    clauses = clause_results(study, record.rule, record.run)
    result = RuleResult(
        book=book,
        last_close=close,
        outcome=ours,
        twin=theirs,
        orders=record.run.orders[book.name],
        twin_orders=twin.run.orders[book.name],
        edge_bps=_edge_bps(book, ours, theirs, close),
        lump_sum=lump_sum,
        lump_sum_edge_bps=_edge_bps(book, lump_sum, theirs, close),
        years=years,
        last_reason=record.run.last_reasons[book.name],
        summary=summary,
        slots=sum(grant.slots for grant in record.run.grants[book.name]),
        clauses=clauses,
        findings=list(findings(study, record.rule, record.run, clauses)),
    )
    return result, courses


def _wealth(rule: Rule, book: Book, ours: Outcome, theirs: Outcome, close: Decimal) -> Wealth:
    """Of a part of the span, in which a rule can spend what it saved earlier."""
    staked = stake(rule, (ours.granted, theirs.granted), (ours.filled, theirs.filled))
    worth = stake_worth(rule, max(staked, ours.spent if book.side is Side.BUY else ours.filled), close)
    return Wealth(worth + ours.gain, worth + theirs.gain, book.pair.quote)


def _years(study: Study) -> Iterator[tuple[int, float, float]]:
    zone = study.config.zone
    first, last = (datetime.fromtimestamp(moment, zone).year for moment in (study.start, study.end - 1))
    for year in range(first, last + 1):
        yield (
            year,
            datetime(year, 1, 1, tzinfo=zone).timestamp(),
            datetime(year + 1, 1, 1, tzinfo=zone).timestamp(),
        )


def _lump_sum(record: _Record, close: Decimal) -> tuple[list[Fill], Outcome]:
    study, book = record.study, record.book
    candles, fee_rate = study.candles[book.symbol], study.config.paper.maker_fee
    time = record.grants[0][0]
    price = Decimal(str(candles.open[min(int(candles.time.searchsorted(time)), len(candles) - 1)]))
    rule, books = record.rule, record.run.books
    granted = (
        sum(books[each.name].sums.granted for each in study.config.groups[rule.table_name]) * rule.weight
    )
    amount = min(granted, rule.total * rule.weight if rule.total else granted)
    quantity = quantity_for(amount, book.unit_cost(price, fee_rate), study.markets[book.symbol])
    fill = Fill("", "", "", book.id, time, price, quantity, price * quantity * fee_rate, book.pair.quote)
    fills = [fill] if quantity else []
    return fills, _outcome(study, book, granted, fills, close)
