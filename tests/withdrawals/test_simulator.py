"""The simulator's quick set, and proof that its referee can fail."""

import os
from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.withdrawals import decision, matching
from pyca.withdrawals.records import Fate
from pyca.withdrawals.sender import Pass
from tests.withdrawals.referee import Broken
from tests.withdrawals.simulation import simulate

QUICK = range(30)
LUCKY_SEEDS = (5, 6, 21, 31)  # between them they catch each planted bug, which saves a search
PLANTED_ON = os.environ.get("PYCA_EXCHANGE", "gemini")  # `make soak-kraken` sets it


@pytest.mark.parametrize(("exchange", "seeds"), [("gemini", QUICK), ("kraken", QUICK[:6])])
def test_p10_holds_under_faults_and_what_is_due_is_sent(exchange, seeds):
    simulations = [simulate(seed, exchange) for seed in seeds]
    assert sum(len(each.referee.requests) for each in simulations) > 5 * len(seeds)


@pytest.mark.parametrize("seed", [417, 648, 1339])
def test_a_withdrawal_that_is_listed_without_its_id_is_counted_once(seed):
    assert simulate(seed).api.transfers.left_out == {"withdrawalId"}


def new_id_on_retry(patch):
    patch(decision, "open_tries", lambda attempts: [])


def send_before_the_commit(patch):
    save = Pass._save

    def save_later(self, attempt, *arguments, **options):
        return attempt if attempt.fate is Fate.SENDING else save(self, attempt, *arguments, **options)

    patch(Pass, "_save", save_later)


def keep_ignored(patch):
    spare = decision.spare_coins
    patch(decision, "spare_coins", lambda plan, funds: spare(plan.model_copy(update={"keep": 0}), funds))


def pending_address_used(patch):
    patch(decision, "usable", lambda entries: next(iter(entries), None))


def day_judged_by_the_journal_alone(patch):
    last = decision.last_withdrawal

    def unlisted(coin, seen):
        return last(coin, replace(seen, listing=seen.listing._replace(withdrawals=[])))

    patch(decision, "last_withdrawal", unlisted)


def retry_without_the_hour(patch):
    patch(matching, "DOUBT_TIME", 0)


def retry_whatever_the_balance(patch):
    patch(matching, "shortfall", lambda attempt, funds: Decimal(0))


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (new_id_on_retry, "a retry under a new id"),
        (send_before_the_commit, "a request that is not in the journal"),
        (keep_ignored, "coins that were to be kept"),
        (pending_address_used, "an address that is not active"),
        (day_judged_by_the_journal_alone, "two withdrawals in a day"),
        (retry_without_the_hour, "a request within an hour of an unanswered one"),
        (retry_whatever_the_balance, "two withdrawals in a day"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, complaint):
    plant(monkeypatch.setattr)
    with pytest.raises(Broken, match=f"^{complaint}"):
        for seed in (*LUCKY_SEEDS, *range(200)):
            simulate(seed, PLANTED_ON)
