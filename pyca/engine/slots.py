"""Closing a table's slots as they fall due: each is granted, forgone, or skipped."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.owner import Owner
from pyca.engine.words import notices, reminders
from pyca.engine.world import World
from pyca.ledger.rows import FORGONE_WHOLE, Grant, GrantKind
from pyca.model import ONE, ZERO
from pyca.rules import budget, paydays
from pyca.rules.baskets import given_out
from pyca.rules.book import Book, Move, Standing
from pyca.rules.granting import Member, Share, granted
from pyca.rules.paydays import Release
from pyca.rules.records import replace
from pyca.rules.shares import is_dust, part_of
from pyca.rules.tilt import Tilt


class Slots:
    def __init__(self, world: World, owner: Owner, markets: Markets) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self._markets = markets

    def close(self, table: Sequence[int], lead: Book, until: float, now: float) -> Book:
        """`lead` has the table's calendar, and is returned with that brought up to `until`."""
        world, plan, calendar = self._world, self._world.plans[table[0]], lead.calendar
        if not plan.rule.enabled:
            return lead
        was_off = calendar.standing is not Standing.ENABLED and bool(calendar.schedule or calendar.last_slot)
        so_far = given_out(world.family(lead)) if plan.rule.by_end else ZERO
        lead, release = paydays.released(lead, plan, until, so_far)
        if release is None or was_off:
            return lead
        books = [book for book in map(self._ledger.books.get, table) if book]
        if all(map(world.has_reached_total, books)):
            return lead
        # Signals tell of now, so they pace no slot that is closed as of an earlier command.
        tilts = [world.tilt(world.plans[book.id].rule) if until == now else None for book in books]
        kinds = [self._kind(book, tilt, now) for book, tilt in zip(books, tilts, strict=True)]
        members = list(map(self._member, books, tilts, kinds))
        catch_up = budget.catch_up_slots(plan.rule, plan.schedule, lead.last_payday or 0)
        shares = granted(members, release, catch_up, world.left_of_total(books[0]))
        reserve = sum((share.sums.reserve for share in shares), ZERO)
        slot = lead.calendar.last_slot or 0
        for member, share, tilt, kind in zip(members, shares, tilts, kinds, strict=True):
            reason = (
                f"the rule is {kind}"
                if kind in FORGONE_WHOLE
                else tilt.words(member.plan.rule)
                if tilt
                else ""
            )
            each = part_of(share.amount, Fraction(1, release.slots))
            forgone = share.sums.forgone - member.book.sums.forgone
            grant = Grant(
                *(member.book.id, slot, world.now(), release.slots, each, member.pace),
                *(forgone, reserve, reason, kind),
            )
            self._record(member, share, release, grant, books[0].sums.reserve)
        self._excuse_crumbs([member for member in members if member.is_trading])
        world.holding_reserve(self._ledger.books[table[0]])
        is_anchored = release.paydays and lead.move != Move() and any(member.is_trading for member in members)
        return lead.having(Move()) if is_anchored else lead

    def _excuse_crumbs(self, members: Sequence[Member]) -> None:
        """A coin is not idle because its basket's money went to the others."""
        books = [self._ledger.books[member.book.id] for member in members]
        with_crumbs = [book for book in books if budget.is_crumb(book.sums.budget, book, members[0].plan)]
        if len(with_crumbs) < len(books):
            for book in with_crumbs:
                self._ledger.save_book(book.having(book.idleness.ended()))

    def close_out(self, table: Sequence[int], now: float) -> None:
        """Once a table has ended and its last order is over, say what it did not trade."""
        world, plan = self._world, self._world.plans[table[0]]
        end, calendar = plan.schedule.end, self._ledger.books[table[0]].calendar
        if (
            end is None
            or now < end
            or calendar.closed_out == end
            or calendar.next_slot
            or not plan.rule.enabled
        ):
            return
        books = [self._ledger.books[rule_id] for rule_id in table]
        if any(book.id in self._ledger.working for book in books):
            return
        unspent = sum((max(book.sums.budget, ZERO) + book.idleness.untold for book in books), ZERO)
        total = plan.rule.total if plan.rule.by_end else None
        short = world.left_of_total(books[0]) if total else min(unspent, world.left_of_total(books[0]))
        with self._ledger.transaction():
            if not is_dust(short, plan.rule.amount.value) and any(book.sums.granted for book in books):
                furthest_behind = max(books, key=lambda book: book.sums.budget)
                self._owner.tell_of_table(furthest_behind, reminders.EndedShort(end, short, total))
            for book in books:
                # Any other budget is kept, in case `end` is put off.
                sums = budget.capped(book.sums, ZERO) if total else book.sums
                idleness = book.idleness.ended().told(now)
                self._ledger.save_book(book.having(sums, idleness, replace(book.calendar, closed_out=end)))

    def _kind(self, book: Book, tilt: Tilt | None, now: float) -> GrantKind:
        end = self._world.plans[book.id].schedule.end
        if book.control.paused:
            return GrantKind.PAUSED
        if book.control.halted:
            return GrantKind.HALTED
        if end is not None and now >= end:
            return GrantKind.PAST_END
        return GrantKind.WITHOUT_SIGNALS if tilt and tilt.lack and not tilt.clause else GrantKind.GRANTED

    def _member(self, book: Book, tilt: Tilt | None, kind: GrantKind) -> Member:
        plan = self._world.plans[book.id]
        if kind in FORGONE_WHOLE:
            return Member(book, plan, is_trading=False)
        already_spent = sum(map(book.executed_but_unbooked, self._ledger.orders_of(book)), ZERO)
        price = self._price(book) if plan.rule.rebalance else None
        return Member(
            book, plan, True, tilt.pace if tilt else ONE, price, self._world.held(book), already_spent
        )

    def _price(self, book: Book) -> Decimal | None:
        with suppress(MarketTrouble):
            return self._markets.quote(book.symbol).best(book.side)
        return None

    def _record(
        self, member: Member, share: Share, release: Release, grant: Grant, reserve_before: Decimal
    ) -> None:
        book, plan = member.book, member.plan
        sums, doing, idleness = share.sums, book.doing, book.idleness
        if member.is_trading:
            sums = replace(sums, newest_amount=ZERO if plan.rule.by_end else release.payday_amount)
            doing = replace(doing, pace_reason=grant.reason)
        # A slot that only repays an excess has traded already.
        has_traded = member.is_trading and share.paced and is_dust(sums.budget, share.amount)
        # `rebalance` gives only dust to a coin that is at its weight.
        if not has_traded and not is_dust(share.amount, plan.share):
            oldest = grant.slot - (grant.slots - 1) * plan.gap
            idleness = idleness.after_slots(
                max(oldest, book.calendar.last_slot or 0), share.amount, grant.time
            )
        is_chosen = grant.kind is GrantKind.PAUSED or share.is_last
        if not is_chosen and not is_dust(grant.forgone, plan.share):
            idleness = idleness.after_forgoing(grant.forgone, was_away=grant.slots > 1)
        book = self._ledger.save_book(book.having(sums, doing, idleness))
        self._ledger.add_grant(grant)
        self._owner.tell(book, notices.SlotsClosed(grant, reserve_before))
