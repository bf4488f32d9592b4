"""Settling the journal against the exchange's list and balance. It is pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from pyca.config.withdrawals import Withdraw
from pyca.exchange.transfers import Funds, ListedWithdrawal, Listing
from pyca.model import HOUR, MINUTE, ZERO
from pyca.withdrawals.records import Attempt, Fate
from pyca.withdrawals.spelling import is_same_address

DOUBT_TIME = HOUR
CLOCK_SLACK = MINUTE  # between the exchange's time as pyca reads it, and the times in its list
_CLAIM_ORDER = (Fate.SENT, Fate.UNKNOWN, Fate.SENDING, Fate.ABSENT, Fate.FAILED)


def matched(
    attempts: Sequence[Attempt], listing: Listing, plans: Mapping[str, Withdraw]
) -> Iterator[tuple[Attempt | None, Attempt]]:
    """Each attempt that the list changes, before and after. One that is learned from it has no before."""
    by_id = {key: each for each in attempts for key in (each.exchange_id, each.row_id) if key}
    claims = [by_id.get(row.exchange_id or "") or by_id.get(row.row_id or "") for row in listing.withdrawals]
    claimed = {each.number for each in claims if each}
    # The list does not show pyca's id, so the rest are known by their coin, address, amount and time.
    free = [each for each in attempts if each.number not in claimed and not each.is_complete]
    free.sort(key=lambda each: (_CLAIM_ORDER.index(each.fate), -each.asked_at))
    for row, attempt in zip(listing.withdrawals, claims, strict=True):
        if attempt is None and (attempt := next((each for each in free if _fits(each, row, attempts)), None)):
            free.remove(attempt)
        if attempt:
            if (after := _as_listed(attempt, row)) != attempt:
                yield attempt, after
        elif (
            (plan := plans.get(row.coin or ""))
            and row.amount
            and not row.has_failed
            and is_same_address(row.address or "", plan.address)
        ):
            terms = (plan.coin, plan.network, plan.address, row.amount, ZERO)
            if row.exchange_id or row.row_id:  # or it would be learned again at every pass
                yield None, _as_listed(Attempt(None, Fate.SENT, *terms, row.time, row.time), row)


def _earliest(attempt: Attempt, attempts: Sequence[Attempt]) -> float:
    """The receipt for a retry may be that of an earlier try under the same id."""
    if not (attempt.exchange_id and attempt.transfer_id):
        return attempt.asked_at
    return min(each.asked_at for each in attempts if each.transfer_id == attempt.transfer_id)


def _fits(attempt: Attempt, row: ListedWithdrawal, attempts: Sequence[Attempt]) -> bool:
    if (
        row.coin != attempt.coin
        or row.amount is None
        or row.time < _earliest(attempt, attempts) - CLOCK_SLACK
    ):
        return False
    if (row.exchange_id and attempt.exchange_id) or not is_same_address(
        row.address or attempt.address, attempt.address
    ):
        return False
    # The fee seems to come on top of the amount, but the exchange does not say so.
    return abs(row.amount - attempt.amount) <= max(attempt.fee, row.fee or ZERO)


def _as_listed(attempt: Attempt, row: ListedWithdrawal) -> Attempt:
    return replace(
        attempt,
        fate=Fate.FAILED if row.has_failed else Fate.SENT,
        amount=row.amount or attempt.amount,
        fee=attempt.fee if row.fee is None else row.fee,
        exchange_id=row.exchange_id or attempt.exchange_id,
        row_id=row.row_id or attempt.row_id,
        listed_at=attempt.listed_at or row.time,
        tx_hash=row.tx_hash or attempt.tx_hash,
        is_complete=not row.is_pending,
    )


def shortfall(attempt: Attempt, funds: Funds) -> Decimal:
    """How far the balance is below what it was before the request."""
    assert attempt.total_before is not None and attempt.available_before is not None
    return max(attempt.total_before - funds.total, attempt.available_before - funds.available, ZERO)


def is_unexplained(attempt: Attempt, funds: Funds, listing: Listing) -> bool:
    """Whether coins have gone since the request that no listed withdrawal accounts for."""
    rows = [row for row in listing.withdrawals if row.coin == attempt.coin and not row.has_failed]
    listed = sum(
        (row.amount or 0) + (row.fee or 0) for row in rows if row.time >= attempt.asked_at - CLOCK_SLACK
    )
    return shortfall(attempt, funds) > listed


def is_leaving_unlisted(coin: str, funds: Funds, listing: Listing) -> bool:
    return funds.leaving > 0 and not any(row.is_pending and row.coin == coin for row in listing.withdrawals)


def reviewed(attempt: Attempt, funds: Funds, listing: Listing, now: float) -> Attempt:
    """An unknown attempt that the list does not show. `now` is from before the list was read."""
    is_leaving = is_leaving_unlisted(attempt.coin, funds, listing)
    attempt = replace(attempt, was_lower=attempt.was_lower or is_leaving or shortfall(attempt, funds) > 0)
    is_covered = listing.whole_after <= attempt.asked_at - CLOCK_SLACK
    has_waited = now >= attempt.tried_at + DOUBT_TIME
    if is_covered and has_waited and not is_leaving and not is_unexplained(attempt, funds, listing):
        return replace(attempt, fate=Fate.ABSENT)
    return attempt
