"""What was sent to the owner's wallet, from the journal of withdrawals. pyca does not watch the wallet itself."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from typing import Any, Self

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.model import ZERO, Event
from pyca.reports.lots import TransferFee
from pyca.reports.needs import Need, NeedKind
from pyca.reports.rule_status import short_time
from pyca.withdrawals.files import JournalError, check_account, read_journal
from pyca.withdrawals.records import Attempt, Standing, State
from pyca.withdrawals.telling import label_of


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """One coin. It counts all of the account's, and not only those that pyca bought."""

    coin: str
    sent: Sequence[Attempt]
    standing: Standing | None
    is_planned: bool

    @property
    def in_wallet(self) -> Decimal:
        return sum((each.amount for each in self.sent), ZERO)

    @property
    def fees(self) -> Decimal:
        return sum((each.fee for each in self.sent), ZERO)

    def sentences(self, zone: tzinfo) -> Iterator[str]:
        standing = self.standing if self.is_planned else None
        if self.sent:
            times = "once" if len(self.sent) == 1 else f"{len(self.sent):,} times, last"
            yield (
                f"{text.money(self.in_wallet, self.coin)} sent to your wallet ({times} on "
                f"{short_time(self.sent[-1].time, zone)}), for {text.money(self.fees, self.coin)} in fees"
            )
        else:
            yield "none sent to your wallet yet"
        if standing and standing.on_exchange is not None and standing.counted_at:
            counted = short_time(standing.counted_at, zone)
            yield f"{text.money(standing.on_exchange, self.coin)} on the exchange on {counted}"
        if self.is_planned and not standing:
            yield "`pyca withdraw` has not run yet"
        elif standing and standing.why.state is State.WAITING:
            yield f"waiting: {standing.reason}"

    def document(self) -> dict[str, Any]:
        standing = self.standing if self.is_planned else None
        return {
            "coin": self.coin,
            "in_wallet": self.in_wallet,
            "fees": self.fees,
            "count": len(self.sent),
            "last_sent_at": text.iso(self.sent[-1].time) if self.sent else None,
            "on_exchange": standing and standing.on_exchange,
            "counted_at": text.iso(standing.counted_at) if standing and standing.counted_at else None,
            "state": standing and standing.why.state,
            "reason": standing and standing.reason,
        }


@dataclass(frozen=True, slots=True)
class Wallet:
    sent: Sequence[Attempt] = ()  # oldest first
    standings: Sequence[Standing] = ()
    events: Sequence[Event] = ()  # oldest first
    problem: str | None = None  # why the journal could not be read

    @classmethod
    def read(cls, paths: StatePaths) -> Self:
        with read_journal(paths.journal) as journal:
            if paths.exchange:
                check_account(journal, paths, paths.exchange)
            return cls(
                journal.sent(), list(journal.standings().values()), journal.events(-math.inf, math.inf)
            )

    @classmethod
    def read_if_possible(cls, paths: StatePaths) -> Self:
        """A bad journal must not hide how trading is going."""
        try:
            return cls.read(paths)
        except JournalError as error:
            return cls(problem=str(error))

    @property
    def fees(self) -> list[TransferFee]:
        return [TransferFee(each.time, each.coin, each.fee) for each in self.sent if each.fee]

    def whereabouts(self, planned: Sequence[str]) -> Iterator[Whereabouts]:
        standings = {each.coin: each for each in self.standings}
        for coin in dict.fromkeys([*planned, *(each.coin for each in self.sent)]):
            sent = [each for each in self.sent if each.coin == coin]
            yield Whereabouts(coin, sent, standings.get(coin), coin in planned)

    def needs(self, config: Config, now: float) -> Iterator[Need]:
        if self.problem:
            yield Need(NeedKind.JOURNAL, f"these figures leave out withdrawals: {self.problem}", None)
        planned = {plan.coin for plan in config.withdraw}
        standings = [each for each in self.standings if each.coin in planned]
        for each in standings:
            if each.why.state.is_trouble or (each.why.may_linger and each.told_at):
                yield Need(NeedKind.WITHDRAWAL, each.reason, each.since, label_of(each.coin))
        last_pass = max((each.checked_at for each in standings), default=now)
        if now - last_pass > config.alerts.idle_after:
            message = "`pyca withdraw` has not made a pass, so nothing goes to your wallet"
            yield Need(NeedKind.NO_PASS, message, last_pass, step="Run it, or see why its service fails")
