"""P1 from the owner's side: in each period, a rule spends no more than was meant."""

from decimal import Decimal
from itertools import pairwise

from pyca.model import DAY, HOUR
from tests.simulation.referee.intent import INFINITY
from tests.simulation.referee.record import SKEW, coins_moved, paid_for, require
from tests.simulation.referee.timetable import slot_counts

_ODD_DIGITS = Decimal("1e-6")  # which a share gets when a sum does not divide exactly
_DEAREST_FEE = Decimal("0.012")
_ROUNDING = Decimal("1e-30")  # of the referee's own divisions


class Purse:
    """Slots fill it and fills drain it. It is kept twice: in money, and in slots at the present amount.

    The second is what a correction means. Two unspent slots are two slots, whatever they were mistyped as.
    With a `symbol`, it is the purse of one member of a basket whose weights never change.
    """

    def __init__(self, referee, rule, symbol=None):
        self.rule, self.intent, self.record = rule, referee.intent, referee.record
        self.market = referee.world.market
        self.versions = versions = self.intent.versions[rule]
        self.first = first = versions[0]
        self.share = first.share(symbol) if symbol else 1
        mine = (each for each in self.record.by_rule[rule] if symbol in (None, each.symbol))
        self.placements = sorted(mine, key=lambda each: each.sent_at)
        self.money, self.slots = max(terms.reserve for terms in versions), Decimal(0)
        if first.spread:
            self.money += first.reserve_per_slot  # it comes whole with a payday's first part
        self.total = 0
        self.leeway = _ODD_DIGITS if symbol or first.spread or not first.amount else _ROUNDING
        self.previous = None  # the traded order with the newest slot
        self.amount, self.spent_on_slot = None, 0  # as of that order
        self.refunds = self.inherited = 0
        symbols = [symbol] if symbol else {symbol for terms in versions for symbol in terms.weights}
        self.largest = dict.fromkeys(symbols, 0)
        self.minimums = sum(self.market.dearest_minimum(each, first.in_coins) for each in symbols)
        late = (each for each in self.placements if each.is_overdue)
        self.overdue = sum(self.record.size(self.record.exchange.truth(each.order_id)) for each in late)

    def check(self):
        for placement in self.placements:
            order = self.record.exchange.truth(placement.order_id)
            size = self.record.size(order)
            if order.executed:
                self._fill_up(placement)
                self._check_order(placement, order, size)
                self._drain(placement, order)
            self.largest[placement.symbol] = max(self.largest[placement.symbol], size)
            if placement.outlived_its_ledger:
                # The next ledger gives it the budget that it holds, and cannot know of a correction.
                self.inherited += size

    def _fill_up(self, placement):
        previous, amount = self.previous, placement.terms.amount * self.share
        if not amount:
            self._fill_up_towards_the_end(placement)
        elif previous is None or placement.slot > previous.slot:
            after = previous.slot if previous else self.first.since - SKEW
            # The parts of a payday keep its terms.
            earliest = after - (31 * DAY if self.first.spread else 0)
            versions = self.intent.between(self.rule, earliest, placement.sent_at)
            slots = (self._parts if self.first.spread else self._slots)(versions, after, placement.slot)
            slots -= self._paused(versions, after, placement)
            # A backup from before a schedule that has itself been replaced cannot tell which slot was next.
            has_moved_twice = len({terms.timetable for terms in self.versions}) > 2
            # Nor can a new ledger tell which of the new days stands for the last of the old ones.
            has_new_days = len({str(terms.timetable.cron).rpartition(" ")[2] for terms in versions}) > 1
            slots += (has_moved_twice or has_new_days) and self.record.was_restored(after, placement.sent_at)
            self.money += slots * self.share * max(each.amount + each.reserve_per_slot for each in versions)
            self.money = min(self.money, self._cap() + self.refunds)
            self.slots += slots
            self.previous, self.spent_on_slot = placement, 0
        elif amount < self.amount and placement.slot == previous.slot and not self.first.is_basket:
            # What the newest slot has spent already comes out of the corrected amount.
            self.slots -= self.spent_on_slot / amount - self.spent_on_slot / self.amount
            self.slots, self.spent_on_slot = max(self.slots, 0), 0
        self.amount = amount

    def _slots(self, versions, after, through):
        timetables = {terms.timetable for terms in versions}
        if self.previous:
            return max(slot_counts(versions, after, through))
        # With no slot to count from, each timetable may begin afresh, and `every` does so with a slot.
        most = max(len(timetable.slots(after, through)) for timetable in timetables)
        return most + (len(versions) if len(timetables) > 1 else bool(versions[0].timetable.every))

    def _parts(self, versions, after, through):
        """In paydays. Where the timetable was edited, any payday that was touched counts whole."""
        timetable, *others = {terms.timetable for terms in versions}
        if others:
            edits = sum(
                old.timetable != new.timetable for old, new in pairwise(versions) if new.since > after
            )
            return max(len(each.slots(after, through)) for each in (timetable, *others)) + edits + 1
        if self.previous:
            return timetable.paid_between(after, through, self.first.spread)
        if timetable.every:
            return timetable.paid_between(after - self.first.spread, through, self.first.spread)
        return timetable.paid_between(timetable.after(after) - 1, through, self.first.spread)

    def _paused(self, versions, after, placement):
        """A new ledger makes up for slots that the lost one had skipped, so then none is taken off."""
        timetable, *others = {terms.timetable for terms in versions}
        is_unsure = self.intent.has_misdated_command or self.record.was_restored(after, placement.sent_at)
        if others or is_unsure or not self.previous or self.first.spread or len(self.largest) > 1:
            return 0
        return sum(
            self.intent.was_paused_throughout(self.rule, placement.symbol, slot - 120, slot + HOUR + 120)
            for slot in timetable.slots(after, placement.slot)
        )

    def _fill_up_towards_the_end(self, placement):
        """All but the shares of the slots that are still to come."""
        terms, self.previous = placement.terms, self.previous or placement
        part = 1
        if len({each.timetable for each in self.versions}) == 1:
            begins = max(terms.start, self.first.since - SKEW)
            slots = len(terms.timetable.slots(begins - (terms.timetable.every or 1), terms.end - 1))
            part -= Decimal(len(terms.timetable.slots(placement.slot, terms.end - 1))) / slots
        # A new ledger shares out what is left, and may not yet know the fees of trades that are unlisted.
        unknown_fees = self.total * _DEAREST_FEE if self.record.restores else 0
        self.money = max(self.money, terms.total * self.share * part - self.total + unknown_fees)

    def _cap(self):
        """`catch_up` spares what small slots have saved towards the minimum, and what an order holds."""
        if self.first.is_tilted:
            return INFINITY
        cap = max(terms.amount * (1 + terms.catch_up) for terms in self.versions) * self.share
        if len(self.largest) == 1:
            return max(cap + 2 * self.minimums, *self.largest.values())
        # A member keeps its budget when it leaves, or loses weight, and the others' caps grow.
        splits = 1 + sum(old.weights != new.weights for old, new in pairwise(self.versions))
        is_fixed = splits == 1 and not self.first.is_rebalanced and not self.record.restores
        return splits * cap + 2 * self.minimums + (0 if is_fixed else sum(self.largest.values()))

    def _check_order(self, placement, order, size):
        left = self.money
        if self.amount and not self.first.is_tilted:  # a correction leaves what earlier paces saved
            # A fee that was estimated for an unlisted trade can come back after a correction, unscaled.
            estimate = max(self.largest.values()) * _DEAREST_FEE * (len(self.versions) > 1)
            left = min(left, self.slots * self.amount + self.refunds + self.inherited + estimate)
        # A new ledger does not know the fee of a trade that is unlisted.
        unknown_fee = max(self.largest.values()) * _DEAREST_FEE * bool(self.record.restores)
        has_room = size <= left + self.overdue + self.leeway + unknown_fee
        require(has_room, "P1", f"{self.rule} placed {size} with {left} left, in {order}")

    def _drain(self, placement, order):
        if placement.is_forgotten and len(self.largest) > 1:
            return  # the rest of its basket cannot know what it took
        for trade in order.trades:
            if trade.is_reversed:
                # It returns to the budget whenever pyca hears of it, with all of the fee that was paid.
                coins = coins_moved(trade)
                self.refunds += (
                    coins if placement.terms.in_coins else max(paid_for(trade), coins * trade.price)
                )
                continue
            spent = self.record.spent(trade)
            self.money -= spent
            self.slots -= spent / self.amount if self.amount else 0
            self.total += spent
            self.spent_on_slot += spent if placement.slot == self.previous.slot else 0
        self.slots = max(self.slots, 0)
        self.money = max(self.money, 0) if self.overdue else self.money
        require(self.total <= placement.terms.total + self.overdue, "P1", f"{self.rule} passed its total")
