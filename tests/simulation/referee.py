"""Holds the engine to its promises, from the exchange's record and with arithmetic of its own."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from pyca.model import DAY, Side

SKEW = 31  # the engine trusts a clock that is this far off
INFINITY = Decimal("Infinity")


class BrokenPromise(AssertionError):
    pass


def require(holds, promise, detail):
    if not holds:
        raise BrokenPromise(f"{promise}: {detail}")


def tag_of(name):
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def slots_between(rule, zone, after, through):
    """The simulator's crons fire once on some weekdays, so counting dates is enough."""
    if rule.every:
        return max(int(through - after) // rule.every, 0)
    minute, hour, _, _, weekdays = rule.cron.split()

    def last_date(moment):
        local = datetime.fromtimestamp(moment, zone)
        has_fired = (local.hour, local.minute) >= (int(hour), int(minute)) or (
            local.fold and local.hour == int(hour)
        )
        return local.date() - timedelta(days=0 if has_fired else 1)

    first, last = last_date(after), last_date(through)
    dates = (first + timedelta(days=offset) for offset in range(1, (last - first).days + 1))
    return sum(weekdays == "*" or str(date.isoweekday() % 7) in weekdays for date in dates)


@dataclass
class Placement:
    order_id: str
    rule: str  # its first name
    slot: int
    sent_at: float
    known_fee: Decimal
    is_overdue: bool  # it landed after settle_time, which is outside what pyca can promise


class Referee:
    def __init__(self, world):
        self.world = world
        self.exchange = world.exchange
        self.placements = []
        self.by_order_id = {}
        self.identities = {}  # by tag
        self.versions = defaultdict(list)  # by first name: (since, rule)
        self.fee_history = [(0, world.exchange.fees.maker)]
        self.any_overdue = False

    def note_config(self, config):
        for rule in config.rules:
            identity = rule.was[0] if rule.was else rule.name
            self.identities[tag_of(rule.name)] = identity
            if not self.versions[identity] or self.versions[identity][-1][1] != rule:
                self.versions[identity].append((self.world.time.now(), rule))

    def identity(self, client_id):
        return self.identities.get(client_id.split("-")[1]) if (client_id or "").startswith("pyca-") else None

    def on_cancel(self, report):
        require(self.identity(report.client_id), "P5", f"pyca cancelled the owner's order {report.order_id}")

    def on_order(self, report, sent_at, config, is_overdue):
        identity = self.identity(report.client_id)
        if identity is None:
            return
        # The fee is re-read daily, so any rate of the last day may be the one that was known.
        known_fee = min(rate for _, rate in self._in_force(self.fee_history, sent_at - DAY - SKEW))
        slot = int(report.client_id.split("-")[2], 16)
        placement = Placement(report.order_id, identity, slot, sent_at, known_fee, is_overdue)
        self.placements.append(placement)
        self.by_order_id[report.order_id] = placement
        self.any_overdue |= is_overdue

        rule = next(rule for rule in config.rules if self.identities[tag_of(rule.name)] == identity)
        require(
            self.exchange.option_of(report.order_id) == "maker-or-cancel", "P3", "an order could have taken"
        )
        require(
            not rule.bound or report.side.sign * (report.price - rule.bound) <= 0,
            "P3",
            f"{report} passes its bound",
        )
        require(slot <= sent_at + SKEW, "P1", f"slot {slot} was traded {slot - sent_at:.0f}s early")
        require(
            report.reason != "SelfCrossPrevented" or self._could_not_know(report), "P3", "pyca crossed itself"
        )
        self._check_terms(report, rule, sent_at)
        if report.is_live and not is_overdue:
            live = [
                each for each in self._timely(self.exchange.truly_open()) if self._of(each).rule == identity
            ]
            require(len(live) == 1, "P1", f"{identity} has {len(live)} orders working at once")
            self._check_limits(report, config)
            if report.symbol == "ethusd" and report.side is Side.SELL and sent_at == self.world.time.now():
                keep = max(rule.keep for rule in config.sell)
                require(
                    self.any_overdue or self.exchange.balances()["ETH"] >= keep, "P3", "a sell broke `keep`"
                )

    def _check_terms(self, report, rule, sent_at):
        require(rule.enabled, "edits", f"{rule.name} traded while disabled")
        commands = [each for each in self.world.commands if each.rule in (None, rule.name, *rule.was)]
        since = self.world.commanded_at
        is_paused = commands and commands[-1].action == "pause" and since[commands[-1].id] < sent_at - 60
        require(not is_paused, "edits", f"{rule.name} traded while paused")
        size = report.quantity if rule.amount.coin else self._cash(report, report.quantity)
        require(size <= (rule.max_order or INFINITY), "P3", f"{report} is over max_order")
        if isinstance(rule.discount, Decimal) and not self._has_opposite(rule):
            distances = [*(rule.discount / step for step in range(1, rule.steps)), 0]
            step = 10 * self.world.listings[rule.symbol].price_step
            bests = filter(
                None, (quote.best(rule.side) for quote in self.world.quotes_since(rule.symbol, sent_at - 60))
            )
            ladder = [best * (1 - rule.side.sign * distance) for best in bests for distance in distances]
            on_ladder = any(0 <= rule.side.sign * (price - report.price) < step for price in ladder)
            require(on_ladder, "P3", f"{report} is on no step of its ladder")

    def _has_opposite(self, rule):
        others = (versions[-1][1] for versions in self.versions.values())
        return any(other.symbol == rule.symbol and other.side is not rule.side for other in others)

    def check_recovered(self, ledger, book):
        """After a lost ledger, the reserve holds only what slots have put there since."""
        rule = self.versions[self.identities[tag_of(book.name)]][-1][1]
        saved = sum(grant.slots * (grant.amount + rule.reserve_per_slot) for grant in ledger.grants(book.id))
        require(book.sums.reserve <= saved, "P1", f"{book.name} was given a second reserve")

    def _could_not_know(self, report):
        others = [
            each
            for each in self.exchange.truly_open()
            if each.symbol == report.symbol and each.side != report.side
        ]
        return (
            self.any_overdue
            or self.world.removed
            or any(each.order_id not in self.by_order_id for each in others)
        )

    def _of(self, record):
        return self.by_order_id[record.order_id]

    def _timely(self, records):
        return [
            each for each in records if each.order_id in self.by_order_id and not self._of(each).is_overdue
        ]

    @staticmethod
    def _in_force(history, since):
        first = max((index for index, (time, _) in enumerate(history) if time <= since), default=0)
        return history[first:]

    def _cash(self, record, quantity, fee=INFINITY):
        gross = record.price * quantity
        return gross + (min(gross * self._of(record).known_fee, fee) if record.side is Side.BUY else 0)

    def _check_limits(self, report, config):
        # A lost ledger cannot recognise the orders of a rule that is no longer in the config.
        unknowable = self.world.removed.keys() if self.world.counts["restore"] else ()

        def counts(record):
            return record.side is report.side and self._of(record).rule not in unknowable

        live = filter(counts, self._timely(self.exchange.truly_open()))
        held = sum(self._cash(order, order.quantity - order.executed) for order in live)
        limit = config.limits["USD"]
        for most, window in ((limit.per_day, DAY), (limit.per_month, 30 * DAY)):
            if most is not None and most < 10_000:
                since = self.world.time.now() - window + 2
                trades = [
                    trade
                    for trade in self.exchange.all_trades()
                    if trade.time > since and not trade.is_reversed
                ]
                traded = sum(
                    self._cash(trade, trade.quantity, trade.fee)
                    for trade in filter(counts, self._timely(trades))
                )
                require(
                    held + traded <= most, "P3", f"{held + traded} is over the limit of {most} in {window}s"
                )

    def check_spending(self):
        """P1, as a bucket that slots fill and fills drain. A plain rule's bucket overflows at its catch-up."""
        for identity, versions in self.versions.items():
            rules = [rule for _, rule in versions]
            in_coins = bool(rules[0].amount.coin)
            can_save = any(rule.when for rule in rules) or rules[0].catch_up.slots is None
            cap = (
                INFINITY
                if can_save
                else max(rule.amount.value for rule in rules) * (1 + rules[0].catch_up.slots)
            )
            bucket, leeway, previous, total = max(rule.reserve for rule in rules), 0, None, 0
            largest_order = self._largest_minimum(rules[0])
            mine = [each for each in self.placements if each.rule == identity]
            for placement in sorted(mine, key=lambda each: each.sent_at):
                order = self.exchange.truth(placement.order_id)
                size = order.quantity if in_coins else self._cash(order, order.quantity)
                if not order.executed:
                    continue
                bucket += self._given(versions, previous, placement)
                bucket = min(bucket, max(cap, largest_order) + leeway)
                overdue = sum(self._size(each, in_coins) for each in mine if each.is_overdue)
                require(
                    size <= bucket + overdue, "P1", f"{identity} placed {size} with {bucket} left, in {order}"
                )
                for trade in order.trades:
                    spent = trade.quantity if in_coins else self._cash(trade, trade.quantity, trade.fee)
                    if trade.is_reversed:
                        # It returns to the budget whenever pyca hears of it, with all of the fee that was paid.
                        paid = spent if trade.side is Side.SELL else trade.price * trade.quantity + trade.fee
                        leeway += paid
                    bucket -= 0 if trade.is_reversed else spent
                    total += 0 if trade.is_reversed else spent
                bucket = max(bucket, 0) if overdue else bucket
                largest_order = max(largest_order, size)
                previous = placement if previous is None or placement.slot >= previous.slot else previous
                require(total <= (rules[0].total or INFINITY) + overdue, "P1", f"{identity} passed its total")

    def _size(self, placement, in_coins):
        order = self.exchange.truth(placement.order_id)
        return order.quantity if in_coins else self._cash(order, order.quantity)

    def _largest_minimum(self, rule):
        minimum = self.world.listings[rule.symbol].quantity_min
        return (
            minimum
            if rule.amount.coin
            else minimum * Decimal(self.world.highest[rule.symbol]) * Decimal("1.2")
        )

    def _given(self, versions, previous, placement):
        """The most that the slots after one traded order, up to the next one's, can have granted."""
        after = previous.slot if previous else versions[0][0] - SKEW
        rules = [rule for since, rule in self._in_force(versions, after) if since <= placement.sent_at]
        schedules = {(rule.every, rule.cron) for rule in rules}
        slots = max(slots_between(rule, self.world.config.zone, after, placement.slot) for rule in rules)
        if placement.slot > after:
            # A first slot falls at the first start, and a new schedule has a phase of its own.
            slots += (previous is None and any(rule.every for rule in rules)) + (
                len(rules) if len(schedules) > 1 else 0
            )
        return slots * max(rule.amount.value + rule.reserve_per_slot for rule in rules)

    def check_books(self, ledger, *, undisturbed):
        """P2 and P4, once the ledger has had time to hear of everything."""
        trades = [
            trade
            for trade in self.exchange.all_trades()
            if self.identity(trade.client_id) and not trade.is_reversed
        ]
        theirs = {(trade.trade_id, trade.price, trade.quantity, trade.fee) for trade in trades}
        ours = {(fill.trade_id, fill.price, fill.quantity, fill.fee) for fill in ledger.fills()}
        require(theirs <= ours, "P4", f"the ledger lacks {theirs - ours}")
        require(ours <= theirs, "P4 or P5", f"the ledger has {ours - theirs} too many")

        for book in ledger.read_books().values():
            identity = self.identities[tag_of(book.name)]
            mine = [trade for trade in trades if self.identity(trade.client_id) == identity]
            coins, fees = sum(trade.quantity for trade in mine), sum(trade.fee for trade in mine)
            cash = sum(trade.price * trade.quantity for trade in mine) + (
                fees if book.side is Side.BUY else 0
            )
            spent = coins if book.in_coins else cash
            require(
                (book.traded.filled, book.traded.fees) == (coins, fees),
                "P4",
                f"{book.name} has the wrong totals",
            )
            require(
                book.sums.granted == spent + book.sums.budget + book.sums.reserve + book.sums.forgone,
                "P2",
                f"cash vanished from {book}",
            )
            require(book.sums.reserve >= 0 and book.sums.forgone >= 0, "P2", f"{book} is negative")
            (_, rule), *edits = self.versions[identity]
            if undisturbed and not edits and not rule.total:
                self._check_no_slot_lost(book, rule)
                may_forgo = rule.catch_up.slots is not None or self.any_overdue
                paused = sum(
                    grant.forgone
                    for grant in ledger.grants(book.id)
                    if self.world.counts["pause"] and "paused" in grant.reason
                )
                require(
                    may_forgo or book.sums.forgone == paused + book.sums.written_off,
                    "P2",
                    f"{book.name} keeps all slots, yet forwent {book.sums.forgone}",
                )

    def _check_no_slot_lost(self, book, rule):
        zone, now = self.world.config.zone, self.world.time.now()
        before_first = book.calendar.begins_at - (rule.every or 1)
        least, most = (slots_between(rule, zone, before_first, through) for through in (now - 3700, now))
        slots = (book.sums.granted - rule.reserve) / (rule.amount.value + rule.reserve_per_slot)
        require(
            slots in (least, most), "P2", f"{book.name} was granted {slots} slots, and {most} have passed"
        )
