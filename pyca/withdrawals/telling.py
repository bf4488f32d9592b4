"""Which outcomes are worth a line in the log, and which an alert. It is pure."""

from dataclasses import replace

from pyca.model import DAY, Event
from pyca.text import duration
from pyca.withdrawals.records import Fate, Outcome, Standing, State, Why

WITHDRAWN = "withdrawn"
KINDS = {Fate.SENT: WITHDRAWN, Fate.ABSENT: "withdrawal_absent", Fate.FAILED: "withdrawal_failed"}
RESUMED = "withdrawal_resumed"
_LINGERING = 8 * DAY  # longer than an address takes to be approved, or a deposit to clear
_REMINDER = 30 * DAY


def label_of(coin: str) -> str:
    """What stands for a rule's name in the log."""
    return f"withdraw/{coin}"


def event(coin: str, kind: str, message: str, now: float, *, alert: bool) -> Event:
    return Event(now, kind, message, label_of(coin), alert)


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
    if outcome.state is State.SENT:
        return standing, None

    age, kind = now - standing.since, f"withdrawal_{outcome.state}"
    if outcome.state.is_trouble:
        is_due = outcome.why is not Why.UNREADABLE or age >= outage_after
    else:
        is_due = outcome.why.may_linger and age >= _LINGERING
    if is_due and (standing.told_at is None or now - standing.told_at >= _REMINDER):
        lasted = f"for {duration(age)} now: " if age >= DAY else ""
        return replace(standing, told_at=now), event(
            outcome.coin, kind, lasted + outcome.reason, now, alert=True
        )
    if not is_new:
        return standing, None
    if (
        before
        and before.told_at is not None
        and outcome.state is State.WAITING
        and not outcome.why.may_linger
    ):
        return standing, event(outcome.coin, RESUMED, f"all is well again: {outcome.reason}", now, alert=True)
    return standing, event(outcome.coin, kind, outcome.reason, now, alert=False)
