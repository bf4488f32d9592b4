"""The most that a group of rules can trade within a window of time, which is what a limit has to allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from itertools import accumulate, islice
from typing import NamedTuple, Self

from pyca import text
from pyca.model import DAY, ONE, ZERO
from pyca.reports.outlook import Outlook

_HORIZON = 400 * DAY  # it holds a February, and both changes of the clocks


class Peak(NamedTuple):
    cash: Decimal
    at: int | None  # the slot that first brings it about; None when that can happen at any time


@dataclass(frozen=True, slots=True)
class Flow:
    """A table's coming slots, or their parts."""

    outlook: Outlook
    price: Decimal  # of one unit of its `amount`, in the quote currency
    parts: Sequence[tuple[int, Decimal]]
    steady_gap: float | None  # set when there are more parts than were listed
    lateness: float  # how long after its slot an order may fill, with nothing wrong

    @classmethod
    def of(cls, outlook: Outlook, now: float, price: Decimal, most_parts: int) -> Self:
        rule, paydays = outlook.rule, outlook.paydays
        until = max(now, paydays.start or now) + _HORIZON
        parts: list[tuple[int, Decimal]] = []
        left = outlook.left_of_total
        for time, amount in islice(outlook.parts(), most_parts):
            if left <= 0 or (parts and time > until):
                break
            parts.append((time, amount))
            left -= amount
        has_ladder = rule.discount or any(clause.discount for clause in rule.when)
        resting = rule.reprice_after * (rule.steps if has_ladder else 1)
        largest = max((amount for _, amount in parts), default=ZERO)
        orders = math.ceil(largest / rule.max_order) if rule.max_order else 1
        gap = rule.spread or paydays.typical_gap
        jitter = max((paydays.release(time, outlook.begins) - time for time, _ in parts), default=0)
        # Later than that, it is one order with the next slot's.
        filling = min(resting + (orders - 1) * rule.order_gap, gap)
        return cls(
            outlook, price, parts, gap if len(parts) == most_parts else None, min(jitter, gap) + filling
        )

    def cash(self, granted: Decimal, window: int) -> Decimal:
        """The most that can trade within the window, of slots that come to this much."""
        rule = self.outlook.rule
        paces = [ONE, *(clause.pace for clause in rule.when)]
        drawn = granted * (max(paces) - 1)
        if min(paces) == 1 and not rule.reserve_per_slot:  # nothing refills the reserve
            drawn = min(drawn, rule.reserve)
        most = min(granted + drawn, self.outlook.left_of_total)
        if rule.max_order and rule.order_gap:
            most = min(most, len(self.outlook.rules) * rule.max_order * (window // rule.order_gap + 1))
        return most * self.price

    def changes(self, window: int) -> list[tuple[float, Decimal]]:
        """When each part starts and stops counting towards the window."""
        counted_for = window + self.lateness
        return sorted(
            each for time, amount in self.parts for each in ((time, amount), (time + counted_for, -amount))
        )


def peak(flows: Sequence[Flow], window: int) -> Peak:
    steady = ZERO
    steps: list[tuple[float, Decimal]] = []
    for flow in flows:
        changes = flow.changes(window)
        # Rounded, or three thirds of a sum could come to a hair more than a limit of that sum.
        levels = [round(level, 12) for level in accumulate((change for _, change in changes), initial=ZERO)]
        if flow.steady_gap:
            count = math.ceil((window + flow.lateness) / flow.steady_gap)
            steady += flow.cash(max(*levels, count * max(amount for _, amount in flow.parts)), window)
            continue
        cash = [flow.cash(level, window) for level in levels]
        steps += ((time, cash[at + 1] - cash[at]) for at, (time, _) in enumerate(changes))
    highest, level = Peak(steady, None), steady
    for time, step in sorted(steps):
        level += step
        if level > highest.cash:
            highest = Peak(level, int(time))
    return highest


def rounded_up(amount: Decimal, figures: int = 2) -> str:
    """A number to type."""
    return text.plain(amount.quantize(ONE.scaleb(amount.adjusted() - figures + 1), ROUND_CEILING))
