"""P2 and P4: the ledger against the exchange's record, once it has had time to hear of everything."""

from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

from pyca.ledger.rows import GrantKind
from pyca.model import HOUR
from tests.simulation.referee.intent import INFINITY, first_name
from tests.simulation.referee.record import coins_moved, has_fee_in_coin, paid_for, require
from tests.simulation.referee.timetable import slot_counts


class Accounts:
    def __init__(self, world, intent, record):
        self.world = world
        self.intent = intent
        self.record = record

    def check_recovered(self, ledger, book):
        """After a lost ledger, the reserve holds only what slots have put there since."""
        rule = first_name(book.name)
        per_slot = self.intent.versions[rule][-1].reserve_per_slot
        family = [each for each in ledger.books.values() if each.table_name == book.table_name]
        grants = [grant for each in family for grant in ledger.grants(each.id)]
        saved = sum(grant.slots * (grant.amount + per_slot) for grant in grants) + Decimal("1e-9")
        require(book.sums.reserve <= saved, "P1", f"{book.name} was given a second reserve")

    def check(self, ledger):
        trades = [trade for trade in self.record.trades() if not trade.is_reversed]
        theirs = {(trade.trade_id, trade.price, trade.quantity, trade.fee) for trade in trades}
        ours = {(fill.trade_id, fill.price, fill.quantity, fill.fee) for fill in ledger.fills()}
        require(theirs <= ours, "P4", f"the ledger lacks {theirs - ours}")
        require(ours <= theirs, "P4 or P5", f"the ledger has {ours - theirs} too many")
        families = defaultdict(list)
        for book in ledger.read_books().values():
            rule, symbol = book.name if book.is_request else first_name(book.name), book.symbol
            mine = [each for each in trades if (self.record.of(each).rule, each.symbol) == (rule, symbol)]
            self._check_sums(book, mine)
            if not book.is_request:
                families[rule].append(book)
        for rule, books in families.items() if not self.record.restores else ():
            self._check_nothing_lost(ledger, rule, books)

    def _check_nothing_lost(self, ledger, rule, books):
        first, *_ = versions = self.intent.versions[rule]
        if not all(each.enabled and each.weights.keys() == first.weights.keys() for each in versions):
            return
        granted = sum(book.sums.granted for book in books)
        is_unedited = len({(each.amount, each.timetable) for each in versions}) == 1
        if not first.amount:
            if is_unedited and self.world.time.now() > first.end + 2 * HOUR:
                self._check_total_was_granted(rule, first, granted, books)
            return
        if first.total < INFINITY:
            return
        grants = [list(ledger.grants(book.id)) for book in books]
        if not first.spread:
            for book, its_grants in zip(books, grants, strict=True):
                self._check_no_slot_dropped(rule, book, its_grants)
        if is_unedited:
            self._check_all_was_granted(rule, first, granted, books[0].calendar.begins_at)
            if first.catch_up == INFINITY and not self.record.any_overdue:
                for book, its_grants in zip(books, grants, strict=True):
                    self._check_none_forgone(book, its_grants)

    def _check_sums(self, book, trades):
        sums = book.sums
        coins = sum(map(coins_moved, trades))
        fees = sum(trade.fee * (trade.price if has_fee_in_coin(trade) else 1) for trade in trades)
        require((book.traded.filled, book.traded.fees) == (coins, fees), "P4", f"{book} has the wrong totals")
        spent = coins if book.in_coins else sum(map(paid_for, trades))
        require(sums.granted == spent + sums.budget + sums.reserve + sums.forgone, "P2", f"cash left {book}")
        require(sums.reserve >= 0 and sums.forgone >= 0, "P2", f"{book} is negative")

    def _check_no_slot_dropped(self, rule, book, grants):
        for earlier, grant in pairwise(grants):
            versions = self.intent.between(rule, earlier.slot, grant.time + 60)
            counts = slot_counts(versions, earlier.slot, grant.slot)
            require(grant.slots in counts, "P2", f"{book.name} got {grant}, and {counts} slots had passed")

    def _check_all_was_granted(self, rule, terms, granted, begins):
        timetable, now = terms.timetable, self.world.time.now()
        before_first = begins - (timetable.every or 1)
        least, most = (len(timetable.slots(before_first, through)) for through in (now - HOUR - 100, now))
        paydays = (granted - terms.reserve) / (terms.amount + terms.reserve_per_slot)
        is_right = least - 1 < paydays <= most if terms.spread else paydays in (least, most)
        require(is_right, "P2", f"{rule} was granted {paydays} paydays, and {most} have passed")

    def _check_total_was_granted(self, rule, terms, granted, books):
        had_a_slot = any(book.calendar.last_slot for book in books)
        # With less than the smallest order to go, a rule is finished, and its last slots are not granted.
        dust = max(self.world.market.dearest_minimum(book.symbol, terms.in_coins) for book in books)
        taken_back = (
            each for each in self.record.trades() if each.is_reversed and self.record.of(each).rule == rule
        )
        used = sum(book.sums.used for book in books) + sum(map(self.record.spent, taken_back))
        is_finished = used > terms.total - dust
        require(
            granted == terms.total or is_finished or not had_a_slot, "P2", f"{rule} was granted {granted}"
        )

    def _check_none_forgone(self, book, grants):
        paused = sum(
            each.forgone for each in grants if self.intent.commands and each.kind is GrantKind.PAUSED
        )
        forgone = book.sums.forgone - book.sums.written_off
        require(forgone == paused, "P2", f"{book.name} keeps all slots, yet forwent {forgone}")
