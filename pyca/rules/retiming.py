"""Where a rule goes on from after its schedule is edited, so that a move neither adds a slot nor drops one."""

from dataclasses import replace
from typing import NamedTuple

from pyca.rules.book import Book, Move
from pyca.rules.schedule import Schedule

_ALIKE = 0.1  # two schedules whose gaps differ by no more than this have one frequency


class Retimed(NamedTuple):
    book: Book
    skipped: int = 0  # slots of the new schedule that fell before the edit


def schedule_of(book: Book, schedule: Schedule) -> Schedule:
    moved_to = book.move.moved_to
    return schedule if moved_to is None else replace(schedule, moved_to=moved_to)


def retimed(book: Book, new: Schedule, now: float) -> Retimed:
    calendar, move = book.calendar, book.move
    if calendar.schedule in ("", new.stored) or calendar.begins_at is None:
        return Retimed(book)
    last, begins = book.last_payday, calendar.begins_at
    old = replace(new.as_stored(calendar.schedule), moved_to=move.moved_to, jitter=0)
    had_due = old.due(last, begins, now).slots
    # The usual one is that of the last slot granted, so that an edit and its undoing change nothing.
    usual = new.as_stored(move.usual_schedule or calendar.schedule)
    usual_slot = move.usual_slot or replace(old, end=None).next_slot(last, begins)
    book = book.having(replace(calendar, schedule=new.stored))

    if usual_slot is not None and _have_one_frequency(usual, new, last):
        moved = replace(new, moved_to=new.nearest(usual_slot, after=last))
        # A move can pull one slot into the past, unless there was none left to move.
        first, skipped = _skipping(moved, last, begins, now, had_due + (old.end is None or old.end > now))
        return Retimed(book.having(Move(first)), skipped)
    if last is None and not had_due:
        return Retimed(book.having(replace(calendar, begins_at=int(now), schedule=""), Move()))
    # Nothing says when the edit was made, so of the slots that have passed it keeps no more than were due.
    first, skipped = _skipping(new, last, begins, now, had_due)
    return Retimed(book.having(Move(first, usual.stored if usual_slot else "", usual_slot)), skipped)


def after_learning(book: Book, schedule: Schedule) -> Book:
    """A slot learned from an order may be off the schedule. Then it closes the nearest one that is on it."""
    slot, stored = book.calendar.last_slot or 0, book.calendar.schedule
    known = replace(schedule.as_stored(stored) if stored else schedule, end=None)
    nearest = known.nearest(slot, after=None) if known.cron else None
    if nearest not in (None, slot) and schedule.cron and schedule.latest(slot, slot) == slot:
        # It is a slot of the config's schedule alone, so another ledger had already taken that edit.
        return book.having(replace(book.calendar, schedule=schedule.stored), Move())
    is_ahead = nearest is not None and nearest > slot
    return book.having(Move(known.next_slot(nearest, slot) if is_ahead else None))


def _have_one_frequency(old: Schedule, new: Schedule, last: int | None) -> bool:
    have_both_begun = last is not None and max(old.start or 0, new.start or 0) <= last
    if old.start != new.start and not have_both_begun:
        return False
    if old.every and new.every:
        return old.every == new.every
    return abs(old.typical_gap - new.typical_gap) <= _ALIKE * max(old.typical_gap, new.typical_gap)


def _skipping(
    schedule: Schedule, last: int | None, begins: int, now: float, kept: int
) -> tuple[int | None, int]:
    """The slot to go on from, so that at most `kept` have passed; and how many that leaves out."""
    endless = replace(schedule, jitter=0, end=None)
    skipped = replace(schedule, jitter=0).due(last, begins, now).slots - kept
    return (endless.slot_after(skipped, last, begins), skipped) if skipped > 0 else (schedule.moved_to, 0)
