"""Warnings of a valid plan that cannot do what it says, for `check`, `doctor` and the daemon's log."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from itertools import chain

from pyca import text
from pyca.config.rules import Rule
from pyca.config.settings import Config, did_you_mean
from pyca.config.zones import place_of
from pyca.currencies import CASH, COMMON_QUOTES
from pyca.model import DAY, ONE, ZERO, Side
from pyca.reports.last_known import LastKnown
from pyca.reports.outlook import MONTH, Outlook, part_counts
from pyca.reports.peaks import Flow, peak, rounded_up
from pyca.rules.budget import catch_up_slots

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
    SHORT_OF_TOTAL = auto()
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
    tables = outlooks(config, now, known)
    if not tables and not config.withdraw:
        cause = "no rule is enabled, so nothing will trade but what `pyca buy` and `pyca sell` ask for"
        return [Caution(Kind.NO_RULES, None, cause, "for a schedule too, add or enable one")]
    return [
        *(caution for table in tables for caution in _review(table, config, now, known)),
        *_tight_limits(tables, config, now, known),
        *_unknown_currencies(config),
        *_fixed_zone(config),
    ]


def outlooks(config: Config, now: float, known: LastKnown) -> list[Outlook]:
    return [
        Outlook.of(rules, config, now, known.books) for rules in config.groups.values() if rules[0].enabled
    ]


def _review(table: Outlook, config: Config, now: float, known: LastKnown) -> Iterator[Caution]:
    if (end := table.paydays.end) and end <= now:
        cause = f"its `end` has passed, on {_date(end, config)}, so it will not trade"
        yield Caution(Kind.ENDED, table.name, cause, "move `end`, or set enabled = false")
        return
    reviews = [_RuleReview(rule, table, config, now, known) for rule in table.rules]
    yield from (Caution(kind, table.name, cause, fix) for kind, cause, fix in reviews[0].of_table())
    for rule, review in zip(table.rules, reviews, strict=True):
        yield from (Caution(kind, rule.name, cause, fix) for kind, cause, fix in review.of_market())


class _RuleReview:
    def __init__(self, rule: Rule, table: Outlook, config: Config, now: float, known: LastKnown) -> None:
        self._rule, self._table, self._config, self._now = rule, table, config, now
        self._book, self._mark = known.books.get(rule.name), known.prices.get(rule.symbol)
        self._pair = config.pair(rule.symbol)
        self._unit = rule.amount.coin or self._pair.quote
        self._schedule = table.paydays
        self._a_month = table.a_month
        self._minimum = self._book.minimum if self._book else ZERO
        # What this market is given at a time, at least, and how often.
        self._part = table.amount * rule.weight / part_counts(rule)[1]
        self._gap = Decimal(rule.spread or self._schedule.typical_gap)

    def of_table(self) -> Iterator[tuple[Kind, str, str]]:
        """What a basket's members have in common."""
        return chain(self._days(), self._pace(), self._unit_of_amount(), self._total())

    def of_market(self) -> Iterator[tuple[Kind, str, str]]:
        return chain(self._size(), self._order_gap(), self._bound(), self._quote())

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

    @property
    def _looks_like_coins(self) -> bool:
        rule = self._rule
        if rule.amount.coin or self._unit not in CASH:
            return False
        if rule.by_end:
            return self._table.amount < 1 and (rule.total or ZERO) < _LEAST_PLAUSIBLE_MONTH
        return rule.amount.value < 1 and self._a_month < _LEAST_PLAUSIBLE_MONTH

    def _unit_of_amount(self) -> Iterator[tuple[Kind, str, str]]:
        if not self._looks_like_coins:
            return
        rule = self._rule
        key, amount = ("total", rule.total) if rule.by_end and rule.total else ("amount", rule.amount.value)
        typed, coins = text.plain(amount), f"{text.plain(amount)} {self._pair.base}"
        how = "in all" if rule.by_end else f"each time, which is {self._money(self._a_month)} a month"
        cause = f"{key} = {typed} looks like coins, but means {typed} {self._unit} {how}"
        fix = f"a {'basket' if rule.basket else 'buy'} is always sized in {self._unit}"
        if rule.side is Side.SELL and not rule.basket:
            fix = f'to sell coins, write {key} = "{coins}"'
        elif self._mark and not rule.basket:
            worth = f"{self._money(amount * self._mark.price)} on {_date(self._mark.time, self._config)}"
            fix += f", and {coins} was worth {worth}"
        else:
            fix += f", such as {key} = {1200 if rule.by_end else 25}"
        yield Kind.LOOKS_LIKE_COINS, cause, fix

    def _total(self) -> Iterator[tuple[Kind, str, str]]:
        rule, table = self._rule, self._table
        if not rule.total or rule.by_end:
            return
        if self._minimum <= rule.total < table.amount:
            cause = (
                f"it stops after {self._money(rule.total)}, less than one slot of {self._money(table.amount)}"
            )
            yield Kind.SMALL_TOTAL, cause, f"`total` is in {self._unit}, as `amount` is, so raise it"
        if table.slots_left is None or table.books:
            return
        most = table.slots_left * (table.amount + rule.reserve_per_slot) + rule.reserve
        if most < rule.total:
            cause = (
                f"beside `amount`, `total` is only a cap: its {text.counted(table.slots_left, 'slot')} before `end` "
                f"come to {self._money(most)}, and not {self._money(rule.total)}"
            )
            start = "" if rule.start else ", and add a `start`"
            yield Kind.SHORT_OF_TOTAL, cause, f"to trade all of it by then, remove `amount`{start}"

    def _size(self) -> Iterator[tuple[Kind, str, str]]:
        rule, part, minimum = self._rule, self._part, self._minimum
        if minimum > part > 0 and not self._looks_like_coins:
            what = "a part" if rule.spread else "its share" if rule.basket else "a slot"
            cause = (
                f"{what} of {self._money(part)} is under the market's last known minimum of {self._money(minimum)}, "
                f"so it trades only about every {text.duration(float(math.ceil(minimum / part) * self._gap))}"
            )
            enough = minimum * _HEADROOM * self._table.amount / part
            fix = "trade less often" if rule.by_end else f"set amount = {self._spelled(enough)}"
            fix += ", or lengthen `spread`" * bool(rule.spread) + ", or raise its weight" * bool(rule.basket)
            yield Kind.UNDER_MINIMUM, cause, f"to trade at each slot, {fix}"
        for key, most in (("max_order", rule.max_order), ("total", rule.total)):
            if most and most < minimum:
                cause = (
                    f"{key} = {text.plain(most)} is under the market's last known minimum of "
                    f"{self._money(minimum)}, so no order can be placed"
                )
                yield Kind.UNDER_MINIMUM, cause, f"set {key} = {rounded_up(minimum * _HEADROOM)} or more"

    def _spelled(self, amount: Decimal) -> str:
        return f'"{rounded_up(amount)} {self._unit}"' if self._rule.amount.coin else rounded_up(amount)

    def _order_gap(self) -> Iterator[tuple[Kind, str, str]]:
        rule = self._rule
        piled_up = (
            self._table.amount * rule.weight * (1 + catch_up_slots(rule, self._schedule, int(self._now)))
        )
        largest = min(rule.max_order or piled_up, piled_up)
        granted_in_gap = self._part * rule.order_gap / self._gap
        if not granted_in_gap or largest > granted_in_gap or (rule.total and rule.total <= largest):
            return
        month = Decimal(MONTH)
        cause = (
            f'with at most {self._money(largest)} in an order and order_gap = "{text.duration(rule.order_gap)}", '
            f"it falls behind: no more than {self._money(largest * month / rule.order_gap)} a month can trade, "
            f"of the {self._money(self._part * month / self._gap)} that `{'total' if rule.by_end else 'amount'}` asks for"
        )
        gap = int(self._gap * largest / self._part / _HEADROOM)
        fix = f'set order_gap = "{text.duration(gap)}"'
        if (enough := granted_in_gap * _HEADROOM) <= piled_up:
            fix += f", or max_order = {rounded_up(enough)}"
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


def flows_by_limit(
    tables: list[Outlook], config: Config, now: float, prices: Mapping[str, Decimal]
) -> dict[tuple[str, Side], list[Flow]]:
    """A sell in coins counts only if its market has a price."""
    groups: defaultdict[tuple[str, Side], list[Flow]] = defaultdict(list)
    for table in tables:
        rule = table.rule
        quote, price = config.pair(rule.symbol).quote, prices.get(rule.symbol) if rule.amount.coin else ONE
        if quote in config.limits and price:
            most_slots = min(max(_SLOTS_LISTED // len(tables), 60), 500)
            groups[quote, rule.side].append(Flow.of(table, now, price, most_slots))
    return groups


def _tight_limits(tables: list[Outlook], config: Config, now: float, known: LastKnown) -> Iterator[Caution]:
    groups = flows_by_limit(
        tables, config, now, {symbol: mark.price for symbol, mark in known.prices.items()}
    )
    for (currency, side), flows in groups.items():
        limit = config.limits[currency]
        names = [flow.outlook.name for flow in flows if flow.parts]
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
            fix = f"if you mean them, set {key} = {rounded_up(highest.cash, 3)} under [limits.{currency}]"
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
