"""What a backtest found, in the words and rows that the terminal and the page share."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.backtest.results import BacktestResult, BasketResult, Outcome, RuleResult, Window, Windows
from pyca.backtest.wealth import Ending, Summary
from pyca.model import DAY, Side
from pyca.rules.book import Book

WAYS = ("Your plan", "Plain DCA", "Lump sum")
METHOD = (
    "Plain DCA trades the same money on the same days, with no discount, bound, tilt or rebalancing. "
    "The lump sum trades it all on the first day, which needs all of it at the start. "
    "Wealth is coins at the last close plus cash, after fees. "
    "The worst drawdown is the largest fall in wealth from a peak, with new money left out."
)
ONE_PAST = "One past proves little: `--window` tries many start dates, and `pyca tune` tests for luck."


class Row(NamedTuple):
    label: str
    cells: Sequence[str]  # one for each of WAYS


class Part(NamedTuple):
    """What is reported as one thing: a total, a basket or a rule."""

    name: str
    markets: str
    headline: str
    summary: Summary
    rows: Sequence[Row]  # the result
    details: Sequence[Row]  # how it traded
    rules: Sequence[RuleResult]
    basket: BasketResult | None = None


def parts(result: BacktestResult) -> list[Part]:
    """The totals come first, where there is more than one thing to add up."""
    rules, baskets = (
        {each.book.name: each for each in result.rules},
        {each.name: each for each in result.baskets},
    )
    config, plain = result.study.config, result.study.twin().config.groups
    listed, plain_names = [], set()
    for name, members in config.groups.items():
        if members == plain[name]:
            plain_names.add(name)
        own = [rules[member.name] for member in members]
        whole, book = baskets.get(name) or own[0], own[0].book
        listed.append(
            Part(
                name,
                f"{book.side} {text.listed([each.book.symbol for each in own])}",
                _headline(whole.summary, {book.side}, is_plain=name in plain_names),
                whole.summary,
                _rows(whole.summary, {book.side}),
                list(_details(whole, book)),
                own,
                baskets.get(name),
            )
        )
    totals = []
    for total in result.totals:
        added = [part for part in listed if part.summary.currency == total.currency]
        if len(added) > 1:
            names, sides = [part.name for part in added], {part.rules[0].book.side for part in added}
            headline = _headline(total, sides, is_plain=plain_names.issuperset(names))
            label = "Total" if len(result.totals) == 1 else f"Total in {total.currency}"
            totals.append(Part(label, text.listed(names), headline, total, _rows(total, sides), [], []))
    return totals + listed


def _headline(summary: Summary, sides: set[Side], *, is_plain: bool) -> str:
    if not summary.put_in:
        return "It had nothing to trade in this time."
    put_in = text.money(summary.put_in, summary.currency)
    if sides == {Side.BUY}:
        start = f"put in {put_in}"
    elif sides == {Side.SELL}:
        start = f"started with coins worth {put_in}"
    else:
        start = f"put in {put_in}, counting the coins to be sold at their first price"
    if is_plain:
        wealth = text.money(summary.plan.wealth, summary.currency)
        return f"You would have {start}, and ended with {wealth}. This is plain DCA."
    return f"You would have {start}, and ended with {summary.wealth.words()}."


def _rows(summary: Summary, sides: set[Side]) -> list[Row]:
    def row(label: str, cell: Callable[[Ending], Decimal]) -> Row:
        return Row(label, [bare(cell(each), summary.currency) for each in endings])

    endings = (summary.plan, summary.twin, summary.lump_sum)
    leads = map(text.signed_percent, (summary.wealth.lead_percent, summary.lump_sum_lead_percent))
    idle = "Idle cash" if sides == {Side.BUY} else "Unsold" if sides == {Side.SELL} else "Idle or unsold"
    return [
        row("Final wealth", lambda each: each.wealth),
        Row("Lead over plain DCA", [next(leads), "", next(leads)]),
        row(f"{idle} at the end", lambda each: each.idle),
        row(f"{idle} at most", lambda each: each.most_idle),
        row("Worst drawdown", lambda each: each.worst_drawdown),
        Row("  as a share of wealth", [f"{each.worst_drawdown_percent:.1f}%" for each in endings]),
    ]


def _details(whole: RuleResult | BasketResult, book: Book) -> Iterator[Row]:
    def row(label: str, cell: Callable[[Outcome], str]) -> Row:
        return Row(label, [cell(each) for each in (whole.outcome, whole.twin, whole.lump_sum)])

    is_buy, (base, quote) = book.side is Side.BUY, book.pair
    yield row(
        "Spent" if is_buy else "Sold for", lambda each: bare(each.spent if is_buy else each.gross, quote)
    )
    if isinstance(whole, RuleResult):
        yield row(f"{base} {'bought' if is_buy else 'sold'}", lambda each: bare(each.filled, base))
        yield row("Average cost" if is_buy else "Average price", lambda each: price(each.average_price))
    yield row("Fees", lambda each: bare(each.fees, quote))
    yield row("Fees saved against taking", lambda each: bare(each.fees_saved, quote))
    if isinstance(whole, RuleResult):
        yield row("Time to fill (median)", wait)
        yield Row("Orders", [f"{each:,}" for each in (whole.orders, whole.twin_orders, whole.lump_sum.fills)])


def bare(amount: Decimal, currency: str) -> str:
    digits = text.money(amount, currency).split()[0]
    return digits if digits.strip("-0.") else digits.removeprefix("-")


def price(value: Decimal | None) -> str:
    return "-" if value is None else text.price(value)


def wait(outcome: Outcome) -> str:
    return "-" if outcome.seconds_to_fill is None else text.duration(outcome.seconds_to_fill)


def moved(amount: Decimal, book: Book) -> str:
    if not amount:
        return "-"
    return f"{book.money(abs(amount))} {'more' if amount > 0 else 'less'}"


def findings(part: Part) -> Iterator[str]:
    for rule in part.rules:
        owner = f"{rule.book.name}: " if part.basket else ""
        if not rule.outcome.fills:
            yield f"{owner}It never traded. At the last candle: {rule.last_reason}"
        yield from (f"{owner}{each}" for each in rule.findings)


def of_windows(result: BacktestResult, windows: Windows) -> tuple[str, str]:
    """How the plan did, and how much that is worth."""

    def span(seconds: int) -> str:
        return text.duration(seconds) if seconds % DAY else text.counted(seconds // DAY, "day")

    def lead(window: Window) -> str:
        start = text.day(window.start, result.study.config.zone)
        return f"{text.signed_percent(window.wealth.lead_percent)}, from {start}"

    count, level = len(windows.each), len(windows.each) - windows.won - windows.lost
    record = (
        f"Started afresh every {span(windows.step)}, and run for {span(windows.length)}, the plan beat plain DCA "
        f"in {windows.won:,} of {text.counted(count, 'window')} ({windows.won / count:.0%})"
        f"{f', and was level in {level:,}' if level else ''}. Its median lead was "
        f"{text.signed_percent(windows.median_percent)}. The best was {lead(windows.best)}, "
        f"and the worst {lead(windows.worst)}."
    )
    if windows.separate == count:
        return record, "The windows share no days, but they are all from one past."
    return record, (
        "The windows overlap, so they are not independent trials: "
        f"these {count:,} hold only {text.counted(windows.separate, 'separate span')} of that length."
    )
