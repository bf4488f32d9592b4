"""What is said of a request for one trade."""

from pyca import text
from pyca.engine.words import Announcement, Notice, Reason, Voice
from pyca.events import Happening
from pyca.ledger.requests import DamagedRequest, Request
from pyca.model import ZERO, Side
from pyca.rules.book import Book, Outcome
from pyca.rules.shares import is_dust
from pyca.rules.waits import Wait

_ENDINGS = {
    Outcome.DONE: "done",
    Outcome.EXPIRED: "expired",
    Outcome.WITHDRAWN: "withdrawn by `pyca pause`",
    Outcome.RESTORED: "called off as the ledger was restored or lost while it was open",
    Outcome.HALTED: "called off as it was halted",
}


def _traded(book: Book) -> str:
    asked = f" of {book.money(book.asked.asked_amount)}" if book.asked.asked_amount else ""
    verb = "bought" if book.side is Side.BUY else "sold"
    written_off = f", and {book.money(book.sums.written_off)} is written off" if book.sums.written_off else ""
    return f"{_ENDINGS[book.asked.outcome]}: {book.money(book.sums.spent)}{asked} was {verb}{written_off}"


class Fulfilled(Reason):
    kind = Wait.FINISHED

    def words(self, book: Book, voice: Voice) -> str:
        return _traded(book)


class CalledOff(Fulfilled):
    kind = Wait.ENDED


def over(book: Book) -> Reason:
    return Fulfilled() if book.asked.outcome is Outcome.DONE else CalledOff()


class TakenIn(Notice):
    kind = Happening.REQUEST

    def words(self, book: Book, voice: Voice) -> str:
        asked = book.asked
        limit = "most" if book.side is Side.BUY else "least"
        bound = f" at a price of at {limit} {text.plain(asked.asked_bound)}" if asked.asked_bound else ""
        return (
            f"asked to {book.side} {book.money(asked.asked_amount)} of {book.symbol}{bound}, "
            f"until {voice.time(asked.expires_at)}"
        )


class Done(Notice):
    kind = Happening.REQUEST

    def words(self, book: Book, voice: Voice) -> str:
        return _traded(book)


class Lapsed(Notice):
    kind = Happening.LAPSED
    is_alert = True

    def words(self, book: Book, voice: Voice) -> str:
        asked, obstacle = book.asked, book.idleness.obstacle_words
        cause = f" What last held it up: {obstacle}." if obstacle and asked.outcome is Outcome.EXPIRED else ""
        rest = max(asked.asked_amount - book.sums.used, ZERO)
        more = f"the other {book.money(rest)}" if rest and not is_dust(rest, asked.asked_amount) else "more"
        return (
            f"the request of {voice.time(asked.asked_at or 0)} is over, {_traded(book)}.{cause} "
            f"If you still want to {book.side} {more}, run `pyca {book.side}` again"
        )


class Unusable(Announcement):
    kind = Happening.LAPSED
    is_alert = True
    request: Request | DamagedRequest

    def words(self, voice: Voice) -> str:
        request = self.request
        if isinstance(request, DamagedRequest):
            return f"a request for one trade is not made, as {request.cause}. Delete that file, and ask again"
        return (
            f'a request to {request.side} {request.symbol} is not made, as a rule has the name "{request.label}". '
            f"Delete the state folder's file that ends in request-{request.slot}.json"
        )
