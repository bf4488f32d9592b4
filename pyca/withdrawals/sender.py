"""One pass: read the exchange, settle what was in doubt, decide, record, and only then send."""

import sqlite3
import uuid
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from random import Random

from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.config.withdrawals import Withdraw
from pyca.errors import PycaError
from pyca.exchange import (
    ExchangeError,
    KeyRefused,
    NonceRefused,
    OutcomeUnknown,
    Refused,
    RetryLater,
    UnclearRefusal,
)
from pyca.exchange.transfers import Funds, Listing, Transfers
from pyca.model import DAY, MINUTE, ONE, Side, exact_arithmetic
from pyca.withdrawals import decision, matching, telling
from pyca.withdrawals.decision import GAP, Seen, Send
from pyca.withdrawals.files import JournalError
from pyca.withdrawals.journal import Journal
from pyca.withdrawals.matching import CLOCK_SLACK, DOUBT_TIME
from pyca.withdrawals.records import Attempt, Fate, Outcome, Standing, Why
from pyca.withdrawals.words import Words

_FRESH_FOR = 10 * MINUTE  # a machine that slept in mid-pass must not act on what it read before
_OVERLAP = 7 * DAY  # of one pass's list with the last, for rows that are listed or completed late
_FOLLOWED_FOR = 90 * DAY  # or one that drops off the list would lengthen every pass for ever
_LISTED_UNTIL = "listed until"


class Pass:
    """With `preview` it sends nothing; give it a copy of the journal."""

    def __init__(
        self,
        config: Config,
        exchange: Transfers,
        journal: Journal,
        clock: Clock,
        random: Random,
        words: Words,
        *,
        preview: bool = False,
    ) -> None:
        self._config = config
        self._exchange = exchange
        self._journal = journal
        self._random = random
        self._words = words
        self._preview = preview
        self._plans = {plan.coin: plan for plan in config.withdraw}
        self._now = clock.now()  # the exchange's, once it has answered
        self._funds: dict[str, Funds] = {}

    def run(self) -> Iterator[Outcome]:
        """One for each [[withdraw]], as it is reached."""
        try:
            listing = self._catch_up()
        except ExchangeError as error:
            yield from (self._tell(self._failure(plan, error)) for plan in self._plans.values())
            return
        for plan in self._plans.values():
            try:
                with exact_arithmetic():
                    outcome = self._work_on(plan, listing)
            except ExchangeError as error:
                outcome = self._failure(plan, error)
            yield self._tell(outcome)

    def disown(self, coin: str) -> None:
        """The owner has looked, and the request in doubt never left. In case it did, the day still applies."""
        if (attempt := self._in_doubt(coin)) is None:
            raise PycaError(f"no withdrawal of {coin} is in doubt, so there is nothing to settle")
        tried_at = attempt.tried_at if attempt.fate is Fate.UNKNOWN else self._exchange.now()
        self._save(
            replace(attempt, fate=Fate.ABSENT, was_lower=True, tried_at=tried_at),
            self._words.disowned(attempt),
        )

    def _catch_up(self) -> Listing:
        self._now = self._exchange.now()
        for attempt in self._journal.attempts():
            if attempt.fate is Fate.SENDING:
                # Its pass died, and nothing says how long after the commit its request left.
                self._save(replace(attempt, fate=Fate.UNKNOWN, tried_at=self._now))
        self._exchange.check_key()
        read_until = float(self._journal.fact(_LISTED_UNTIL) or 0)
        pending_from = (each.time - CLOCK_SLACK for each in self._still_pending())
        listing = self._read_list(min(read_until - _OVERLAP, self._needed_from(), *pending_from))
        with self._journal.transaction():
            self._journal.set_fact(_LISTED_UNTIL, self._now)
            for attempt in self._still_pending():
                if telling.is_newly_stuck(attempt, read_until, self._now):
                    message = self._words.stuck(attempt)
                    self._journal.note(
                        telling.event(attempt.coin, telling.STUCK, message, self._now, alert=True)
                    )
        return listing

    def _still_pending(self) -> list[Attempt]:
        """Those that the exchange may yet complete, or give back."""
        pending = (each for each in self._journal.sent() if not each.is_complete)
        return [each for each in pending if each.time > self._now - _FOLLOWED_FOR]

    def _needed_from(self) -> float:
        doubted = (each.asked_at for each in self._journal.attempts() if each.is_in_doubt)
        return min([self._now - GAP, *doubted]) - CLOCK_SLACK

    def _read_list(self, since: float, coin: str | None = None) -> Listing:
        listing = self._exchange.withdrawals(since, coin)
        with exact_arithmetic():
            changes = list(matching.matched(self._journal.attempts(), listing, self._plans))
        for before, after in changes:
            is_news = before is None or before.fate is not after.fate
            # A new journal learns years of withdrawals, which are no news to their owner.
            is_recent = before is not None or after.time > self._now - GAP
            self._save(after, self._words.found(after) if is_news else None, alert=is_recent)
        return listing

    def _work_on(self, plan: Withdraw, listing: Listing) -> Outcome:
        if listing.whole_after > (since := self._needed_from()):
            listing = self._read_list(since, plan.coin)
        funds = self._read_funds(plan.coin)
        if doubted := self._in_doubt(plan.coin):
            settled = matching.reviewed(doubted, funds, listing, self._now)
            self._save(settled, self._words.absent(settled) if settled.fate is Fate.ABSENT else None)
        attempts = [each for each in self._journal.attempts() if each.coin == plan.coin]
        addresses = self._exchange.approved_addresses(plan.coin, plan.network)
        seen = Seen(self._now, attempts, listing, funds, addresses, price_of(plan, self._exchange))
        candidate = decision.consider(plan, seen, self._words)
        if isinstance(candidate, Outcome):
            return candidate
        send = decision.size(plan, seen, candidate, self._exchange.fee(*candidate), self._words)
        if isinstance(send, Outcome):
            return send
        if self._preview:
            return self._words.ready(plan, send.amount, send.fee)
        return self._send(plan, self._commit_intent(send, funds), send)

    def _read_funds(self, coin: str) -> Funds:
        funds = self._exchange.funds(coin)
        last = standing.balance_as_of if (standing := self._journal.standings().get(coin)) else None
        if funds.as_of and last and funds.as_of < last <= self._now + CLOCK_SLACK:
            raise RetryLater(f"{self._words.exchange} gave an older balance of {coin} than it did before")
        self._funds[coin] = funds
        return funds

    def _commit_intent(self, send: Send, funds: Funds) -> Attempt:
        now, to = self._exchange.now(), send.to
        intent = Attempt(
            *(None, Fate.SENDING, to.coin, to.network, to.address, send.amount, send.fee, now, now),
            transfer_id=send.kept_id or str(uuid.UUID(int=self._random.getrandbits(128), version=4)),
            memo=to.memo,
            total_before=funds.total,
            available_before=funds.available,
        )
        return self._save(intent)

    def _send(self, plan: Withdraw, intent: Attempt, send: Send) -> Outcome:
        try:
            if self._exchange.now() - self._now > _FRESH_FOR:
                raise RetryLater("this pass took too long to trust what it read, so it sent nothing")
            receipt = self._exchange.withdraw(send.to, send.amount, send.fee, str(intent.transfer_id))
            if any(each.exchange_id == receipt.exchange_id for each in self._journal.attempts()):
                raise UnclearRefusal("old id", f"{self._words.exchange} answered with an earlier withdrawal")
        except OutcomeUnknown as doubt:
            refusal = str(doubt) if isinstance(doubt, UnclearRefusal) else None
            if (now := self._time_if_known()) is None:
                attempt = intent  # the next pass starts the hour
            else:
                attempt = self._save(replace(intent, fate=Fate.UNKNOWN, tried_at=now, refusal=refusal))
            return self._words.unclear(attempt, attempt.tried_at + DOUBT_TIME, str(doubt))
        except (Refused, RetryLater) as error:
            if isinstance(error, RetryLater | KeyRefused | NonceRefused):
                self._forget(intent)
                raise
            return self._turned_down(plan, intent, send, str(error))

        sent = replace(
            intent,
            fate=Fate.SENT,
            amount=receipt.amount,
            fee=intent.fee if receipt.fee is None else receipt.fee,
            exchange_id=receipt.exchange_id,
            tried_at=self._time_if_known() or intent.tried_at + DOUBT_TIME,
        )
        outcome = self._words.sent(sent)
        try:
            self._save(sent, outcome.reason, alert=True)
        except sqlite3.Error as error:
            raise JournalError(
                f"pyca {outcome.reason}, and then could not write that in its journal ({error})",
                fix="check free space; the next pass finds the withdrawal in the exchange's list",
            ) from None
        funds = self._funds[plan.coin]
        self._funds[plan.coin] = replace(funds, total=funds.total - sent.amount - sent.fee)
        return outcome

    def _turned_down(self, plan: Withdraw, intent: Attempt, send: Send, refusal: str) -> Outcome:
        if send.kept_id is None:
            self._forget(intent)
            return self._words.refused(plan, refusal)
        self._save(replace(intent, fate=Fate.ABSENT, refusal=refusal))
        return self._words.refused(plan, refusal, intent.tried_at + DOUBT_TIME + GAP)

    def _time_if_known(self) -> float | None:
        try:
            return self._exchange.now()
        except ExchangeError:
            return None

    def _failure(self, plan: Withdraw, error: ExchangeError) -> Outcome:
        if attempt := self._in_doubt(plan.coin):
            return self._words.unclear_and_unreadable(attempt, str(error))
        return Outcome(plan.coin, Why.KEY if isinstance(error, KeyRefused) else Why.UNREADABLE, str(error))

    def _in_doubt(self, coin: str) -> Attempt | None:
        return next(
            (each for each in self._journal.attempts() if each.coin == coin and each.is_in_doubt), None
        )

    def _save(self, attempt: Attempt, message: str | None = None, *, alert: bool = False) -> Attempt:
        with self._journal.transaction():
            if message:
                kind = telling.KINDS[attempt.fate]
                time = attempt.time if attempt.fate is Fate.SENT else self._now
                self._journal.note(telling.event(attempt.coin, kind, message, time, alert=alert))
            return self._journal.save(attempt)

    def _forget(self, intent: Attempt) -> None:
        with self._journal.transaction():
            self._journal.forget(intent)

    def _tell(self, outcome: Outcome) -> Outcome:
        before = self._journal.standings().get(outcome.coin)
        standing, event = telling.told(before, outcome, self._now, self._config.alerts.outage_after)
        with self._journal.transaction():
            self._journal.note(self._with_balance(standing))
            if event:
                self._journal.note(event)
        return outcome

    def _with_balance(self, standing: Standing) -> Standing:
        if (funds := self._funds.get(standing.coin)) is None:
            return standing
        return replace(standing, on_exchange=funds.total, counted_at=self._now, balance_as_of=funds.as_of)


def price_of(plan: Withdraw, exchange: Transfers) -> Decimal:
    """A coin's worth, in the currency of `above`."""
    if plan.priced_by is None:
        return ONE
    cause, fix = (
        f"{plan.priced_by} has no price to measure `above` by",
        f"if this goes on, give `above` in {plan.coin}",
    )
    try:
        price = exchange.quote(plan.priced_by).best(Side.BUY)
    except ExchangeError as error:
        raise RetryLater(f"{cause}: {error}", fix=fix) from None
    if price is None:
        raise RetryLater(cause, fix=fix)
    return price
