"""Whether the cause that an alert gives is true: read as its owner reads it, and held against what happened."""

import math
import re
from collections import defaultdict

from pyca.model import DAY, HOUR, MINUTE
from tests.simulation.referee.record import require

# pyca keeps a market's details for an hour, and looks again at a wait within half of one.
_LATELY = 1.5 * HOUR + MINUTE
_WORDS = {
    "paused": "paused;",
    "halted": "halted:",
    "bound": "(above|below) m.._price",
    "limit": "room under limits",
    "funds": "waiting for funds|keep is",
    "minimum": "under the market's minimum",
    "order_gap": "order_gap",
    "closed": "takes no orders|is not a listed symbol",
    "quote": "no usable quote",
    "pace": "pace put those slots",
    "repaying": "repay an excess",
    "resting": "rests at",
    "crossed": "cancelled the order at once|Post only order",
    "cancelling": "confirmed: Kraken still lists it",  # its cancel is read back, from a list that can lag
    "refused": "refused the order",
    "lag": "list the fills",
    "fault": "no clear answer|cancel of order|cannot read|this machine's|pyca doctor|recovering",
}


class Causes:
    def __init__(self, world, intent, record):
        self.world, self.intent, self.record = world, intent, record
        self.named = defaultdict(int)
        self._until = defaultdict(lambda: -math.inf)  # by a cause and its subject

    def witness(self, cause, subject=None, lasts=0):
        self._until[cause, subject] = max(self._until[cause, subject], self.world.time.now() + lasts)

    def check(self, rule, message):
        """Returns the markets that the alert is about."""
        symbols, lately = [], self.world.time.now() - _LATELY
        _, *parts = re.split(r"(?:Now|For ([a-z, ]+)): ", message)
        for named, words in zip(parts[::2], parts[1::2], strict=True):
            now, _, before = words.partition("; before that, ")
            for symbol in named.split(", ") if named else self.intent.versions[rule][-1].weights:
                self._check_words(rule, symbol, now, lately)
                if before:
                    self._check_words(rule, symbol, before, 0)
                symbols.append(symbol)
        require(symbols, "P9", f"no cause in: {message}")
        return symbols

    def _check_words(self, rule, symbol, words, since):
        cause = next((cause for cause, pattern in _WORDS.items() if re.search(pattern, words)), None)
        require(cause, "P9", f"{rule} is idle, and the alert names no cause: {words}")
        require(self._held(cause, rule, symbol, since), "P9", f"{rule} is idle, but not as told: {words}")
        self.named[cause] += 1

    def _held(self, cause, rule, symbol, since):
        """Whether this was so at some time since then."""
        world, record, versions = self.world, self.record, self.intent.between(rule, since)
        terms = versions[-1]
        match cause:
            case "paused":
                # A backup brings back a pause whose resume was lost with the state folder.
                since = 0 if self.intent.has_lost_commands else since
                return any(ended >= since for _, ended in self.intent.pauses(rule, symbol))
            case "halted":
                return record.any_overdue
            case "bound":
                bounds = [each.bounds[symbol] for each in versions if symbol in each.bounds]
                bests = list(filter(None, world.market.bests_since(symbol, terms.side, since)))
                return any(terms.side.sign * (best - bound) > 0 for best in bests for bound in bounds)
            case "limit":
                return self._is_near_a_limit(terms.side, since)
            case "funds":
                market = world.market.listings[symbol]
                return self._until["funds", market.quote if terms.side.sign > 0 else market.base] >= since
            case "minimum":
                return self._has_little(rule, symbol)
            case "order_gap":
                return terms.max_order.is_finite()
            case "closed":
                return self._until["closed", symbol] >= since
            case "quote" if None in world.market.bests_since(symbol, terms.side, since):
                return True  # otherwise a fault may have nulled a price
            case "pace":
                return terms.is_tilted
            case "repaying":
                return record.any_overdue or len(record.fee_history) > 1
            case "lag" if self._until["lag", None] >= since:
                return True
            case "cancelling" if self._held("resting", rule, symbol, since):
                return True
            case "resting" | "crossed":
                mine = [each.order_id for each in record.by_rule[rule] if each.symbol == symbol]
                is_open = any(order.order_id in mine for order in record.live())
                return is_open or any(world.exchange.touched_at[each] >= since for each in mine)
        # An order in doubt keeps the words of the fault that put it there.
        return max(self._until["fault", None], self._until["closed", symbol]) >= since or (
            self._until["fault", None] >= self._last_sent_at(rule, symbol)
        )

    def _last_sent_at(self, rule, symbol):
        mine = (each.sent_at for each in self.record.by_rule[rule] if each.symbol == symbol)
        return max(mine, default=0)

    def _is_near_a_limit(self, side, since):
        record, limits = self.record, self.intent.tightest_limits
        orders = [self.world.exchange.truth(each) for each in record.placements]
        for key, window in (("per_day", DAY), ("per_month", 30 * DAY)):
            used = sum(
                record.cash_for(order, order.quantity)
                for order in orders
                if order.side is side
                and (order.is_live or self.world.exchange.touched_at[order.order_id] >= since - window)
            )
            # An order that got no answer takes room too.
            if key in limits and (2 * used > limits[key] or self._until["fault", None] >= since - window):
                return limits[key] < 100_000
        return False

    def _has_little(self, rule, symbol):
        """Whether a slot can be under the minimum. A part, a pace, a cap or a correction can leave any sum."""
        first, *later = self.intent.versions[rule]
        if later or first.spread or first.is_tilted or first.is_rebalanced or first.total.is_finite():
            return True
        smallest = min(first.amount * first.share(symbol), first.max_order)
        return smallest < self.world.market.dearest_minimum(symbol, first.in_coins)
