"""How slots turn into the budgets of a table's rules. A rule in no basket is a basket of one."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from pyca.model import ONE, ZERO
from pyca.rules import budget
from pyca.rules.book import Book, Sums
from pyca.rules.paydays import Release
from pyca.rules.plans import Plan
from pyca.rules.shares import shortfalls, split


class Member(NamedTuple):
    book: Book  # the first one's holds the table's reserve
    plan: Plan
    is_trading: bool = True  # if not, its share is forgone
    pace: Decimal = ONE
    price: Decimal | None = None
    held: Decimal = ZERO  # by its working order
    already_spent: Decimal = ZERO  # in fills that are still to be read


class Share(NamedTuple):
    sums: Sums
    amount: Decimal  # of all the slots, before pace
    paced: Decimal  # the same, with what it drew from the reserve or saved to it
    is_last: bool  # what it forgoes is only what `total` has no room for


def granted(members: Sequence[Member], release: Release, catch_up: Decimal, left: Decimal) -> list[Share]:
    """`catch_up` counts paydays, and `left` is what the table's `total` still allows."""
    rule = members[0].plan.rule
    weights = [member.plan.weight for member in members]
    steering = _steering(members, weights, release)
    newest, earlier = split(release.amount, steering), split(release.earlier, steering)
    for_reserve = split(release.paydays * rule.reserve_per_slot, weights)
    added = sum((part for part, member in zip(for_reserve, members, strict=True) if member.is_trading), ZERO)
    wanted = [share * (member.pace - 1) for share, member in zip(newest, members, strict=True)]
    draws = reserve_draws(wanted, members[0].book.sums.reserve + added, rule.max_reserve)

    all_sums = [
        budget.grant(member.book.sums, newest[at] + earlier[at], draws[at])
        if member.is_trading
        else budget.forgo(member.book.sums, newest[at] + earlier[at] + for_reserve[at])
        for at, member in enumerate(members)
    ]
    all_sums[0] = budget.adding_reserve(all_sums[0], added - sum(draws, ZERO))
    paced = [share + draw for share, draw in zip(newest, draws, strict=True)]
    carried = [max(sums.budget - own, ZERO) for sums, own in zip(all_sums, paced, strict=True)]
    # This payday's earlier parts are no catching up.
    paid_before = release.payday_amount - release.unpaid - release.amount
    # A `total` that has all been granted leaves slots of nothing, which are no measure.
    may_carry = catch_up * (release.payday_amount or rule.amount.value) + paid_before
    allowed = _cut_down(carried, may_carry) if rule.rebalance else _shares_of(may_carry, weights)
    rooms = _cut_down([max(sums.budget, ZERO) for sums in all_sums], left)

    shares = []
    for at, (member, sums) in enumerate(zip(members, all_sums, strict=True)):
        book, is_last = member.book, False
        if member.is_trading:
            allowance = paced[at] + allowed[at] + member.already_spent + budget.saved_up(book, member.plan)
            room = max(rooms[at], min(book.minimum, left))
            is_last = room < min(allowance, sums.budget)
            sums = budget.capped(sums, max(min(max(allowance, book.minimum), room), member.held), draws[at])
        shares.append(Share(sums, newest[at] + earlier[at], paced[at] + earlier[at], is_last))
    return shares


def _steering(members: Sequence[Member], weights: list[Decimal], release: Release) -> list[Decimal]:
    """The proportions in which new money is shared."""
    amount = release.amount + release.earlier
    if not members[0].plan.rule.rebalance or not amount:
        return weights
    # One that is paused forgoes its plain share. Its growing shortfall must not starve the others.
    shares = split(amount, weights)
    trading = [at for at, member in enumerate(members) if member.is_trading]
    new_money = sum((shares[at] for at in trading), ZERO)
    if not new_money or any(members[at].price is None for at in trading):
        return weights
    values = [_worth(members[at]) for at in trading]
    steered = split(new_money, shortfalls([weights[at] for at in trading], values, new_money))
    for at, share in zip(trading, steered, strict=True):
        shares[at] = share
    return shares


def _worth(member: Member) -> Decimal:
    return member.book.traded.filled * (member.price or ZERO) + member.book.sums.budget


def reserve_draws(wanted: Sequence[Decimal], reserve: Decimal, max_reserve: Decimal | None) -> list[Decimal]:
    """What each takes from the reserve; a negative draw is a saving."""
    if not any(wanted):
        return [ZERO] * len(wanted)
    savings, takings = [max(-each, ZERO) for each in wanted], [max(each, ZERO) for each in wanted]
    if max_reserve is not None:
        savings = _cut_down(savings, max(max_reserve - reserve + sum(takings, ZERO), ZERO))
    takings = _cut_down(takings, sum(savings, reserve))
    return [taking - saving for taking, saving in zip(takings, savings, strict=True)]


def _cut_down(amounts: list[Decimal], most: Decimal) -> list[Decimal]:
    """In proportion, until they add up to no more than `most`."""
    return amounts if sum(amounts, ZERO) <= most else split(most, amounts)


def _shares_of(amount: Decimal, weights: list[Decimal]) -> list[Decimal]:
    return [amount] * len(weights) if amount.is_infinite() else split(amount, weights)
