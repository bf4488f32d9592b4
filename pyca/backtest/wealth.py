"""What a saver ends with: coins at the last close, plus cash."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.config.rules import Rule
from pyca.model import Side


class Wealth(NamedTuple):
    """A plan's and its twin's, which started with the same."""

    final: Decimal
    twin: Decimal
    currency: str

    @property
    def lead_percent(self) -> float:
        return float((self.final - self.twin) / self.twin * 100) + 0.0 if self.twin > 0 else 0.0

    def words(self) -> str:
        """As in "554.00 USD, against 676.00 USD for plain DCA: 18.0% less"."""
        final, twin = (text.money(each, self.currency) for each in (self.final, self.twin))
        if final == twin:
            return f"{final}, the same as plain DCA"
        return f"{final}, against {twin} for plain DCA: {more_or_less(self.lead_percent)}"


class Ending(NamedTuple):
    """How one way of trading ended. All of it is in cash."""

    wealth: Decimal
    idle: Decimal  # given to it and not traded
    most_idle: Decimal  # at any time
    worst_drawdown: Decimal  # the largest fall from a peak, with new money left out
    worst_drawdown_percent: float


class Summary(NamedTuple):
    """A rule, a basket or a whole config, beside two other ways to trade the same money."""

    currency: str
    put_in: Decimal  # for a sell, what its coins were worth at its first slot
    plan: Ending
    twin: Ending
    lump_sum: Ending

    @property
    def wealth(self) -> Wealth:
        return Wealth(self.plan.wealth, self.twin.wealth, self.currency)

    @property
    def lump_sum_lead_percent(self) -> float:
        return Wealth(self.lump_sum.wealth, self.twin.wealth, self.currency).lead_percent


def stake(rule: Rule, granted: Sequence[Decimal], coins: Sequence[Decimal]) -> Decimal:
    """What a rule and its twin both start with: cash for a buy, and coins for a sell.

    `granted` and `coins` are the rule's and then the twin's. A sell that is sized in cash has no set number
    of coins, so it is given as many as either sold.
    """
    if rule.side is Side.SELL and not rule.amount.coin:
        return max(coins)
    # Slots stop once a `total` is reached, and the last one may go beyond it.
    return granted[0] if rule.total is None else min(max(granted), rule.total * rule.weight)


def stake_worth(rule: Rule, staked: Decimal, price: Decimal) -> Decimal:
    return staked if rule.side is Side.BUY else staked * price


def more_or_less(lead_percent: float) -> str:
    size = text.signed_percent(lead_percent)
    return "about the same" if size == "0.00%" else f"{size[1:]} {'more' if lead_percent > 0 else 'less'}"
