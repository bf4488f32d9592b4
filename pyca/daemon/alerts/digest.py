"""A summary of the last day, week or month, by the calendar of the config's zone."""

from collections import defaultdict
from datetime import datetime, time, timedelta
from decimal import Decimal

from pyca import text
from pyca.config.settings import Config
from pyca.ledger.reader import LedgerReader
from pyca.model import HOUR, Side
from pyca.rules.book import Book, Standing

SENT_AFTER = 9 * HOUR  # a period ends at midnight, which is no time to be told
_MOST_RULES = 12


def period_start(config: Config, moment: float) -> float:
    """Weeks start on Monday."""
    day = datetime.fromtimestamp(moment, config.zone).date()
    days_back = {"weekly": day.weekday(), "monthly": day.day - 1}.get(str(config.alerts.digest), 0)
    return datetime.combine(day - timedelta(days=days_back), time(), config.zone).timestamp()


def digest_text(ledger: LedgerReader, config: Config, since: float, until: float) -> str:
    books = ledger.read_books()
    coins: defaultdict[int, Decimal] = defaultdict(Decimal)
    cash: defaultdict[int, Decimal] = defaultdict(Decimal)
    fees: defaultdict[int, Decimal] = defaultdict(Decimal)
    for fill in ledger.fills(since, until):
        book = books[fill.rule_id]
        coins[book.id] += book.coins_of(fill)
        cash[book.id] += book.cash_of(fill)
        fees[book.id] += book.fee_in_quote(fill)

    first, last = (f"{datetime.fromtimestamp(each, config.zone):%a %Y-%m-%d}" for each in (since, until - 1))
    lines = [f"{first if first == last else f'{first} to {last}'} ({config.timezone})"]
    shown = [
        book for book in books.values() if book.calendar.standing is Standing.ENABLED or book.id in coins
    ]
    for book in shown[:_MOST_RULES]:
        traded = (
            _trade(book, coins[book.id], cash[book.id], fees[book.id]) if book.id in coins else "no fills"
        )
        in_all = (
            f" In all: {_trade(book, book.traded.filled, _cash(book), book.traded.fees)}."
            if book.traded.filled
            else ""
        )
        lines.append(f"{book.label}: {traded}.{in_all} Now: {book.doing.reason or 'not begun'}.")
    if more := shown[_MOST_RULES:]:
        traded_count = sum(book.id in coins for book in more)
        lines.append(
            f"{text.counted(len(more), 'more rule')}, of which {traded_count} traded: see `pyca status`."
        )
    incidents = [incident.message for incident in ledger.read_incidents().values()]
    lines += [f"Still open: {message}" for message in incidents[:_MOST_RULES]]
    return "\n".join(lines)


def _cash(book: Book) -> Decimal:
    return book.traded.gross + book.traded.fees if book.side is Side.BUY else book.traded.gross


def _trade(book: Book, coins: Decimal, cash: Decimal, fees: Decimal) -> str:
    verb, relation = ("bought", "including") if book.side is Side.BUY else ("sold", "before")
    return (
        f"{verb} {text.money(coins, book.pair.base)} for {text.money(cash, book.pair.quote)}, "
        f"{relation} {text.money(fees, book.pair.quote)} of fees"
    )
