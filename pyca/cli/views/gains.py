"""`pyca gains` for people."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from decimal import Decimal

from pyca import text
from pyca.cli.views.output import console, print_rows
from pyca.currencies import Pair
from pyca.reports.gains import CAVEAT, Gains, Heading, Term, Total
from pyca.reports.method import Method

_METHODS = {
    Method.FIFO: "the oldest coins first",
    Method.LIFO: "the newest coins first",
    Method.HIFO: "the dearest coins first",
}
_TERMS = {Term.SHORT: "short term", Term.LONG: "long term", Term.UNKNOWN: "cost unknown"}


def print_gains(gains: Gains) -> None:
    deque(gains.sales(), maxlen=0)
    screen = console()
    within = f" in {gains.year}" if gains.year else ""
    if gains.totals:
        screen.print(f"Gains on sales{within}, selling {_METHODS[gains.method]} ({gains.method}), after fees")
        headings = "Year", "Sold", "Proceeds", "Cost", "Gain"
        print_rows(headings, list(_rows(gains.totals)), numbers=headings[2:])
    else:
        screen.print(f"pyca sold nothing{within}, so no gain has been taken.\n")
    if left := list(_left(gains)):
        screen.print(f"Left at the end of {gains.year}" if gains.year else "Left", style="bold")
        screen.print(*left, "", sep="\n")
    if gains.fees:
        screen.print(
            "A withdrawal is no sale. Only its fee has come out of what is left, with that part's cost.\n"
        )
    screen.print(CAVEAT, style="dim")


def _rows(totals: Mapping[Heading, Total]) -> Iterator[tuple[str, ...]]:
    for year, currency, term in sorted(totals, key=lambda each: (*each[:2], list(Term).index(each[2]))):
        total = totals[year, currency, term]
        proceeds, basis = text.rounded(total.proceeds, currency), text.rounded(total.basis, currency)
        figures = [text.money(amount, currency) for amount in (proceeds, basis, proceeds - basis)]
        if term is Term.UNKNOWN:
            figures[1:] = "unknown", "unknown"
        coins = ", ".join(text.money(amount, coin) for coin, amount in sorted(total.coins.items()))
        yield f"{year}, {_TERMS[term]}", coins, *figures


def _left(gains: Gains) -> Iterator[str]:
    coins: defaultdict[Pair, Decimal] = defaultdict(Decimal)
    costs = coins.copy()
    for lot in gains.lots():
        coins[lot.pair] += lot.amount
        costs[lot.pair] += lot.basis
    for pair, amount in coins.items():
        yield f"  {text.money(amount, pair.base)}, which cost {text.money(costs[pair], pair.quote)}"
