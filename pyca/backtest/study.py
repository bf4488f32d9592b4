"""What a backtest or a search runs on: a config, its candles and its signals, fitted to each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Self

from pyca.config.rules import Rule
from pyca.config.settings import Alerts, Config
from pyca.errors import PycaError
from pyca.exchange.paper.markets import offline_market
from pyca.history.candles import Candles
from pyca.history.cleaning import describe_jumps
from pyca.model import HOUR, ZERO, Market, Side
from pyca.rules.ladder import round_down
from pyca.rules.schedule import Schedule
from pyca.signals.running import Markets
from pyca.signals.series import SignalHistory, compute_signals
from pyca.text import duration, iso

_FINEST_AMOUNT = Decimal("1e-12")


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    config: Config  # its enabled rules only, each held to the span of its candles
    candles: Mapping[str, Candles]  # by symbol: those that are traded on, all of one length
    markets: Mapping[str, Market]
    signals: SignalHistory
    floors: tuple[Rule, ...] = ()  # disabled sells, whose `keep` still binds the others
    adjustments: tuple[str, ...] = ()  # what had to be changed to make them fit
    written: tuple[Rule, ...] = ()  # the rules before they were fitted

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.adjustments, *self.signals.warnings, *_misfits(self))

    @property
    def interval(self) -> int:
        return next(iter(self.candles.values())).interval_seconds

    @property
    def start(self) -> int:
        return min(int(each.time[0]) for each in self.candles.values())

    @property
    def end(self) -> int:
        return max(map(self.end_of, self.candles))

    def end_of(self, symbol: str) -> int:
        return int(self.candles[symbol].time[-1]) + self.interval

    def candles_of(self, rule: Rule) -> Candles:
        """A basket's end together, so that its coins are valued on one day."""
        return self.candles[rule.symbol].closed_by(min(map(self.end_of, rule.weights)))

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        return replace(self, config=with_rules(self.config, rules))

    def between(self, start: int, end: int) -> Self | None:
        """The same plan, begun afresh. None if a market has no candle in that time."""
        candles = {symbol: each.closed_by(end).between(start, None) for symbol, each in self.candles.items()}
        if not all(candles.values()):
            return None
        part = replace(self, candles=candles, markets=_markets(candles))
        return part.with_rules(map(part.fitted, self.written))

    def fitted(self, rule: Rule) -> Rule:
        """The rule as it can be replayed: only while its market, or each of its basket's, has candles."""
        schedule = Schedule.of(rule, self.config)
        first = max(int(self.candles[symbol].time[0]) for symbol in rule.weights)
        last = min(map(self.end_of, rule.weights))
        changes: dict[str, object] = {}
        if first > max(self.start, schedule.start or 0):
            changes["start"] = datetime.fromtimestamp(first, UTC)
        if last < min(self.end, schedule.end or self.end):
            changes["end"] = datetime.fromtimestamp(last, UTC)
            # Its slots keep their size, and its total is not squeezed into the time that has candles.
            changes["amount"] = rule.amount._replace(slots=None)
        if rule.max_move is not None and HOUR % self.interval:
            changes["max_move"] = None
        return rule.model_copy(update=changes)

    def slot_count(self, rule: Rule) -> int:
        """The slots that are released by the last candle's open."""
        last_open = int(self.candles[rule.symbol].time[-1])
        return Schedule.of(rule, self.config).due(None, self.start, last_open).slots

    def plain_twin(self, rule: Rule) -> Rule:
        """The same slots and cash with no discount, bound, tilt or rebalancing. Its name and jitter stay."""
        share = (
            round_down(rule.reserve / max(self.slot_count(rule), 1), _FINEST_AMOUNT) if rule.reserve else ZERO
        )
        amount = rule.amount._replace(value=rule.amount.value + rule.reserve_per_slot + share)
        plain = {"discount": ZERO, "bound": None, "max_move": None, "when": ()}
        return rule.with_fixed_weights().model_copy(
            update={**plain, "amount": amount, "reserve": ZERO, "reserve_per_slot": ZERO}
        )

    def twin(self) -> Self:
        return self.with_rules(map(self.plain_twin, self.config.rules))


def with_rules(config: Config, rules: Iterable[Rule]) -> Config:
    listed = list(rules)
    sides = {side.value: tuple(rule for rule in listed if rule.side is side) for side in Side}
    return config.model_copy(update=sides)


def prepare_study(
    config: Config,
    history: Markets,
    start: float | None = None,
    end: float | None = None,
    *,
    variants: Iterable[Rule] = (),
    device: str | None = None,
) -> Study:
    """Trade on the candles that open from `start` and close by `end`; signals see earlier ones too.

    `history` must hold the market of every enabled rule. `variants` are rules whose signals are needed too.
    """
    rules = [rule for rule in config.rules if rule.enabled]
    if not rules:
        raise PycaError(f"{config.path or 'the config'} has no enabled rule to test")
    known = history if end is None else history.closed_by(end)
    warnings: list[str] = []
    candles = _of_one_length(
        {rule.symbol: known.candles[rule.symbol].with_ranges() for rule in rules}, warnings
    )
    for symbol, each in candles.items():
        candles[symbol] = each.between(start, None)
        if not candles[symbol]:
            raise PycaError(f"{symbol} has no candles between those dates; {_span(history.candles[symbol])}")

    present = {symbol: each for symbol, each in known.candles.items() if each}
    signals = compute_signals(
        with_rules(config, [*rules, *variants]), present, None, device, daily=known.daily
    )
    markets = _markets(candles)
    # Alerts have no part in a replay, and their URLs are secrets that must not travel to a cluster.
    study = Study(config.model_copy(update={"alerts": Alerts(low_funds=0)}), candles, markets, signals)
    fitted = list(map(study.fitted, rules))
    warnings += (
        f"{rule.name}: max_move needs hourly candles, and is left out on candles of {duration(study.interval)}"
        for rule, kept in zip(rules, fitted, strict=True)
        if rule.max_move != kept.max_move
    )
    for symbol, each in candles.items():
        # Signals look back past the first day of trading.
        seen = known.candles[symbol] if signals.markets[symbol].series else each
        warnings += (f"{symbol}: {jump}" for jump in describe_jumps(seen))
    floors = tuple(rule for rule in config.floors if not rule.enabled)
    return replace(study.with_rules(fitted), floors=floors, adjustments=tuple(warnings), written=tuple(rules))


def _markets(candles: Mapping[str, Candles]) -> dict[str, Market]:
    return {symbol: offline_market(symbol, each.close[0]) for symbol, each in candles.items()}


def _of_one_length(candles: dict[str, Candles], warnings: list[str]) -> dict[str, Candles]:
    """A rule that acted inside one of its candles would be filled by prices from before it acted."""
    longest = max(each.interval_seconds for each in candles.values())
    for symbol, each in candles.items():
        if each.interval_seconds != longest:
            lengths = (
                f"candles of {duration(each.interval_seconds)}, and another market of {duration(longest)}"
            )
            if longest % each.interval_seconds:
                raise PycaError(f"{symbol} has {lengths}; give files whose candles are of one length")
            warnings.append(f"{symbol} has {lengths}, so its candles are joined to that length")
    return {symbol: each.resampled(longest) for symbol, each in candles.items()}


def _span(candles: Candles) -> str:
    if not candles:
        return "it has none at all"
    return f"they run from {iso(int(candles.time[0]))} to {iso(int(candles.time[-1]) + candles.interval_seconds)}"


def _misfits(study: Study) -> Iterable[str]:
    candle = duration(study.interval)
    for name, (rule, *_) in study.config.groups.items():
        if rule.reprice_after < study.interval:
            yield (
                f"{name}: reprice_after is {duration(rule.reprice_after)}, shorter than a candle, "
                f"so here an order rests for at least {candle}"
            )
        if not study.slot_count(rule):
            fix = "; move its `start` and `end` into that time" if rule.by_end else ""
            yield f"{name} has no slot on these candles ({_span(study.candles[rule.symbol])}){fix}"
    for rule in study.config.rules:
        if unknown := sorted(name for name in rule.signals if not _has_values(study, rule.symbol, name)):
            yield f"{rule.name}: {', '.join(unknown)} never has a value on these candles, and matches nothing"


def _has_values(study: Study, symbol: str, name: str) -> bool:
    series = study.signals.markets[symbol].series.get(name)
    if series is None:
        return False
    return bool((series.values >= 0 if series.labels else series.values == series.values).any())
