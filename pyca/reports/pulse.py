"""What a running daemon says of itself, and what follows from it. `pyca health` needs this to import little.

Ages come from the monotonic clock, which every process and container on a machine shares, and no one can set.
The daemon holds a lock on the file while it lives, so neither a pid nor a file from before a reboot misleads.
"""

import json
import time
import zlib
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from pyca import text
from pyca.config.state import StatePaths
from pyca.files import is_locked

_VERSION = 1
_READS = 3  # the file is written in place, so one read can catch it half done


class Moment(NamedTuple):
    time: float  # for people
    monotonic: float  # for ages

    @classmethod
    def now(cls) -> Self:
        return cls(time.time(), time.monotonic())

    @property
    def age(self) -> float:
        """True only of a daemon that is still running."""
        return max(time.monotonic() - self.monotonic, 0)


class ExchangeFailure(StrEnum):
    NO_ANSWER = "no_answer"
    RATE_LIMITED = "rate_limited"
    SERVER_ERROR = "server_error"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Reload:
    read_at: Moment
    failure: str | None = None


@dataclass(frozen=True, slots=True)
class Pulse:
    pid: int  # as the daemon sees it, which in a container is not as others do
    started: Moment
    written: Moment
    patience: float  # seconds after `written` by which a daemon that works has written again
    config: str  # the fingerprint of the one that is running
    last_tick: Moment | None = None
    trouble: str | None = None  # what is stopping every rule
    troubled_since: Moment | None = None
    problems: tuple[str, ...] = ()  # overdue and halted rules
    exchange_errors: dict[str, int] = field(default_factory=dict)  # since `started`
    reload: Reload | None = None

    def encoded(self) -> bytes:
        fields = asdict(self)
        return json.dumps({"version": _VERSION, "checksum": _checksum(fields), "pulse": fields}).encode()


class DaemonState(StrEnum):
    STOPPED = "stopped"
    STARTING = "starting"
    HUNG = "hung"
    TICKING = "ticking"


class CauseKind(StrEnum):
    DAEMON = "daemon"
    TROUBLE = "trouble"
    RULE = "rule"


@dataclass(frozen=True, slots=True)
class Cause:
    kind: CauseKind
    message: str
    age: float | None = None  # seconds for which it has lasted

    def __str__(self) -> str:
        return self.message if self.age is None else f"{self.message} (for {text.duration(self.age)})"


@dataclass(frozen=True, slots=True)
class Daemon:
    state: DaemonState
    pulse: Pulse | None  # of a stopped daemon, its last

    @property
    def is_running(self) -> bool:
        return self.state is not DaemonState.STOPPED

    @property
    def tick_age(self) -> float | None:
        if not (self.pulse and self.pulse.last_tick):
            return None
        if self.is_running:
            return self.pulse.last_tick.age
        return max(time.time() - self.pulse.last_tick.time, 0)  # the machine may have restarted since

    @property
    def causes(self) -> list[Cause]:
        """Why it is not healthy. With none, it is running, ticking, and would ping."""
        pulse = self.pulse
        if not self.is_running:
            return [Cause(CauseKind.DAEMON, "pyca is not running", self.tick_age)]
        if pulse is None:
            return [
                Cause(
                    CauseKind.DAEMON,
                    "pyca has not said how it is doing. Either it is starting, its disk is full, "
                    "or it is another version and needs a restart",
                )
            ]
        causes = []
        if self.state is DaemonState.HUNG:
            message = "pyca is hung, and trades nothing; restart it"
            causes.append(Cause(CauseKind.DAEMON, message, pulse.written.age))
        elif self.state is DaemonState.STARTING:
            message = "pyca is starting, and has not finished its first tick"
            causes.append(Cause(CauseKind.DAEMON, message, pulse.started.age))
        if pulse.trouble and pulse.troubled_since:
            message = f"no rule can trade: {pulse.trouble}"
            causes.append(Cause(CauseKind.TROUBLE, message, pulse.troubled_since.age))
        return causes + [Cause(CauseKind.RULE, problem) for problem in pulse.problems]

    @property
    def verdict(self) -> str:
        """One line for each cause."""
        return "\n".join(" ".join(str(cause).split()) for cause in self.causes) or "pyca is healthy"


def read_daemon(paths: StatePaths) -> Daemon:
    is_publishing = is_locked(paths.pulse)
    if not is_publishing and not is_locked(paths.ledger_lock):
        return Daemon(DaemonState.STOPPED, _read_pulse(paths.pulse))
    pulse = _read_pulse(paths.pulse) if is_publishing else None
    if pulse and pulse.written.age > pulse.patience:
        return Daemon(DaemonState.HUNG, pulse)
    return Daemon(DaemonState.TICKING if pulse and pulse.last_tick else DaemonState.STARTING, pulse)


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields).encode())


def _read_pulse(path: Path) -> Pulse | None:
    for _ in range(_READS):
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] == _VERSION and stored["checksum"] == _checksum(stored["pulse"]):
                return _pulse_of(stored["pulse"])
        except OSError:
            return None
        except (ValueError, LookupError, TypeError):
            pass
        time.sleep(0.002)
    return None


def _pulse_of(fields: dict[str, Any]) -> Pulse:
    for name in ("started", "written", "last_tick", "troubled_since"):
        fields[name] = fields[name] and Moment(*fields[name])
    if reload := fields["reload"]:
        fields["reload"] = Reload(Moment(*reload["read_at"]), reload["failure"])
    fields["problems"] = tuple(fields["problems"])
    return Pulse(**fields)
