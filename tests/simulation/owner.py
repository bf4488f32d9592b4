"""A careless owner: their config, their commands, and what they do to both."""

from decimal import Decimal

from pyca.errors import ConfigError
from pyca.ledger.commands import Command
from pyca.model import DAY, HOUR
from tests.simulation import configs
from tests.world import config_of

ACTS = []  # each takes the owner and one rule's first name; one that returns False found nothing to do


class Owner:
    def __init__(self, sim, now):
        self.sim, self.random = sim, sim.random
        self.settings = configs.draw_settings(self.random, sim.dialect)
        self.tables = {}  # a side and a table, by the rule's first name
        self.removed = {}
        self.dropped = {}  # the weights of a basket as they were before it lost a coin
        self.symbols = []  # every market that they have named
        self._typed = 0
        others = self.random.choice([0, 0, 0, 1, 1, 2] if sim.has_plans else [0, 0, 1, 1, 2, 3])
        for side in [self.random.choice(["buy", "buy", "sell"]) for _ in range(1 + others)]:
            self.add_rule(side, now)
        self.save()

    def add_rule(self, side, now):
        name = f"r{len(self.tables) + len(self.removed)}"
        if self.sim.has_plans and (not self.tables or self.random.random() < 0.3):
            self.tables[name] = (side, configs.draw_plan(self.random, name, side, now))
        else:
            self.tables[name] = (side, configs.draw_rule(self.random, name, side))

    def table(self, rule):
        return (self.tables | self.removed)[rule][1]

    def written(self):
        return {rule: (side, _written(table)) for rule, (side, table) in self.tables.items()}

    def save(self):
        document = {"buy": [], "sell": []}
        for side, table in self.written().values():
            document[side].append(table)
            self.symbols = sorted({*self.symbols, *(table.get("weights") or [table["symbol"]])})
        document |= self.settings
        self.config, self.document = config_of(document), document

    def put_back_removed(self):
        self.tables |= self.removed
        for rule, weights in self.dropped.items():
            self.table(rule)["weights"] = weights | self.table(rule)["weights"]
        self.removed, self.dropped = {}, {}

    def edit(self, rule, **keys):
        """False if `pyca check` would refuse it, as it does a schedule too short for the rule's `spread`."""
        table = self.table(rule)
        before = {key: table.get(key) for key in keys}
        table |= keys
        try:
            self.save()
        except ConfigError:
            if not before:
                raise
            table |= before
            return False
        self.sim.reload()
        return True

    def edit_and_undo(self, rule, delays, **keys):
        table = self.table(rule)
        before = {key: table.get(key) for key in keys}

        def undo():
            if all(table.get(key) == value for key, value in keys.items()):
                self.edit(rule, **before)

        self.sim.between_ticks(self.random.choice(delays), undo)
        return self.edit(rule, **keys)

    def command(self, action, rule=None, symbol=None):
        sim = self.sim
        self._typed += 1
        name = rule and "/".join(filter(None, [self.table(rule)["name"], symbol]))
        sim.commands.append(Command(str(self._typed), sim.clock.now(), action, name))
        sim.referee.intent.note_command(action, rule, symbol, sim.clock.error)
        sim.tell("OWNER", action, name)

    def ask_for_one_trade(self):
        sim = self.sim
        if not sim.has_plans or sim.clock.error:
            return False
        terms = configs.draw_request(self.random, self.symbols)
        self.symbols = sorted({*self.symbols, terms["symbol"]})
        for _ in range(self.random.choice([1, 1, 1, 2])):  # at times twice within a second
            request = sim.ask(**terms)
            sim.referee.intent.note_request(request)
            sim.tell("OWNER asks", request)
        return True

    def mend_everything(self):
        self.put_back_removed()
        for _, table in self.tables.values():
            table |= {"enabled": True, "max_price": None, "min_price": None}
        self.settings["limits"] = {currency: {"per_day": 100_000} for currency in self.settings["limits"]}
        self.command("resume")
        self.save()
        self.sim.reload()


def _written(table):
    written = {key: value for key, value in table.items() if value is not None}
    if weights := table.get("weights"):
        written["was"] = {symbol: [f"{name}/{symbol}" for name in table.get("was", ())] for symbol in weights}
        for key in {"max_price", "min_price"} & set(written):
            written[key] = {symbol: table[key][symbol] for symbol in weights}
    return written


def act(function):
    ACTS.append(function)
    return function


def _scaled(table, factor):
    value, *coin = table["amount"].split()
    return " ".join([f"{Decimal(value) * Decimal(factor):.10f}", *coin])


@act
def amount_changed(owner, rule):
    table, factor = owner.table(rule), owner.random.choice(["0.5", "2"])
    return "amount" in table and owner.edit(rule, amount=_scaled(table, factor))


@act
def amount_mistyped(owner, rule):
    table, factor = owner.table(rule), owner.random.choice(["10", "10", "10", "0.01"])
    delays = [60, 6 * HOUR, DAY, 2 * DAY, 4 * DAY]
    return "amount" in table and owner.edit_and_undo(rule, delays, amount=_scaled(table, factor))


@act
def weights_changed(owner, rule):
    before, weights = owner.table(rule).get("weights"), configs.draw_weights(owner.random)
    if not before or owner.removed:
        return False
    if set(before) - set(weights):
        owner.dropped[rule] = owner.dropped.get(rule, {}) | before
    return owner.edit(rule, weights=weights)


@act
def bound_mistyped(owner, rule):
    side, table = owner.tables[rule]
    bound = configs.draw_bound(side, table, 0.1 if side == "buy" else 10)
    owner.edit_and_undo(rule, [HOUR, 4 * DAY, 12 * DAY, 35 * DAY], **bound)


@act
def price_terms_changed(owner, rule):
    owner.edit(rule, **configs.draw_price_terms(owner.random, *owner.tables[rule]))


@act
def slot_moved(owner, rule):
    schedule = configs.draw_move(owner.random, owner.table(rule))
    return bool(schedule) and owner.edit(rule, **schedule)


@act
def zone_moved(owner, rule):
    owner.settings["timezone"] = owner.random.choice(configs.ZONES)
    owner.edit(rule)


@act
def frequency_changed(owner, rule):
    schedule = configs.draw_schedule(owner.random)
    if owner.random.random() < 0.5:
        return owner.edit(rule, **schedule)
    return owner.edit_and_undo(rule, [60], **schedule)


@act
def rule_renamed(owner, rule):
    table = owner.table(rule)
    was = [*table.get("was", ()), table["name"]]
    return len(was) < 10 and owner.edit(rule, was=was, name=f"{table['name']}+")


@act
def rule_disabled(owner, rule):
    owner.edit_and_undo(rule, [600, DAY, 9 * DAY], enabled=False)


@act
def rule_removed_or_put_back(owner, rule):
    if owner.removed:
        owner.put_back_removed()
    elif len(owner.tables) > 1:
        owner.removed[rule] = owner.tables.pop(rule)
    else:
        return False
    return owner.edit(rule)


@act
def rule_added(owner, rule):
    if len(owner.tables) > 2 or owner.removed:
        return False
    owner.add_rule(owner.random.choice(["buy", "sell"]), owner.sim.time.now())
    return owner.edit(rule)


@act
def pause(owner, rule):
    member = owner.random.choice([None, *owner.table(rule).get("weights", ())])
    paused = owner.random.choice([(), (rule, member)])
    resumed = owner.random.choice([paused, paused, (rule,)])  # at times they pause all, and resume one
    owner.command("pause", *paused)
    delay = owner.random.choice([30, 3 * HOUR, 2 * DAY, 10 * DAY])
    owner.sim.between_ticks(delay, lambda: owner.command("resume", *resumed))


@act
def runs_from_a_crontab(owner, rule):
    owner.sim.during(owner.random.choice([DAY, 4 * DAY]), "is_on_crontab", True)
