"""A config read back in plain words. It needs no network."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import islice

from cronsim import CronSim

from pyca import text
from pyca.config.rules import Rule, SellRule
from pyca.config.settings import Config
from pyca.currencies import pair_of
from pyca.model import Side, exact_arithmetic
from pyca.reports.outlook import MONTH, Outlook, part_counts, timetable
from pyca.rules.book import Book
from pyca.rules.schedule import Schedule
from pyca.rules.tilt import describe


def unit_of(rule: Rule) -> str:
    """The currency of `amount`. Only the exchange knows how a symbol splits, so offline this is a good guess."""
    return rule.amount.coin or pair_of(rule.symbol).quote


def monthly_amount(rule: Rule, config: Config) -> Decimal:
    """For a basket's member, its own share."""
    slots = Decimal(MONTH / Schedule.of(rule, config).typical_gap)
    with exact_arithmetic():
        return round(slots * rule.weight * (rule.amount.value + rule.reserve_per_slot), 8)


def next_slots(
    rule: Rule, config: Config, now: float, book: Book | None = None, count: int = 3
) -> list[float]:
    """From the rule's book if it has one, and otherwise as if it first ran now."""
    schedule, last, begins = Schedule.of(rule, config), None, int(now)
    if book:
        schedule, last, begins = timetable(book, schedule, now)
        last = schedule.due(last, begins, now).newest
    return list(islice(schedule.releases(last, begins), count)) if rule.enabled else []


def slots_in_words(rule: Rule, config: Config, now: float, book: Book | None) -> str:
    slots = next_slots(rule, config, now, book)
    times = [text.local_time(slot, config.zone) for slot in slots if slot > now]
    delay = " (with a random delay, set by `jitter`)" if times and rule.jitter != 0 else ""
    if len(times) == len(slots):
        return f"{', '.join(times)}{delay}"
    return "at the first start" + (f"; if that is now, then {', '.join(times)}{delay}" if times else "")


def headline(rule: Rule, config: Config) -> str:
    """Of one rule, which can be a basket's member."""
    if not rule.basket:
        return table_headline(rule, config)
    share = text.money(
        (rule.total if rule.by_end and rule.total else rule.amount.value) * rule.weight, unit_of(rule)
    )
    what = f"{'about ' if rule.rebalance else ''}{share} of {rule.symbol} ({_share(rule)} of {rule.basket})"
    return _sentence(rule, what, config)


def table_headline(rule: Rule, config: Config) -> str:
    """Of the table that the rule was written in."""
    amount = text.money(rule.total if rule.by_end and rule.total else rule.amount.value, unit_of(rule))
    markets = text.listed(list(rule.weights))
    return _sentence(rule, f"{amount} of {markets}", config)


def _sentence(rule: Rule, what: str, config: Config) -> str:
    when = f"every {text.duration(rule.every)}" if rule.every else _cron_words(rule, config)
    fee = ", fee included," if rule.side is Side.BUY else ""
    if rule.by_end and rule.end:
        what += f" in all by {datetime.fromtimestamp(config.moment(rule.end), config.zone):%Y-%m-%d}"
        fee = fee or ","
    return f"{rule.side} {what}{fee} {when}" + ("" if rule.enabled else " (disabled)")


def details(rule: Rule, config: Config) -> list[str]:
    """Of one rule, which can be a basket's member."""
    return [*_shared_details(rule, config, rule.amount.value), *_market_bounds(rule, config)]


def table_details(rules: Sequence[Rule], config: Config, outlook: Outlook | None = None) -> list[str]:
    """With an outlook, a `total` by `end` is shared among the slots that are left."""
    first, unit = rules[0], unit_of(rules[0])
    amount = outlook.amount if outlook else first.amount.value
    lines = []
    if first.by_end and (slots := outlook.slots_left if outlook else first.amount.slots):
        left = "" if slots == first.amount.slots else " left, of " + f"{first.amount.slots:,} from `start`,"
        late = "" if outlook else ", or fewer and larger ones if it first ran after `start`"
        lines.append(f"that is {text.counted(slots, 'slot')}{left} of about {text.money(amount, unit)}{late}")
    if not first.basket:
        return [*lines, *_shared_details(first, config, amount), *_market_bounds(first, config)]
    for rule in rules:
        share = f"{rule.symbol} gets {_share(rule)}: {text.money(amount * rule.weight, unit)} of each slot"
        lines.append(", and ".join([share, *_market_bounds(rule, config)]))
    return [*lines, *_shared_details(first, config, amount)]


def _share(rule: Rule) -> str:
    return f"{float(rule.weight) * 100:.3g}%"


def _shared_details(rule: Rule, config: Config, amount: Decimal) -> list[str]:
    return [*_splitting(rule, amount), *_pricing(rule), *_pacing(rule), *_bounds(rule, config)]


def _splitting(rule: Rule, amount: Decimal) -> Iterator[str]:
    if rule.rebalance:
        yield "rebalances: a coin that has fallen under its weight gets more, and one over it less. It never sells"
    if rule.spread:
        fewest, most = part_counts(rule)
        count = text.counted(most, "part") if fewest == most else f"{fewest:,} to {most:,} parts"
        sizes = dict.fromkeys(text.money(amount / each, unit_of(rule)) for each in (most, fewest))
        yield f"pays each slot out in {count} of {' to '.join(sizes)}, one every {text.duration(rule.spread)}"


def limit_lines(config: Config) -> list[str]:
    used = {config.pair(rule.symbol).quote for rule in config.rules} or config.limits
    return [
        "buys and sells each stay within "
        + " and ".join(
            f"{text.money(most, currency)} in any {span}"
            for most, span in ((limit.per_day, "24 hours"), (limit.per_month, "30 days"))
            if most is not None
        )
        for currency, limit in config.limits.items()
        if currency in used
    ]


def plan_lines(config: Config) -> list[str]:
    tables = [
        f"{name}: {'; '.join([table_headline(rules[0], config), *table_details(rules, config)])}"
        for name, rules in config.groups.items()
    ]
    return tables + limit_lines(config)


def _cron_words(rule: Rule, config: Config) -> str:
    words = CronSim(str(rule.cron), datetime.fromtimestamp(0, config.zone)).explain()
    return f"{words[0].lower()}{words[1:]} ({config.timezone})"


def _distance(discount: Decimal | str) -> str:
    return text.percent(discount) if isinstance(discount, Decimal) else f"{discount} (10% at most)"


def _pricing(rule: Rule) -> Iterator[str]:
    best, away = ("bid", "under") if rule.side is Side.BUY else ("ask", "over")
    stale = text.duration(rule.reprice_after)
    if rule.discount and rule.steps > 1:
        joins = text.duration((rule.steps - 1) * rule.reprice_after)
        rests = f"rests {_distance(rule.discount)} {away} the {best}"
        yield f"{rests}, steps nearer every {stale}, and joins it after {joins}"
    else:
        yield f"joins the {best}, and follows it every {stale}"


def _pacing(rule: Rule) -> Iterator[str]:
    unit = unit_of(rule)
    for clause in rule.when:
        price = (
            "" if clause.discount is None else f", with a {rule.discount_key} of {_distance(clause.discount)}"
        )
        yield f"when {describe(clause)}: {text.plain(clause.pace)} times the slot{price}"
    if rule.reserve or rule.reserve_per_slot:
        more = f", plus {text.money(rule.reserve_per_slot, unit)} each slot" if rule.reserve_per_slot else ""
        yield f"a pace above 1 draws on a reserve of {text.money(rule.reserve, unit)}{more}"
    slots, seconds = rule.catch_up
    if slots is not None:
        yield f"catches up on {text.plain(slots)} missed slots at most"
    else:
        yield f"catches up on {'all' if seconds is None else f'at most {text.duration(seconds)} of'} missed slots"


def _market_bounds(rule: Rule, config: Config) -> Iterator[str]:
    if rule.bound:
        yield f"waits while the price is {'above' if rule.side is Side.BUY else 'below'} {text.plain(rule.bound)}"
    if isinstance(rule, SellRule) and rule.keep:
        yield f"keeps at least {text.money(rule.keep, config.pair(rule.symbol).base)}"


def _bounds(rule: Rule, config: Config) -> Iterator[str]:
    unit = unit_of(rule)
    if rule.max_move:
        yield f"waits while the price is {text.percent(rule.max_move)} worse than the last day's median"
    if rule.max_order:
        yield f"places at most {text.money(rule.max_order, unit)} at a time"
    if rule.order_gap:
        yield f"waits {text.duration(rule.order_gap)} after each completed order"
    if rule.by_end:
        yield "gives up what has not traded by its end, and tells you"
    elif rule.total:
        yield f"stops once {text.money(rule.total, unit)} has traded"
    for word, moment in (("starts", rule.start), ("ends", rule.end)):
        if moment:
            yield f"{word} at {text.local_time(config.moment(moment), config.zone)}"
