"""A `pyca withdraw` that cannot start cannot say so. The daemon can, by the age of its journal alone."""

import math
from contextlib import suppress

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.model import DAY, HOUR, Event

_FIRST_LOOK = 3 * HOUR  # after a start, so that its timer has had a turn
_REMINDER = 30 * DAY


class WithdrawalWatch:
    def __init__(self, paths: StatePaths, now: float) -> None:
        self._paths = paths
        self._planned_since = now
        self._look_at = now + _FIRST_LOOK
        self._told_at = -math.inf

    def alert(self, config: Config, now: float) -> Event | None:
        if not config.withdraw or not self._paths.is_real:
            self._planned_since, self._look_at = now, now + _FIRST_LOOK
        if now < self._look_at:
            return None
        self._look_at, last_pass = now + HOUR, self._planned_since
        with suppress(OSError):
            last_pass = self._paths.journal.stat().st_mtime
        is_told = last_pass < self._told_at and now < self._told_at + _REMINDER
        if is_told or now - last_pass < config.alerts.idle_after:
            return None
        self._told_at = now
        message = (
            f"`pyca withdraw` has made no pass since {text.local_time(last_pass, config.zone)}, so nothing goes to "
            "your wallet. Run it, or see why its service fails"
        )
        return Event(now, "withdrawals_stopped", message, alert=True)
