"""P9: a rule that trades nothing is told of within `idle_after`, and the alert names what really holds it up."""

import math
import re
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import pairwise

from pyca.model import DAY, HOUR, MINUTE
from tests.simulation.referee.causes import Causes
from tests.simulation.referee.intent import first_name
from tests.simulation.referee.record import coins_moved, paid_for, require

_JITTER = HOUR
_GRACE = HOUR + MINUTE  # a slot that pyca comes to late has `overdue_after` in which to trade
_REPEAT = 30 * DAY
_OF_THE_ACCOUNT = {"outage", "key", "clock", "storage"}


class Silence:
    def __init__(self, world, intent, record):
        self.world, self.intent, self.record = world, intent, record
        self.causes = Causes(world, intent, record)
        self.heard = Counter()  # alerts, by kind
        self._last_event = 0
        self._told_at = {}  # of an idle alert that still stands, by rule and symbol
        self._ever_told_at = {}
        self._written_off_at = defaultdict(float)
        self._lapses = defaultdict(list)  # when the owner was told that a request fell short, by its name
        self._troubles = set()  # of the whole account, as told
        self._troubled_since = None
        self._restores, self._recovered_at = None, 0  # the first working tick of this ledger
        self._edits_taken_at = {}  # the first working tick after each
        self._seen_due = {}  # by rule and symbol: a slot, and the first working tick after it

    # What the owner hears.

    def hear(self, disk):
        """As the daemon delivers alerts: from the ledger, so that only what was committed counts."""
        rows = disk.execute(
            "SELECT id, kind, rule, message, alert FROM events WHERE id > ? AND (alert OR kind = 'idle_over')",
            (self._last_event,),
        ).fetchall()
        self._last_event = _newest_event(disk)
        for _, kind, name, message, is_alert in rows:
            self.heard[kind] += is_alert
            self.hear_one(kind, name, message)

    def hear_one(self, kind, name, message):
        now, rule = self.world.time.now(), name and first_name(name)
        if kind == "idle":
            is_pennies = any(0 < each.amount < 1 and not each.in_coins for each in self.intent.versions[rule])
            require(
                is_pennies or re.search(r"that is \D?[\d,.]*[1-9]", message), "P9", f"no sum in: {message}"
            )
            told = {(rule, symbol): now for symbol in self.causes.check(rule, message)}
            self._told_at |= told
            self._ever_told_at |= told
        elif kind == "idle_over" and not self.intent.versions[rule][-1].is_rebalanced:
            # Under `rebalance` it is also over for a coin when the money turns to the others.
            for symbol in name.split("/")[1:] or self.intent.versions[rule][-1].weights:
                self._told_at.pop((rule, symbol), None)
        elif kind in ("written_off", "lapsed") and name:
            self._written_off_at[rule] = now
            self._lapses[name].append(now)
        elif kind in _OF_THE_ACCOUNT:
            self._troubles.add(kind)

    def note_start(self, disk, is_one_pass):
        self._last_event = _newest_event(disk)  # it may be another ledger
        if not is_one_pass:  # a daemon times an outage from its own start
            self._troubled_since = None

    # What they should have heard.

    def note_no_trouble(self):
        self._troubled_since = None
        self._troubles.clear()

    def check_trouble_is_told(self, ledger):
        now = self.world.time.now()
        self._troubled_since = self._troubled_since or now
        if now > self._troubled_since + 2 * HOUR and not self.world.disk_is_full:
            is_told = any(incident.kind in _OF_THE_ACCOUNT for incident in ledger.incidents.values())
            require(is_told or "storage" in self._troubles, "P9", "every rule has stopped, with no alert")

    def check_idleness_is_told(self):
        """After a tick that worked."""
        now = self.world.time.now()
        if self._restores != len(self.record.restores):
            self._restores, self._recovered_at = len(self.record.restores), now
            self._told_at |= self._ever_told_at  # in a backup, an alert may still stand
        for key in self.intent.listed:
            slot = self._untraded_slot(*key)
            if now < slot + _JITTER:
                continue
            if self._seen_due.get(key, (None,))[0] != slot:
                self._seen_due[key] = slot, now
            if now > max(slot + _JITTER + self.intent.idle_after, self._seen_due[key][1] + _GRACE):
                is_told = any(
                    now < self._told_at.get((key[0], symbol), -math.inf) + _REPEAT + MINUTE
                    for symbol in self._as_one(*key)
                )
                problem = f"{key} has traded nothing for {(now - slot) / DAY:.1f} days, with no alert"
                require(is_told or self.is_over(*key), "P9", problem)

    def _as_one(self, rule, symbol):
        """Under `rebalance`, a coin that is over its weight rightly gets nothing."""
        terms = self.intent.versions[rule][-1]
        return terms.weights if terms.is_rebalanced else [symbol]

    def _untraded_slot(self, rule, symbol):
        """A time by which the owner is sure of a slot, after the last sign of life of this rule."""
        terms, record = self.intent.versions[rule][-1], self.record
        if not terms.enabled:
            return math.inf
        fills = record.last_fills
        traded_at = max(fills.get((rule, each), 0) for each in self._as_one(rule, symbol))
        # A resume under a fast clock counts from when pyca reads it.
        resumed_at = self.intent.resumed_at(rule) + (DAY if self.intent.has_misdated_command else MINUTE)
        # Slots of under a hundredth of the present amount, as before a typo was mended, are dust.
        edits = pairwise(self.intent.versions[rule])
        mended_at = max((new.since for old, new in edits if old.amount * 100 < terms.amount), default=0)
        since = max(traded_at, terms.start, self._written_off_at[rule], resumed_at, mended_at)
        # An edit or a recovery can put the next slot off, to the nearest time of a timetable.
        taken_at = self._edits_taken_at.setdefault(self.intent.rearranged_at(rule), self.world.time.now())
        upset_at = max(taken_at, self._recovered_at)
        period = terms.timetable.period
        if since < upset_at + period:
            # On an uneven timetable, the slot that was moved may itself have been further off than that.
            former = {each.timetable for each in self.intent.versions[rule]} - {terms.timetable}
            moved = (
                each.after(upset_at) - period / 2 for each in former if each.cron and each.period == period
            )
            since = max(since, upset_at + period / 2, *moved)
        # An order that landed late has traded for slots to come: one, or all that its size pays for.
        late = (self.world.exchange.truth(each.order_id) for each in record.by_rule[rule] if each.is_overdue)
        paid_ahead = sum(record.size(order) for order in late if order.executed)
        if paid_ahead:
            since += period * math.ceil(paid_ahead / (terms.amount or paid_ahead))
        return terms.timetable.after(since)

    def is_over(self, rule, symbol):
        """Whether it has reached its end, or has less than the smallest order to go of its total."""
        terms = self.intent.versions[rule][-1]
        if terms.total.is_infinite():
            return False
        if self.world.time.now() >= terms.end:
            return True
        books = self.world.ledger.books.values()
        set_aside = sum(book.sums.written_off for book in books if first_name(book.name) == rule)
        left = terms.total - self._spent(rule, with_reversed=True) - set_aside  # a reversal is seen later
        return left < max(self.world.market.dearest_minimum(each, terms.in_coins) for each in terms.weights)

    def saves_for_years(self, rule, symbol):
        """Whether half a year of its slots is under the smallest order. Its owner is still told each month."""
        terms = self.intent.versions[rule][-1]
        saved = terms.amount * terms.share(symbol) * Decimal(180 * DAY / terms.timetable.period)
        return 0 < saved < self.world.market.dearest_minimum(symbol, terms.in_coins)

    def _spent(self, rule, with_reversed=False):
        measure = coins_moved if self.intent.versions[rule][-1].in_coins else paid_for
        orders = (self.world.exchange.truth(each.order_id) for each in self.record.by_rule[rule])
        trades = (trade for order in orders for trade in order.trades)
        return sum(measure(trade) for trade in trades if with_reversed or not trade.is_reversed)

    def check_requests_ended(self):
        """Each has traded, or the owner was told that it did not, unless they lost its file themselves."""
        for rule in reversed(self.intent.requests):
            (terms,) = self.intent.versions[rule]
            (symbol,) = terms.weights
            dust = self.world.market.dearest_minimum(symbol, terms.in_coins) + terms.amount * Decimal("0.01")
            is_done = self._spent(rule, with_reversed=True) > max(terms.amount - dust, 0)
            if not is_done and rule not in self.intent.lost_requests:
                lapses = self._lapses[terms.name]
                require(lapses and lapses.pop() >= terms.since, "P9", f"{rule} fell short, with no alert")


def _newest_event(disk):
    return disk.execute("SELECT max(id) FROM events").fetchone()[0] or 0
