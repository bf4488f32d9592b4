"""How each incident is told: when it begins, and when it ends."""

from decimal import Decimal

from pyca import text
from pyca.config.rules import Rule
from pyca.engine.words import Alarm, Voice
from pyca.engine.words.steps import step
from pyca.events import Trouble
from pyca.rules.book import Book
from pyca.rules.orders import Order
from pyca.rules.tilt import Lack, describe
from pyca.rules.waits import Wait

ROLE = "role"  # the subject of a key's incident that only a placement can end


class NoAnswer(Alarm):
    kind = Trouble.OUTAGE
    lasted: float
    error: Exception

    def words(self, voice: Voice) -> str:
        return (
            f"{voice.exchange} has not answered for {text.duration(self.lasted)}: {self.error}. pyca keeps asking, "
            f"and then catches up. If it lasts, check this machine's network and {voice.exchange}'s status page"
        )


class _NothingTrades(Alarm):
    error: Exception

    def words(self, voice: Voice) -> str:
        return f"nothing trades: {self.error}"


class KeyTrouble(_NothingTrades):
    kind = Trouble.KEY


class ClockTrouble(_NothingTrades):
    kind = Trouble.CLOCK


class CommandsTrouble(_NothingTrades):
    kind = Trouble.COMMANDS


class StorageTrouble(Alarm):
    kind = Trouble.STORAGE
    error: Exception

    def words(self, voice: Voice) -> str:
        return f"{self.error}. No order is sent until that is mended; check the free space on its disk"


class AnotherCopy(Alarm):
    kind = Trouble.HALTED

    def words(self, voice: Voice) -> str:
        return (
            f"halted: an order of this rule is on {voice.exchange} that this ledger did not write, so another copy "
            "of pyca is running. Stop the other copy, then run `pyca resume`"
        )


class OrderVanished(Alarm):
    kind = Trouble.HALTED
    order: Order

    def words(self, voice: Voice) -> str:
        return (
            f"halted: {voice.exchange} accepted order {self.order.order_id}, and no longer shows it or all of its "
            "fills. Check that the key is for the same account, and look the order up there, then run `pyca resume`"
        )


class RefusedUnclearly(Alarm):
    kind = Trouble.REFUSED
    book: Book
    order: Order
    error: Exception

    def words(self, voice: Voice) -> str:
        book = self.book
        return (
            f"{voice.exchange} refused a {book.side} of {book.money(book.held_by(self.order))}, for a reason that "
            f"pyca does not know: {self.error}. pyca keeps trying, at least every half hour. "
            f"{step(Wait.UNCLEAR_REFUSAL, book, voice)}"
        )


class Overdue(Alarm):
    kind = Trouble.OVERDUE
    book: Book
    since: float

    def words(self, voice: Voice) -> str:
        book = self.book
        amount = f" of {book.money(book.sums.budget)}" if book.sums.budget > 0 else ""
        return (
            f"a {book.side}{amount} is overdue since {voice.time(self.since)}: {book.doing.reason}. "
            f"{step(book.doing.reason_kind, book, voice)}"
        )


class Shortfall(Alarm):
    kind = Trouble.FUNDS
    currency: str
    needed: Decimal
    available: Decimal

    def words(self, voice: Voice) -> str:
        return f"{self.figures}. Deposit {self.currency} on {voice.exchange}, and pyca goes on by itself"

    @property
    def figures(self) -> str:
        short, needed, available = (
            text.money(amount, self.currency)
            for amount in (self.needed - self.available, self.needed, self.available)
        )
        return f"{short} short: the order needs {needed}, and {available} is available"


class LowFunds(Alarm):
    kind = Trouble.LOW_FUNDS
    currency: str
    left: Decimal
    needed: Decimal
    horizon: int

    def words(self, voice: Voice) -> str:
        return (
            f"funds are low: {text.money(self.left, self.currency)} is left, and the coming slots need "
            f"{text.money(self.needed, self.currency)} (alerts.low_funds is {text.duration(self.horizon)}). "
            f"Deposit at least {text.money(self.needed - self.left, self.currency)} on {voice.exchange}"
        )


class WorthWithdrawing(Alarm):
    kind = Trouble.WITHDRAW
    currency: str
    balance: Decimal
    threshold: Decimal

    def words(self, voice: Voice) -> str:
        return (
            f"{text.money(self.balance, self.currency)} is on the exchange, above withdraw_above of "
            f"{text.plain(self.threshold)}; consider moving it to your own wallet"
        )


class PriceMoved(Alarm):
    kind = Trouble.MAX_MOVE
    price: Decimal
    median: Decimal
    move: Decimal
    most: Decimal
    book: Book

    def words(self, voice: Voice) -> str:
        book = self.book
        waiting = f"{book.money(book.sums.budget)} is to be traded"
        return f"{self.figures}; {waiting}. {step(Wait.MAX_MOVE, book, voice)}"

    @property
    def figures(self) -> str:
        return (
            f"waiting: the price, {text.plain(self.price)}, is {text.percent(self.move)} worse than the last day's "
            f"median of {text.plain(self.median)}, and max_move is {text.percent(self.most)}"
        )


class SignalsLacking(Alarm):
    kind = Trouble.ANALYTICS
    rule: Rule
    lack: Lack

    def words(self, voice: Voice) -> str:
        rule, missing = self.rule, self.lack.names
        cause = f"{self.lack.words()}. `pyca analyze` shows each signal"
        if missing == rule.signals:
            return f"rules on {rule.symbol} fall back to plain DCA: {cause}"
        effects = [
            f'the clause "{describe(clause)}" cannot match'
            for clause in rule.when
            if any(condition.signal in missing for condition in clause.conditions)
        ] or [f"its `{rule.discount_key}` is 0"]
        return f"{rule.name} still follows its other signals, but {' and '.join(effects)}: {cause}"


_ENDINGS = {
    Trouble.OUTAGE: "{exchange} answers again{after}, and trading has resumed",
    Trouble.KEY: "{exchange} accepts the key again, and trading has resumed",
    Trouble.CLOCK: "the clock is right again, and trading has resumed",
    Trouble.COMMANDS: "the file of pauses can be read again, and trading has resumed",
    Trouble.STORAGE: "the ledger can be written again, and trading has resumed",
    Trouble.HALTED: "no longer halted",
    Trouble.OVERDUE: "no longer overdue",
    Trouble.IDLE: "no longer behind",
    Trouble.REFUSED: "{exchange} takes its orders again",
    Trouble.FUNDS: "{subject} funds cover the orders again",
    Trouble.LOW_FUNDS: "{subject} funds cover the coming slots again",
    Trouble.WITHDRAW: "{subject} is back under withdraw_above",
    Trouble.MAX_MOVE: "the price is back within max_move",
    Trouble.ANALYTICS: "analytics are fresh again",
}


def ending(
    trouble: Trouble,
    subject: object,
    voice: Voice,
    lapsed_as: Wait | None = None,
    lasted: float | None = None,
) -> str:
    if lapsed_as:
        return f"its {trouble} alert lapses, as it is {lapsed_as}"
    if (trouble, subject) == (Trouble.KEY, ROLE):
        return "the key can trade now"
    after = f" after {text.duration(lasted)}" if lasted else ""
    return _ENDINGS[trouble].format(exchange=voice.exchange, subject=subject, after=after)
