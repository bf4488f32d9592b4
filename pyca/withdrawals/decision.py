"""Whether to send a coin now, and how much. It is pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from pyca.config.withdrawals import Withdraw
from pyca.exchange.transfers import ApprovedAddress, Destination, Fee, Funds, Listing
from pyca.model import DAY, ZERO
from pyca.withdrawals.matching import CLOCK_SLACK, DOUBT_TIME, is_leaving_unlisted, is_unexplained
from pyca.withdrawals.records import Attempt, Outcome
from pyca.withdrawals.spelling import is_same_address
from pyca.withdrawals.words import Words

GAP = DAY + 10  # the exchange's time is known only to a second or so


@dataclass(frozen=True, slots=True)
class Seen:
    """All that is known of one coin."""

    now: float  # from before the list was read
    attempts: Sequence[Attempt]  # oldest first
    listing: Listing
    funds: Funds
    addresses: Sequence[ApprovedAddress]
    price: Decimal  # in the currency of `above`


class Candidate(NamedTuple):
    """Worth asking the fee for."""

    to: Destination
    spare: Decimal  # for the amount and the fee together


class Send(NamedTuple):
    to: Destination
    amount: Decimal
    fee: Decimal
    kept_id: str | None  # an earlier try's


def consider(plan: Withdraw, seen: Seen, words: Words) -> Outcome | Candidate:
    if doubted := next((each for each in seen.attempts if each.is_in_doubt), None):
        has_waited = seen.now >= doubted.tried_at + DOUBT_TIME
        if has_waited and is_unexplained(doubted, seen.funds, seen.listing):
            return words.unexplained(doubted)
        return words.unclear(doubted, doubted.tried_at + DOUBT_TIME)

    if isinstance(to := destination(plan, seen.addresses, words), Outcome):
        return to

    if seen.listing.whole_after > seen.now - GAP:
        return words.list_too_long(plan)
    tries = open_tries(seen.attempts)
    if is_spent(tries) and seen.now < tries[-1].tried_at + DOUBT_TIME + GAP:
        return words.refused(plan, str(tries[-1].refusal), tries[-1].tried_at + DOUBT_TIME + GAP)
    if seen.now < (last := last_withdrawal(plan.coin, seen)) + GAP:
        return words.once_a_day(plan, last + GAP)
    if is_leaving_unlisted(plan.coin, seen.funds, seen.listing):
        return words.leaving(plan, seen.funds.leaving)

    spare = spare_coins(plan, seen.funds)
    if not _is_enough(plan, seen, spare):
        if _is_enough(plan, seen, seen.funds.total - plan.keep):
            return words.held(plan, spare, seen.funds.total - seen.funds.withdrawable)
        return words.under_threshold(plan, spare, seen.price)
    return Candidate(to, spare)


def destination(plan: Withdraw, addresses: Sequence[ApprovedAddress], words: Words) -> Outcome | Destination:
    entries = [each for each in addresses if is_same_address(each.address, plan.address)]
    if not entries:
        return words.unapproved(plan)
    # At a shared address, another memo is another person's account.
    if not (fitting := [each for each in entries if each.name is None or each.memo == plan.memo]):
        return words.other_memo(plan, entries[0].memo)
    if (approved := usable(fitting)) is None:
        return words.address_pending(plan, fitting[0].active_from)
    # In the exchange's own spelling, since it may compare them letter by letter.
    return Destination(plan.coin, plan.network, approved.address, plan.memo, approved.name)


def size(plan: Withdraw, seen: Seen, candidate: Candidate, fee: Fee, words: Words) -> Outcome | Send:
    if fee.amount and fee.currency != plan.coin:
        return words.foreign_fee(plan, fee)
    amount = _rounded_down(candidate.spare - fee.amount, plan)
    if not _is_enough(plan, seen, amount):
        return words.under_threshold(plan, amount, seen.price, fee.amount)
    if fee.limit is not None and fee.limit < amount:
        amount = _rounded_down(fee.limit, plan)
        if not _is_enough(plan, seen, amount):
            return words.held(plan, amount, seen.funds.total - amount - fee.amount)
    if fee.amount > amount * plan.max_fee:
        return words.fee_too_high(plan, amount, fee.amount)
    tries = open_tries(seen.attempts)
    if not tries or is_spent(tries):
        return Send(candidate.to, amount, fee.amount, None)
    # What an id does with another amount is unknown, so the same one goes again if it still may.
    same = tries[-1].amount
    if same <= amount and _is_enough(plan, seen, same) and fee.amount <= same * plan.max_fee:
        amount = same
    return Send(candidate.to, amount, fee.amount, tries[-1].transfer_id)


def usable(entries: Sequence[ApprovedAddress]) -> ApprovedAddress | None:
    return next((each for each in entries if each.is_active), None)


def spare_coins(plan: Withdraw, funds: Funds) -> Decimal:
    return _rounded_down(funds.withdrawable - plan.keep, plan)


def last_withdrawal(coin: str, seen: Seen) -> float:
    """The latest time at which anyone's withdrawal of this coin took place, or may have."""
    times = [row.time for row in seen.listing.withdrawals if row.coin in (coin, None)]
    for each in seen.attempts:
        if each.fate.was_taken:
            # A retry that was matched with an earlier try's row may still have been paid itself.
            is_own_row = each.listed_at and each.listed_at >= each.asked_at - CLOCK_SLACK
            times.append(each.time if is_own_row else each.tried_at)
        elif each.was_lower:
            times.append(each.tried_at + DOUBT_TIME)
    return max(times, default=0)


def open_tries(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those under the newest id, unless the exchange took one of them."""
    own = [each for each in attempts if each.transfer_id]
    tries = [each for each in own if each.transfer_id == own[-1].transfer_id]
    return [] if any(each.fate.was_taken for each in tries) else tries


def is_spent(tries: Sequence[Attempt]) -> bool:
    """A refused retry may mean that the id was paid, or is used up. After a day, a new one is safe either way."""
    return len(tries) > 1 and tries[-1].refusal is not None


def _is_enough(plan: Withdraw, seen: Seen, amount: Decimal) -> bool:
    return amount * seen.price > plan.above.value


def _rounded_down(amount: Decimal, plan: Withdraw) -> Decimal:
    return max(amount, ZERO) // plan.step * plan.step
