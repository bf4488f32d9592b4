"""A basket's members, added up. With `rebalance`, only their sum can be set against the twin's."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from pyca.backtest.courses import Courses, summary_of
from pyca.backtest.results import BASIS_POINTS, BasketResult, CoinShare, Outcome, RuleResult
from pyca.backtest.wealth import Summary
from pyca.config.settings import Config
from pyca.model import ZERO

_ADDED = ("granted", "spent", "gross", "fees", "fees_saved", "gain")


def basket_results(
    config: Config, results: Sequence[RuleResult], courses: Mapping[str, Courses]
) -> list[BasketResult]:
    by_name = {result.book.name: result for result in results}
    return [
        _basket(
            name,
            [by_name[rule.name] for rule in rules],
            [float(rule.weight) for rule in rules],
            summary_of([courses[rule.name] for rule in rules]),
        )
        for name, rules in config.baskets.items()
    ]


def _basket(
    name: str, members: Sequence[RuleResult], weights: Sequence[float], summary: Summary
) -> BasketResult:
    outcome = _together([member.outcome for member in members])
    twin = _together([member.twin for member in members])
    lump_sum = _together([member.lump_sum for member in members])
    shares = _shares([member.outcome.filled * member.last_close for member in members])
    twin_shares = _shares([member.twin.filled * member.last_close for member in members])
    coins = list(map(CoinShare, members, weights, shares, twin_shares))
    return BasketResult(
        name, coins, outcome, twin, lump_sum, _edge(outcome, twin), _edge(lump_sum, twin), summary
    )


def _together(outcomes: Sequence[Outcome]) -> Outcome:
    sums = {field: sum((getattr(each, field) for each in outcomes), ZERO) for field in _ADDED}
    fills = sum(each.fills for each in outcomes)
    return Outcome(**sums, fills=fills, filled=ZERO, average_price=None, seconds_to_fill=None)


def _shares(worths: Sequence[Decimal]) -> list[float]:
    whole = sum(worths)
    return [float(worth / whole) if whole else 0.0 for worth in worths]


def _edge(outcome: Outcome, twin: Outcome) -> float:
    return (
        float((outcome.gain - twin.gain) / outcome.granted * BASIS_POINTS) + 0.0 if outcome.granted else 0.0
    )
