"""Which outcomes are worth a line in the log, and which an alert. It is pure."""

from dataclasses import replace

from pyca.model import DAY, Event
from pyca.text import duration
from pyca.withdrawals.records import Attempt, Fate, Outcome, Standing, State, Why

WITHDRAWN = "withdrawn"
KINDS = {Fate.SENT: WITHDRAWN, Fate.ABSENT: "withdrawal_absent", Fate.FAILED: "withdrawal_failed"}
RESUMED = "withdrawal_resumed"
STUCK = "withdrawal_stuck"
_STUCK_AFTER = 2 * DAY  # longer than an exchange's own review usually takes
_LINGERING = 8 * DAY  # longer than an address takes to be approved, or a deposit to clear
_REMINDER = 30 * DAY
_ALL_IS_WELL = (Why.THRESHOLD, Why.DAY)


def label_of(coin: str) -> str:
    """What stands for a rule's name in the log."""
    return f"withdraw/{coin}"


def event(coin: str, kind: str, message: str, now: float, *, alert: bool) -> Event:
    return Event(now, kind, message, label_of(coin), alert)


def is_newly_stuck(pending: Attempt, last_looked: float, now: float) -> bool:
    """One with a transaction's hash has left the exchange, whatever the list calls it."""
    return not pending.tx_hash and last_looked < pending.time + _STUCK_AFTER <= now


def told(
    before: Standing | None, outcome: Outcome, now: float, outage_after: float
) -> tuple[Standing, Event | None]:
    """A withdrawal itself is told as it is recorded, and not here."""
    standing = replace(
        before or Standing(outcome.coin, outcome.why, "", now, now), reason=outcome.reason, checked_at=now
    )
    is_new = before is None or before.why is not outcome.why
    if is_new:
        standing = replace(standing, why=outcome.why, since=now, told_at=None)
    is_resumed = is_new and before and before.told_at is not None and outcome.why in _ALL_IS_WELL
    if is_resumed or not (outcome.why.may_linger or outcome.why is Why.UNREADABLE):
        standing = replace(standing, stalled_since=None, stall_told_at=None)
    if outcome.state is State.SENT:
        return standing, None
    if is_resumed:
        return standing, event(outcome.coin, RESUMED, f"all is well again: {outcome.reason}", now, alert=True)

    age, kind = now - standing.since, f"withdrawal_{outcome.state}"
    if outcome.why.may_linger:
        since = standing.stalled_since or standing.since
        standing = replace(standing, stalled_since=since, told_at=standing.stall_told_at)
        age = now - since
        is_due = age >= _LINGERING
    else:
        is_due = outcome.state.is_trouble and (outcome.why is not Why.UNREADABLE or age >= outage_after)
    if is_due and (standing.told_at is None or now - standing.told_at >= _REMINDER):
        if outcome.why.may_linger:
            standing = replace(standing, stall_told_at=now)
        lasted = f"for {duration(age)} now: " if age >= DAY else ""
        return replace(standing, told_at=now), event(
            outcome.coin, kind, lasted + outcome.reason, now, alert=True
        )
    return standing, event(outcome.coin, kind, outcome.reason, now, alert=False) if is_new else None
