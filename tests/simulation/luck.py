"""Each seed turns on its own subset of what can go wrong, at its own rates."""

from tests.simulation import faults, owner

_ON_COMMIT = ("crash_before_commit", "crash_after_commit", "commit_fails", "commit_fails_but_lasts")
_RARE = {"request_lands_after_settle_time": 0.15, "backup_restored": 0.4, "state_folder_lost": 0.3}
_FAVOUR = 2  # a favoured kind comes this many times as often as all of its sort could together


class Luck:
    def __init__(self, sim, favoured=()):
        """What is `favoured`, by name, comes in every seed and often."""
        random = sim.random

        def some(kinds, usually=0.6):
            kinds = [kind for kind in kinds if getattr(kind, "__name__", kind) not in sim.dialect.lacks]
            names = (getattr(kind, "__name__", kind) for kind in kinds)
            drawn = []
            for kind, name in zip(kinds, names, strict=True):
                is_drawn = random.random() < _RARE.get(name, usually)
                drawn += [kind] * (_FAVOUR * len(kinds) if name in favoured else is_drawn)
            return drawn

        self.random = random
        self.request_faults = some(faults.ON_REQUEST)
        self.tick_faults = some(faults.BETWEEN_TICKS)
        if random.random() < 0.25:
            # The worst bugs need one recovery on top of another, so some seeds have little else.
            self.tick_faults += [faults.backup_restored] * 12 + [faults.state_folder_lost] * 4
        self.keeps_backups = faults.backup_restored in self.tick_faults
        self.commit_faults = some(_ON_COMMIT)
        self.spells = some(sim.dialect.spells, 0.4)
        self.acts = some(owner.ACTS, 0.35)
        self.request_rate = random.choice([0.003, 0.02, 0.06])
        self.write_rate = random.choice([0.05, 0.2, 0.4])
        self.tick_rate = random.choice([0.02, 0.05, 0.12])
        self.spell_rate = random.choice([0, 0.02, 0.04])
        self.act_rate = random.choice([0, 0.02, 0.05, 0.1])
        self.commit_rate = random.choice([0.002, 0.01, 0.03])
        self.lag_rate = random.choice([0, 0.2, 0.7])
        self.fill_rate = random.choice([0.2, 0.5, 0.8])
        self.asking_rate = 0.1 if "one_trade_requested" in favoured else random.choice([0, 0.01, 0.03])
        if favoured:
            self.spell_rate, self.act_rate, self.commit_rate, self.write_rate = 0.05, 0.1, 0.02, 0.3

    def _draw(self, kinds, rate):
        return self.random.choice(kinds) if kinds and self.random.random() < rate else None

    def meddle_with_the_config(self, owner):
        act = self._draw(self.acts, self.act_rate)
        if act and act(owner, self.random.choice(list(owner.tables))) is not False:
            owner.sim.count(act.__name__)
        if self.random.random() < self.asking_rate and owner.ask_for_one_trade():
            owner.sim.count("one_trade_requested")

    def strike(self, sim):
        for kinds, rate in ((self.spells, self.spell_rate), (self.tick_faults, self.tick_rate)):
            if (fault := self._draw(kinds, rate)) and fault(sim) is not False:
                sim.note(fault.__name__)
