"""What the owner is told of a withdrawal."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Decimal

from pyca.config.withdrawals import Withdraw
from pyca.exchange.transfers import Fee
from pyca.text import money, percent
from pyca.withdrawals.records import Attempt, Fate, Outcome, Why


@dataclass(frozen=True, slots=True)
class Words:
    exchange: str
    zone: tzinfo

    def at(self, moment: float) -> str:
        return datetime.fromtimestamp(moment, self.zone).strftime("%a %Y-%m-%d %H:%M %Z")

    def ready(self, plan: Withdraw, amount: Decimal, fee: Decimal) -> Outcome:
        reason = f"would send {_transfer(plan, amount, fee)}"
        return Outcome(plan.coin, Why.READY, reason, amount, fee)

    def sent(self, attempt: Attempt) -> Outcome:
        reason = f"sent {_transfer(attempt, attempt.amount, attempt.fee)}"
        return Outcome(attempt.coin, Why.SENT, reason, attempt.amount, attempt.fee)

    def found(self, attempt: Attempt) -> str:
        if attempt.fate is Fate.FAILED:
            return (
                f"{self._request(attempt)} failed or was cancelled, and the coins are back on {self.exchange}. "
                "pyca asks again a day after it; the exchange's site says why"
            )
        return f"{self.sent(attempt).reason}, at {self.at(attempt.time)}, as {self.exchange}'s list of transfers shows"

    def stuck(self, attempt: Attempt) -> str:
        return (
            f"{self.exchange} took {self._request(attempt)}, and has still not shown it as done. pyca will not send "
            f"it again. Look at it on {self.exchange}'s site, which may be waiting for you to confirm it"
        )

    def absent(self, attempt: Attempt) -> str:
        return f"{self._request(attempt)} did not go through: {self.exchange} does not list it, and the coins are there"

    def disowned(self, attempt: Attempt) -> str:
        return f"you said that {self._request(attempt)} did not go through"

    def under_threshold(
        self, plan: Withdraw, amount: Decimal, price: Decimal, fee: Decimal | None = None
    ) -> Outcome:
        worth = f", worth {money(amount * price, plan.above.currency)}" if plan.priced_by else ""
        less = [words for words, has in (("`keep`", plan.keep), ("the fee", fee)) if has]
        after = f" after {' and '.join(less)}" if less else ""
        reason = (
            f"{money(amount, plan.coin)} could be sent{after}{worth}; "
            f"it goes when that is above {money(*plan.above)}"
        )
        return Outcome(plan.coin, Why.THRESHOLD, reason, amount, fee)

    def held(self, plan: Withdraw, spare: Decimal, held: Decimal) -> Outcome:
        reason = (
            f"{self.exchange} holds {money(held, plan.coin)} for open orders, or until a deposit clears, "
            f"and the rest is not above {money(*plan.above)}"
        )
        return Outcome(plan.coin, Why.HELD, reason, spare)

    def fee_too_high(self, plan: Withdraw, amount: Decimal, fee: Decimal) -> Outcome:
        reason = (
            f"the fee of {money(fee, plan.coin)} is {percent(fee / amount)} of {money(amount, plan.coin)}, and "
            f"`max_fee` is {percent(plan.max_fee)}; "
            "it goes when the fee falls or the sum grows, or if you raise `max_fee`"
        )
        return Outcome(plan.coin, Why.FEE, reason, amount, fee)

    def once_a_day(self, plan: Withdraw, until: float) -> Outcome:
        reason = f"{plan.coin} leaves at most once a day, so the next can go after {self.at(until)}"
        return Outcome(plan.coin, Why.DAY, reason)

    def leaving(self, plan: Withdraw, amount: Decimal) -> Outcome:
        reason = (
            f"{self.exchange} is sending {money(amount, plan.coin)} that it does not list yet, and nothing more "
            "goes until it does; its site shows that withdrawal"
        )
        return Outcome(plan.coin, Why.LEAVING, reason)

    def address_pending(self, plan: Withdraw, until: float | None) -> Outcome:
        when = (
            f"it becomes active at {self.at(until)}"
            if until
            else "you, or another user of the account, may still have to confirm it"
        )
        return Outcome(
            plan.coin,
            Why.ADDRESS_PENDING,
            f"{plan.address} is pending on {self.exchange}'s approved list; {when}",
        )

    def unapproved(self, plan: Withdraw) -> Outcome:
        reason = (
            f"{plan.address} is not on {self.exchange}'s list of approved addresses for {plan.coin} on {plan.network}; "
            f"check it against your wallet, add it on {self.exchange}'s site, and wait until it is active"
        )
        return Outcome(plan.coin, Why.UNAPPROVED, reason)

    def other_memo(self, plan: Withdraw, saved: str | None) -> Outcome:
        theirs, ours = (f"the memo {each}" if each else "no memo" for each in (saved, plan.memo))
        reason = (
            f"{self.exchange} has saved {plan.address} with {theirs}, and the config has {ours}; "
            "check both against your wallet"
        )
        return Outcome(plan.coin, Why.OTHER_MEMO, reason)

    def unclear(self, attempt: Attempt, until: float, cause: str | None = None) -> Outcome:
        cause = cause or attempt.refusal
        reason = (
            f"{self._request(attempt)} got no clear answer{f' ({cause})' if cause else ''}. Nothing more is sent until "
            f"{self.exchange} lists it; if it has not by {self.at(until)}, and the coins are still there, pyca asks again"
        )
        return Outcome(attempt.coin, Why.UNCLEAR, reason, attempt.amount, attempt.fee)

    def unclear_and_unreadable(self, attempt: Attempt, failure: str) -> Outcome:
        reason = (
            f"{self._request(attempt)} got no clear answer, "
            f"and nothing more is sent until it can be looked up: {failure}"
        )
        return Outcome(attempt.coin, Why.UNCLEAR_UNREADABLE, reason, attempt.amount, attempt.fee)

    def unexplained(self, attempt: Attempt) -> Outcome:
        reason = (
            f"{self._request(attempt)} is not in {self.exchange}'s list, but the balance is lower than before it, "
            f"so nothing more is sent. Look on {self.exchange}'s site: if it never left, run "
            f"`pyca withdraw --never-left {attempt.coin}`"
        )
        return Outcome(attempt.coin, Why.UNEXPLAINED, reason, attempt.amount, attempt.fee)

    def refused(self, plan: Withdraw, refusal: str, until: float | None = None) -> Outcome:
        when = f"after {self.at(until)}" if until else "at its next pass"
        reason = (
            f"{refusal}. pyca asks again {when}; if this goes on, try a withdrawal on {self.exchange}'s site"
        )
        return Outcome(plan.coin, Why.REFUSED, reason)

    def foreign_fee(self, plan: Withdraw, fee: Fee) -> Outcome:
        reason = (
            f"{self.exchange} wants its fee in {fee.currency}, which pyca cannot weigh against `max_fee`; "
            f"withdraw {plan.coin} on its site"
        )
        return Outcome(plan.coin, Why.FOREIGN_FEE, reason)

    def list_too_long(self, plan: Withdraw) -> Outcome:
        reason = f"{self.exchange} will not list all of the last day's transfers, as there are so many"
        return Outcome(plan.coin, Why.UNREADABLE, reason)

    def _request(self, attempt: Attempt) -> str:
        return f"the request of {self.at(attempt.asked_at)} to send {money(attempt.amount, attempt.coin)}"


def _transfer(to: Withdraw | Attempt, amount: Decimal, fee: Decimal) -> str:
    memo = f" with the memo {to.memo}" if to.memo else ""
    return (
        f"{money(amount, to.coin)} to {to.address} on {to.network}{memo}, for a fee of {money(fee, to.coin)}"
    )
