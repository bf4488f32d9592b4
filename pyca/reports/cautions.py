"""Warnings of a valid plan that cannot do what it says, for `check`, `doctor` and the daemon's log."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_CEILING, Decimal
from enum import StrEnum, auto

from pyca import text
from pyca.config.rules import Rule
from pyca.config.settings import Config, did_you_mean
from pyca.config.zones import place_of
from pyca.currencies import CASH, COMMON_QUOTES
from pyca.model import DAY, ONE, ZERO, Side
from pyca.reports.last_known import LastKnown
from pyca.reports.peaks import Flow, peak
from pyca.reports.plan import MONTH, monthly_amount
from pyca.rules.budget import catch_up_slots
from pyca.rules.schedule import Schedule

# The multiples of the price between which a bound is plausible. A lost or added digit takes it outside.
_PLAUSIBLE_BOUND = {Side.BUY: (Decimal("0.5"), 5), Side.SELL: (Decimal("0.2"), 3)}
_LEAST_PLAUSIBLE_MONTH = 50  # in cash, for a rule whose slots are under 1
_OLD_PRICE = 30 * DAY
_HEADROOM = Decimal("1.25")  # orders take time to fill
_SLOTS_LISTED = 6000  # over all rules, which keeps a big config quick
_WEEK_OF_MONTH = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4}


class Kind(StrEnum):
    NO_RULES = auto()
    ENDED = auto()
    SHORT_MONTHS = auto()
    CRON_DAYS = auto()
    FIXED_ZONE = auto()
    NO_RESERVE = auto()
    IDLE_RESERVE = auto()
    IDLE_DISCOUNT = auto()
    LOOKS_LIKE_COINS = auto()
    SMALL_TOTAL = auto()
    UNDER_MINIMUM = auto()
    ORDER_GAP = auto()
    FAR_BOUND = auto()
    NO_LIMIT = auto()
    TIGHT_LIMIT = auto()
    UNKNOWN_CURRENCY = auto()


@dataclass(frozen=True, slots=True)
class Caution:
    kind: Kind
    rule: str | None
    cause: str
    fix: str

    @property
    def about(self) -> str:
        return f"{self.rule}: {self.cause}" if self.rule else self.cause

    def __str__(self) -> str:
        return f"{self.about}; {self.fix}"


def cautions(config: Config, now: float, known: LastKnown) -> list[Caution]:
    enabled = [rule for rule in config.rules if rule.enabled]
    if not enabled:
        return [
            Caution(Kind.NO_RULES, None, "no rule is enabled, so nothing will trade", "add or enable one")
        ]
    return [
        *(caution for rule in enabled for caution in _RuleReview(rule, config, now, known).cautions()),
        *_tight_limits(enabled, config, now, known),
        *_unknown_currencies(config),
        *_fixed_zone(config),
    ]


class _RuleReview:
    def __init__(self, rule: Rule, config: Config, now: float, known: LastKnown) -> None:
        self._rule, self._config, self._now = rule, config, now
        self._book, self._mark = known.books.get(rule.name), known.prices.get(rule.symbol)
        self._pair = config.pair(rule.symbol)
        self._unit = rule.amount.coin or self._pair.quote
        self._amount = rule.amount.value
        self._schedule = Schedule.of(rule, config)
        self._gap = Decimal(self._schedule.typical_gap)
        self._a_month = monthly_amount(rule, config)

    def cautions(self) -> list[Caution]:
        rule, config = self._rule, self._config
        if rule.end and (end := config.moment(rule.end)) <= self._now:
            cause = f"its `end` has passed, on {_date(end, config)}, so it will not trade"
            return [Caution(Kind.ENDED, rule.name, cause, "move `end`, or set enabled = false")]
        reviews = (self._days(), self._pace(), self._size(), self._order_gap(), self._bound(), self._quote())
        return [Caution(kind, rule.name, cause, fix) for review in reviews for kind, cause, fix in review]

    def _money(self, amount: Decimal) -> str:
        return text.money(amount, self._unit)

    def _days(self) -> Iterator[tuple[Kind, str, str]]:
        if not self._rule.cron:
            return
        minute, hour, days, months, weekdays = self._rule.cron.split()
        if "L" not in days.upper() and (late := {"29", "30", "31"} & set(days.split(","))):
            cause = f"short months have no day {max(late)}, and are skipped"
            yield Kind.SHORT_MONTHS, cause, "`L` means the last day of each month"
        if not days.startswith("*") and not weekdays.startswith("*"):
            cause = (
                f"cron's two day fields add up: it trades on day {days} of the month, and also on every weekday "
                f"{weekdays}, which is about {MONTH / self._schedule.typical_gap:.0f} times and "
                f"{self._money(self._a_month)} a month"
            )
            fix = 'put * in one of them; the first Monday of each month is "0 9 * * mon#1"'
            if days in _WEEK_OF_MONTH and all(
                day.isalnum() and "L" not in day.upper() for day in weekdays.split(",")
            ):
                nth = ",".join(f"{day}#{_WEEK_OF_MONTH[days]}" for day in weekdays.split(","))
                fix = f'for the days that match both, write cron = "{minute} {hour} * {months} {nth}"'
            yield Kind.CRON_DAYS, cause, fix

    def _pace(self) -> Iterator[tuple[Kind, str, str]]:
        rule = self._rule
        paces = [clause.pace for clause in rule.when] or [ONE]
        has_reserve = rule.reserve or rule.reserve_per_slot
        if max(paces) > 1 and min(paces) >= 1 and not has_reserve:
            fix = "add a `reserve`, or a pace under 1 that saves"
            yield Kind.NO_RESERVE, "a pace above 1 has nothing to draw on", fix
        if has_reserve and max(paces) <= 1:
            fix = "remove the reserve, or add a `when` with a pace above 1"
            yield Kind.IDLE_RESERVE, "no pace is above 1, so its reserve is never spent", fix
        if rule.discount and rule.steps == 1:
            cause = (
                f"with steps = 1 the only step joins the best price, so `{rule.discount_key}` does nothing"
            )
            yield Kind.IDLE_DISCOUNT, cause, "raise `steps`"

    def _size(self) -> Iterator[tuple[Kind, str, str]]:
        rule, amount = self._rule, self._amount
        typed, coins = text.plain(amount), f"{text.plain(amount)} {self._pair.base}"
        minimum = self._book.minimum if self._book else ZERO
        is_cash = not rule.amount.coin and self._unit in CASH
        if is_cash and amount < 1 and self._a_month < _LEAST_PLAUSIBLE_MONTH:
            cause = (
                f"amount = {typed} looks like coins, but means {typed} {self._unit} each time, which is "
                f"{self._money(self._a_month)} a month"
            )
            fix = f"a buy is always sized in {self._unit}, such as amount = 25"
            if rule.side is Side.SELL:
                fix = f'to sell coins, write amount = "{coins}"'
            elif self._mark:
                worth = f"{self._money(amount * self._mark.price)} on {_date(self._mark.time, self._config)}"
                fix = f"a buy is always sized in {self._unit}, and {coins} was worth {worth}"
            yield Kind.LOOKS_LIKE_COINS, cause, fix
        elif minimum > amount:
            cause = (
                f"a slot of {self._money(amount)} is under the market's last known minimum of {self._money(minimum)}, "
                f"so it trades only about every {text.duration(float(math.ceil(minimum / amount) * self._gap))}"
            )
            yield (
                Kind.UNDER_MINIMUM,
                cause,
                f"to trade at each slot, set amount = {self._spelled(minimum * _HEADROOM)}",
            )
        for key, most in (("max_order", rule.max_order), ("total", rule.total)):
            if most and most < minimum:
                cause = (
                    f"{key} = {text.plain(most)} is under the market's last known minimum of "
                    f"{self._money(minimum)}, so no order can be placed"
                )
                yield Kind.UNDER_MINIMUM, cause, f"set {key} = {_rounded_up(minimum * _HEADROOM)} or more"
        if rule.total and minimum <= rule.total < amount:
            cause = f"it stops after {self._money(rule.total)}, which is less than one slot of {self._money(amount)}"
            yield Kind.SMALL_TOTAL, cause, f"`total` is in {self._unit}, as `amount` is, so raise it"

    def _spelled(self, amount: Decimal) -> str:
        return f'"{_rounded_up(amount)} {self._unit}"' if self._rule.amount.coin else _rounded_up(amount)

    def _order_gap(self) -> Iterator[tuple[Kind, str, str]]:
        rule = self._rule
        piled_up = self._amount * (1 + catch_up_slots(rule, self._schedule, int(self._now)))
        largest = min(rule.max_order or piled_up, piled_up)
        granted_in_gap = self._amount * rule.order_gap / self._gap
        if largest > granted_in_gap or (rule.total and rule.total <= largest):
            return
        month = Decimal(MONTH)
        cause = (
            f'with at most {self._money(largest)} in an order and order_gap = "{text.duration(rule.order_gap)}", '
            f"it falls behind: no more than {self._money(largest * month / rule.order_gap)} a month can trade, "
            f"of the {self._money(self._amount * month / self._gap)} that `amount` asks for"
        )
        gap = int(self._gap * largest / self._amount / _HEADROOM)
        fix = f'set order_gap = "{text.duration(gap)}"'
        if (enough := granted_in_gap * _HEADROOM) <= piled_up:
            fix += f", or max_order = {_rounded_up(enough)}"
        yield Kind.ORDER_GAP, cause, fix

    def _bound(self) -> Iterator[tuple[Kind, str, str]]:
        rule, mark = self._rule, self._mark
        if not rule.bound or not mark:
            return
        low, high = _PLAUSIBLE_BOUND[rule.side]
        ratio = rule.bound / mark.price
        if low <= ratio <= high:
            return
        move = f"{'falls' if ratio < 1 else 'rises'} by {abs(ratio - 1):,.0%}"
        is_waiting = (ratio < 1) == (rule.side is Side.BUY)
        effect = (
            f"nothing trades until the price {move}"
            if is_waiting
            else f"it does nothing unless the price {move}"
        )
        cause = (
            f"{rule.bound_key} = {text.plain(rule.bound)} is far from the last known price, "
            f"{text.price(mark.price, self._pair.quote)} on {_date(mark.time, self._config)}, so {effect}"
        )
        fix = f"look for {'a missing' if ratio < 1 else 'an extra'} digit in `{rule.bound_key}`"
        if self._now - mark.time > _OLD_PRICE:
            fix += ", or fetch newer prices with `pyca history sync`"
        yield Kind.FAR_BOUND, cause, fix

    def _quote(self) -> Iterator[tuple[Kind, str, str]]:
        if (quote := self._pair.quote) not in self._config.limits:
            cause = f"{self._rule.symbol} seems to be quoted in {quote}, and will wait until that has a limit"
            yield Kind.NO_LIMIT, cause, f"add a table [limits.{quote}] with `per_day`"


def _tight_limits(rules: list[Rule], config: Config, now: float, known: LastKnown) -> Iterator[Caution]:
    groups: defaultdict[tuple[str, Side], list[Flow]] = defaultdict(list)
    most_slots = min(max(_SLOTS_LISTED // len(rules), 60), 500)
    for rule in rules:
        quote, mark = config.pair(rule.symbol).quote, known.prices.get(rule.symbol)
        if quote in config.limits and (mark or not rule.amount.coin):
            price = mark.price if mark and rule.amount.coin else ONE
            groups[quote, rule.side].append(
                Flow.of(rule, config, now, known.books.get(rule.name), price, most_slots)
            )
    for (currency, side), flows in groups.items():
        limit = config.limits[currency]
        names = [flow.rule.name for flow in flows if flow.slots]
        who = ", ".join(names) if len(names) <= 3 else text.counted(len(names), "rule")
        for key, most, window, span in (
            ("per_day", limit.per_day, DAY, "24 hours"),
            ("per_month", limit.per_month, 30 * DAY, "30 days"),
        ):
            if most is None or (highest := peak(flows, window)).cash <= most:
                continue
            when = f"the {span} to {_date(highest.at, config)}" if highest.at else span
            cause = (
                f"{side}s ({who}) can come to {text.money(highest.cash, currency)} in {when}, as an order fills a "
                f"little after its slot, and limits.{currency}.{key} = {text.plain(most)} would delay or cut them"
            )
            fix = f"if you mean them, set {key} = {_rounded_up(highest.cash, 3)} under [limits.{currency}]"
            yield Caution(Kind.TIGHT_LIMIT, None, cause, fix)


def _unknown_currencies(config: Config) -> Iterator[Caution]:
    traded = sorted({currency for rule in config.rules for currency in config.pair(rule.symbol)})
    for key, currencies in (
        ("alerts.withdraw_above", config.alerts.withdraw_above),
        ("limits", config.limits),
        ("paper.balances", config.paper.balances or {}),
    ):
        for currency in sorted(set(currencies) - COMMON_QUOTES - set(traded)):
            fix = did_you_mean(currency, traded).removeprefix("; ") or f"the rules trade {', '.join(traded)}"
            yield Caution(Kind.UNKNOWN_CURRENCY, None, f"`{key}` names {currency}, which no rule trades", fix)


def _fixed_zone(config: Config) -> Iterator[Caution]:
    """EST and MST are real zones, but not the ones that people mean."""
    if place := place_of(config.timezone):
        cause = f'timezone = "{config.timezone}" has no summer time, so its 09:00 is 10:00 on a summer clock'
        yield Caution(Kind.FIXED_ZONE, None, cause, f'to follow the clock, name a place, such as "{place}"')


def _date(moment: float, config: Config) -> str:
    return datetime.fromtimestamp(moment, config.zone).date().isoformat()


def _rounded_up(amount: Decimal, figures: int = 2) -> str:
    """A number to type."""
    return text.plain(amount.quantize(ONE.scaleb(amount.adjusted() - figures + 1), ROUND_CEILING))
