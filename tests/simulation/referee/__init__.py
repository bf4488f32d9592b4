"""Holds the engine to its promises, from the exchange's record and with arithmetic of its own."""

from tests.simulation.referee.accounts import Accounts
from tests.simulation.referee.conduct import Conduct
from tests.simulation.referee.intent import Intent
from tests.simulation.referee.record import Record
from tests.simulation.referee.silence import Silence
from tests.simulation.referee.spending import Purse


class Referee:
    def __init__(self, world):
        self.world = world
        self.intent = intent = Intent(world.time, world.dialect)
        self.record = record = Record(world.exchange, intent)
        self.conduct = Conduct(world, intent, record)
        self.accounts = Accounts(world, intent, record)
        self.silence = Silence(world, intent, record)
        self.causes = self.silence.causes

    def on_order(self, report, sent_at, edition, is_overdue):
        placement = self.record.note_order(report, sent_at, edition, is_overdue)
        self.conduct.check_order(report, placement, edition)

    def yet_to_trade(self, since):
        """The rules that have not traded since then, and have reached neither their total nor their end."""
        traded = {(self.record.of(trade).rule, trade.symbol) for trade in self.record.trades(since)}
        # Under `rebalance`, a coin that is over its weight rightly gets nothing.
        steered = {rule for rule, _ in traded if self.intent.versions[rule][-1].is_rebalanced}
        waiting = sorted(self.intent.listed - traded)
        excuses = (self.silence.is_over, self.silence.saves_for_years)
        return [each for each in waiting if each[0] not in steered and not any(has(*each) for has in excuses)]

    def check_spending(self):
        for rule, (first, *later) in self.intent.versions.items():
            Purse(self, rule).check()
            is_fixed = all(terms.weights == first.weights for terms in later) and not first.is_rebalanced
            # The members of a tilted basket draw on one reserve, and a total is one for all too.
            if first.is_basket and is_fixed and first.amount and not first.is_tilted:
                for symbol in first.weights:
                    Purse(self, rule, symbol).check()
