"""Past decisions, and for any one day, why each rule did or did not trade."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import pairwise
from typing import Any, NamedTuple

from pyca import text
from pyca.config.settings import did_you_mean
from pyca.errors import UsageError
from pyca.events import Happening
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import FORGONE_WHOLE, LONGEST_SILENCE, Grant, Phase
from pyca.ledger.tallies import Swap
from pyca.model import DAY, ZERO, Event, Side
from pyca.reports.rule_status import short_time
from pyca.reports.wallet import Wallet
from pyca.rules.book import Book
from pyca.rules.waits import HANDLING, Retry, Wait

_QUIET = (Wait.IDLE, Wait.NOT_STARTED)
_PASSING = (Wait.RECOVERING, Wait.CANCELLING, Wait.CLOSING)  # no cause, unless the day ended in one
_STOPPED = {kind for kind, handling in HANDLING.items() if handling.retry is Retry.STOPPED}


class Answer(NamedTuple):
    rule: str | None  # None for pyca as a whole
    kind: str  # traded, slot, no_slot, wait, not_begun or not_running
    message: str


def books_named(ledger: LedgerReader, name: str | None) -> list[Book]:
    """A rule, by any name that it has had; or a basket's members; or with no name, all."""
    if name is None:
        return list(ledger.read_books().values())
    by_name = ledger.read_books_by_name() | {
        book.name: book for book in ledger.read_books().values() if book.is_request
    }
    found = {
        book.id: book
        for each, book in by_name.items()
        if name in (each, book.label) or each.startswith(f"{name}/")
    }
    if not found:
        names = sorted({book.label for book in by_name.values()})
        advice = did_you_mean(name, names) or f"; it has {', '.join(names[:20]) or 'none yet'}"
        raise UsageError(f'the ledger has no rule "{name}"{advice}')
    return list(found.values())


def names_of(ledger: LedgerReader, books: Sequence[Book]) -> list[str]:
    """An event bears the name that its rule had then."""
    ids = {book.id for book in books}
    former = (name for name, rule_id in ledger.read_names().items() if rule_id in ids)
    return list({*former, *(book.label for book in books)})


def withdrawal_events(wallet: Wallet, name: str | None, since: float, until: float) -> list[Event]:
    """`withdraw/BTC` names one coin's, and `withdraw/` all."""
    wanted = (name or "").lower()
    named = (each for each in wallet.events if wanted in ("", "withdraw/", str(each.rule).lower()))
    return [each for each in named if since <= each.time < until]


def is_about_withdrawals(name: str | None, wallet: Wallet) -> bool:
    return bool(name and withdrawal_events(wallet, name, -math.inf, math.inf))


def event_document(event: Event) -> dict[str, Any]:
    return {"time": text.iso(event.time), "rule": event.rule, "kind": event.kind, "message": event.message}


@dataclass(frozen=True, slots=True)
class Day:
    """Most days hold no decision, so this looks at what came before and after."""

    ledger: LedgerReader
    since: float
    until: float  # its end, or now if that is sooner
    zone: tzinfo
    is_running: bool
    now: float

    def answers(self, books: Sequence[Book]) -> list[Answer]:
        stops = list(self._stops())
        was_off = any(since <= self.since and self.until <= until for since, until in stops)
        answers = [Answer(None, "not_running", self._stop_words(*stop)) for stop in stops]
        swaps = list(self.ledger.swaps(self.since, self.until))
        absent = []
        for book in books:
            phases = self.ledger.phases(book.id, self.since, self.until)
            if own := [swap for swap in swaps if swap.book.id == book.id]:
                answers.append(Answer(book.label, "traded", _traded_words(book, own)))
            elif book.is_request:
                is_of_the_day = any(
                    phase.since >= self.since or phase.kind not in _STOPPED for phase in phases
                )
                answers += self._waits(book, phases) if is_of_the_day else ()
            elif not self._had_begun(book, phases):
                absent.append(Answer(book.label, "not_begun", self._beginning_words(book)))
            elif [phase.kind for phase in phases] == [Wait.REMOVED]:
                absent += self._waits(book, phases)
            else:
                is_over = all(phase.kind in _STOPPED for phase in phases) and bool(phases)
                answers += [each for each in self._slots(book) if each.kind == "slot" or not is_over]
                answers += [] if was_off and not is_over else self._waits(book, phases)
        return _by_basket(answers if any(answer.rule for answer in answers) else answers + absent, books)

    def _time(self, moment: float) -> str:
        return short_time(moment, self.zone)

    def _stops(self) -> Iterator[tuple[float, float]]:
        runs = self.ledger.runs(self.since, self.until)
        gaps = [(earlier.until, later.since) for earlier, later in pairwise(runs)]
        last = runs[-1].until if runs else math.inf
        if last < self.until and (not self.is_running or self.now - last > LONGEST_SILENCE):
            gaps.append((last, math.inf))
        return (gap for gap in gaps if gap[0] < self.until and gap[1] > self.since)

    def _stop_words(self, since: float, until: float) -> str:
        if until == math.inf:
            return f"pyca has not been running since about {self._time(since)}"
        return f"pyca was not running from about {self._time(since)} until {self._time(until)}"

    def _had_begun(self, book: Book, phases: Sequence[Phase]) -> bool:
        begins_at = book.calendar.begins_at
        return bool(phases) or (begins_at is not None and begins_at < self.until)

    def _beginning_words(self, book: Book) -> str:
        begins_at = book.calendar.begins_at
        return f"the ledger knows it only from {self._time(begins_at)}" if begins_at else "it has not begun"

    def _slots(self, book: Book) -> Iterator[Answer]:
        """A grant closes every slot since the one before it, so one of a later day may cover this one."""
        before, grants, after = self.ledger.grants_around(book.id, self.since, self.until)
        noun = "buy" if book.side is Side.BUY else "sale"
        coming = after.slot if after else book.calendar.next_slot
        if len(grants) == 1 and grants[0].slots == 1:
            words = f"a {noun} was due at {self._time(grants[0].slot)}{self._outcome(book, grants[0])}"
        elif grants:
            words = f"{noun}s were due up to {self._time(grants[-1].slot)}{self._outcome(book, grants[-1])}"
        elif after and after.slots > 1:
            words = (
                f"{after.slots:,} {noun}s fell due up to {self._time(after.slot)}{self._outcome(book, after)}"
            )
        elif coming and coming < self.until:
            words = f"a {noun} has been due since {self._time(coming)}, and pyca has not come to it"
        else:
            last = f"; the last was at {self._time(before.slot)}" if before else ""
            upcoming = (
                f"; the next {'was' if coming < self.now else 'is'} at {self._time(coming)}" if coming else ""
            )
            yield Answer(book.label, "no_slot", f"no {noun} was due{last}{upcoming}")
            return
        yield Answer(book.label, "slot", words)

    def _outcome(self, book: Book, grant: Grant) -> str:
        parts = [""]
        if grant.time >= self.until or grant.slots > 1:
            parts.append(
                f"pyca took {'them' if grant.slots > 1 else 'it'} up only at {self._time(grant.time)}"
            )
            if self._is_unexplained(book, grant):
                parts[-1] += ", so it seems not to have been running"
        if grant.forgone * 1000 >= grant.amount:  # less is the dust that rounding an order down leaves
            parts.append(f"{book.money(grant.forgone)} was forgone")
        if grant.reason and grant.kind not in FORGONE_WHOLE:
            parts.append(grant.reason)
        if filled := self.ledger.next_event(names_of(self.ledger, [book]), Happening.FILLED, self.until):
            parts.append(f"it next traded at {self._time(filled.time)}")
        return "; ".join(parts)

    def _is_unexplained(self, book: Book, grant: Grant) -> bool:
        """Before format 3, a ledger did not note when pyca ran. A slot taken up late, in silence, tells."""
        runs = self.ledger.runs(self.since, self.until)
        return (
            not (runs and runs[0].since < self.until)
            and grant.time - (grant.slot if grant.slots == 1 else self.since) > DAY / 2
            and not any(self.ledger.events(self.since, self.until))
            and not any(
                phase.kind == Wait.OUTAGE for phase in self.ledger.phases(book.id, self.since, self.until)
            )
        )

    def _waits(self, book: Book, phases: Sequence[Phase]) -> Iterator[Answer]:
        firsts: dict[str, Phase] = {}
        for phase in phases:
            if phase.kind not in _QUIET and (phase.kind not in _PASSING or phase is phases[-1]):
                firsts.setdefault(phase.kind, phase)
        for phase in firsts.values():
            word = "since" if phase.since < self.since else "from"
            yield Answer(book.label, "wait", f"{word} {self._time(phase.since)}: {phase.reason}")


def _by_basket(answers: Sequence[Answer], books: Sequence[Book]) -> list[Answer]:
    """What is true of every coin of a basket is said once, under its name."""
    baskets = {book.name: book.basket for book in books if book.basket}
    sizes = Counter(baskets[name] for name in {answer.rule for answer in answers} if name in baskets)
    joint = [answer._replace(rule=baskets.get(answer.rule or "", answer.rule)) for answer in answers]
    counts = Counter(joint)
    merged = (
        together if 1 < counts[together] == sizes[together.rule or ""] else alone
        for alone, together in zip(answers, joint, strict=True)
    )
    return list(dict.fromkeys(merged))


def _traded_words(book: Book, swaps: Sequence[Swap]) -> str:
    coins = text.money(sum((swap.coins for swap in swaps), ZERO), book.pair.base)
    cash = text.money(sum((swap.cash for swap in swaps), ZERO), book.pair.quote)
    return f"{'bought' if book.side is Side.BUY else 'sold'} {coins} for {cash}"
