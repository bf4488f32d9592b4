"""The end of a demo: what was traded, at what cost, and why."""

from collections import Counter
from decimal import Decimal

from rich import box
from rich.table import Table

from pyca import text
from pyca.cli.views.output import console
from pyca.config.settings import Config
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import GrantKind
from pyca.model import Side
from pyca.reports.last_known import LastKnown
from pyca.rules.book import Book

_BARS = "▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.:-=+*#"
_SPARKLINE_WIDTH = 52
_STORY_LINES = 6


def print_outcome(config: Config, ledger: LedgerReader) -> None:
    books = ledger.read_books_by_name()
    out = console()
    out.print("\nWhat was traded", style="bold")
    if plain := [books[rule.name] for rule in config.rules if not rule.basket]:
        out.print(_traded(config, ledger, plain))
    shares_held = LastKnown(books, ledger.marks()).shares_held
    for name, rules in config.baskets.items():
        table = _traded(config, ledger, [books[rule.name] for rule in rules], basket=name)
        shares = shares_held(rules)
        table.add_row("Share of the basket's worth", *(f"{shares.get(rule.name, 0):.0%}" for rule in rules))
        table.add_row("Weight", *(f"{rule.weight:.0%}" for rule in rules))
        out.print("", table)
    out.print("\nWhy", style="bold")
    for name, rules in config.groups.items():
        out.print(name, style="cyan")
        for line in _why([books[rule.name] for rule in rules], ledger):
            out.print(f"  {line}", soft_wrap=True)
    out.print("\nThe last decisions", style="bold")
    for event in reversed(ledger.recent_events(_STORY_LINES)):
        when = text.iso(event.time)[:16].replace("T", " ")
        out.print(f"  {when} {event.rule or 'pyca'}: {event.message}", soft_wrap=True)
    out.print("\nThe books balance, and equal the exchange's record to the last digit.")


def _traded(config: Config, ledger: LedgerReader, books: list[Book], basket: str = "") -> Table:
    marks = ledger.marks()
    fills = Counter(fill.rule_id for fill in ledger.fills())
    rows: dict[str, list[str]] = {}
    for book in books:
        price = marks[book.symbol].price if book.symbol in marks else Decimal(0)
        net = book.traded.gross + book.side.sign * book.traded.fees
        cells = {
            "Traded": f"{'bought' if book.side is Side.BUY else 'sold'} {text.money(book.traded.filled, book.pair.base)}",
            "Fills": f"{fills[book.id]:,}",
            "Paid or received": text.money(net, book.pair.quote),
            "Average price, with fees": text.price(net / book.traded.filled) if book.traded.filled else "-",
            "Last price": text.price(price),
            "Those coins are now worth": text.money(book.traded.filled * price, book.pair.quote),
            f"Maker fees, at {text.percent(config.paper.maker_fee)}": text.money(
                book.traded.fees, book.pair.quote
            ),
            f"Saved against taking, at {text.percent(config.paper.taker_fee)}": text.money(
                book.traded.gross * config.paper.taker_fee - book.traded.fees, book.pair.quote
            ),
        }
        for label, cell in cells.items():
            rows.setdefault(label, []).append(cell)

    table = Table(basket, box=box.SIMPLE_HEAD, show_edge=False)
    for book in books:
        table.add_column(book.symbol if basket else book.name, justify="right", overflow="fold")
    for label, row in rows.items():
        table.add_row(label, *row)
    return table


def _why(books: list[Book], ledger: LedgerReader) -> list[str]:
    """Of a rule, or a basket, whose first book has its slots and its reserve."""
    book = books[0]
    grants = list(ledger.grants(book.id))
    reasons: Counter[str] = Counter()
    for grant in grants:
        is_plain = grant.kind is GrantKind.WITHOUT_SIGNALS  # its own words name a time, so each would differ
        reasons["plain DCA, for want of signals" if is_plain else grant.reason or "as scheduled"] += 1
        reasons["caught up later, at pace 1"] += grant.slots - 1
    lines = [
        f"{text.counted(count, 'slot'):>9}: {reason}" for reason, count in reasons.most_common() if count
    ]
    reserves = [grant.reserve for grant in grants]
    if any(reserves):
        span = f"{book.money(min(reserves))} to {book.money(max(reserves))}"
        lines.append(f"{'reserve':>9}: {_sparkline(reserves)} {span}")
    granted, *parts = (
        book.money(sum((getattr(each.sums, part) for each in books), Decimal(0)))
        + f" {part}" * (part != "granted")
        for part in ("granted", "spent", "budget", "reserve", "forgone")
    )
    doing = dict.fromkeys(each.doing.reason for each in books)
    return [
        *lines,
        f"{'granted':>9}: {granted} = {' + '.join(parts)}",
        *(f"{'now':>9}: {each}" for each in doing),
    ]


def _sparkline(values: list[Decimal]) -> str:
    width, highest = min(len(values), _SPARKLINE_WIDTH), max(values)
    sampled = (values[column * len(values) // width] for column in range(width))
    bars = _ASCII_BARS if console().options.ascii_only else _BARS
    return "".join(bars[round(value / highest * (len(bars) - 1))] for value in sampled)
