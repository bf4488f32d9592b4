"""What `pyca buy` and `pyca sell` say before they ask, and after."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from pyca import text
from pyca.config.state import StatePaths
from pyca.daemon.requesting import Proposal
from pyca.model import Side
from pyca.reports.groups import order_words
from pyca.reports.pulse import Daemon, DaemonState
from pyca.reports.requests import in_words
from pyca.reports.rule_status import RuleStatus, short_time
from pyca.reports.status import MODES
from pyca.rules.book import Book


def proposal_lines(proposal: Proposal, others: Sequence[Book]) -> Iterator[str]:
    request, book, terms, zone = proposal.request, proposal.book, proposal.terms, proposal.config.zone
    is_buy, (coin, currency) = request.side is Side.BUY, book.pair
    what = book.money(request.amount) + ("" if book.in_coins else f" of {coin}")
    yield f"{request.side.capitalize()} {what}{', fee included' * is_buy} ({MODES[proposal.paths.mode]})."
    if terms.doubt or not terms.price:
        yield f"pyca cannot read the price now, so it has only roughly checked the size: {terms.doubt}"
    else:
        if book.in_coins:
            about = f"{text.money(request.amount * terms.price, currency)}, before the fee"
        else:
            coins = request.amount / book.cash_per_coin(terms.price, proposal.config.paper.maker_fee)
            about = f"{text.plain(round(coins, 2 - coins.adjusted()))} {coin}"
        yield f"At the price now, {text.price(terms.price, currency)}, that is about {about}."
    if request.bound:
        is_past = not terms.doubt and terms.price and request.side.sign * (terms.price - request.bound) > 0
        bound = f"{'above' if is_buy else 'below'} {text.price(request.bound, currency)}"
        yield f"It waits while the price is {bound}{', as it is now' if is_past else ''}."
    else:
        yield "Its order follows the price until it fills."
    yield f"What has not traded by {short_time(request.expires_at, zone)} is dropped."
    for other in others:
        if other.label == request.label:
            yield f"This comes on top of an earlier request that is still open: {in_words(other, zone)}."


def outcome_lines(
    found: RuleStatus, daemon: Daemon, paths: StatePaths, zone: tzinfo, where: str
) -> Iterator[str]:
    book, order = found.book, found.open_order
    if book.traded.filled:
        coins, cash = text.money(book.traded.filled, book.pair.base), text.money(found.cash, book.pair.quote)
        yield f"{'Bought' if book.side is Side.BUY else 'Sold'} {coins} for {cash}."
    if order and order.order_id:
        yield f"Placed: {order_words(found)}."
    elif book.traded.filled:
        return
    elif found.is_over:
        yield f"Nothing was traded: {found.reason}."
    elif not daemon.is_running:
        start = "run --dry-run" if paths.mode == "paper" and "--dry-run" not in where else "run"
        yield f"pyca is not running, so nothing has traded yet. The request is kept in {paths.folder}."
        yield f"Start pyca's service, or `pyca {start}{where}`, before {short_time(book.asked.expires_at, zone)}."
    elif daemon.state is DaemonState.HUNG or (daemon.pulse and daemon.pulse.trouble):
        yield f"The request is kept, and has no order yet: {daemon.causes[0]}."
    else:
        yield f"The request is kept, and has no order yet: {found.reason.removeprefix('waiting: ')}."
