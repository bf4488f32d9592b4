"""What the owner meant, and when: read from what they wrote and typed, and never from pyca's config."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from pyca.model import Side
from tests.simulation.referee.timetable import Timetable, seconds

INFINITY = Decimal("Infinity")


def first_name(name):
    """Of a rule or a basket's member. The owner renames by adding a plus."""
    return name.partition("/")[0].rstrip("+")


@dataclass(frozen=True)
class Terms:
    """One table of the config. A plain rule is a basket of one."""

    name: str
    side: Side
    weights: dict
    is_basket: bool
    is_rebalanced: bool
    amount: Decimal  # 0 for a total by an end
    spread: int | None
    start: float
    end: float
    in_coins: bool
    timetable: Timetable
    catch_up: Decimal
    reserve: Decimal
    reserve_per_slot: Decimal
    is_tilted: bool
    total: Decimal
    bounds: dict
    max_order: Decimal
    discount: Decimal | None  # None when a signal sets it
    steps: int
    keep: Decimal
    enabled: bool
    since: float = field(compare=False)

    @classmethod
    def of(cls, side, table, zone, since):
        is_buy = side == "buy"
        amount, *coin = table.get("amount", "0").split()
        total, *coin_of_total = str(table.get("total", INFINITY)).split()
        bounds = table.get("max_price" if is_buy else "min_price", {})
        bounds = bounds if isinstance(bounds, dict) else {table["symbol"]: bounds}
        discount = table["discount" if is_buy else "premium"]
        return cls(
            name=table["name"],
            side=Side(side),
            weights=table.get("weights") or {table["symbol"]: 1},
            is_basket="weights" in table,
            is_rebalanced=table.get("rebalance", False),
            spread=seconds(table["spread"]) if "spread" in table else None,
            start=table["start"].timestamp() if "start" in table else 0,
            end=table["end"].timestamp() if "end" in table else math.inf,
            amount=Decimal(amount),
            in_coins=bool(coin or coin_of_total),
            timetable=Timetable.of(table, zone),
            catch_up=INFINITY if table.get("catch_up", "all") == "all" else Decimal(table["catch_up"]),
            reserve=table.get("reserve", 0),
            reserve_per_slot=table.get("reserve_per_slot", 0),
            is_tilted="when" in table,
            total=Decimal(total),
            bounds={symbol: Decimal(bound) for symbol, bound in bounds.items()},
            max_order=table.get("max_order", INFINITY),
            discount=Decimal(discount[:-1]) / 100 if discount.endswith("%") else None,
            steps=table["steps"],
            keep=table.get("keep", 0),
            enabled=table.get("enabled", True),
            since=since,
        )

    @property
    def arrangement(self):
        """What decides when a market next has a slot."""
        return self.timetable, self.enabled, sorted(self.weights)

    def name_on(self, symbol):
        return f"{self.name}/{symbol}" if self.is_basket else self.name

    def share(self, symbol):
        return Decimal(self.weights.get(symbol, 0)) / sum(self.weights.values())

    def trades(self, symbol):
        return self.enabled and symbol in self.weights


class Edition(NamedTuple):
    """The config at one moment."""

    terms: dict  # by each rule's first name
    limits: dict


class Typed(NamedTuple):
    time: float
    is_pause: bool
    rule: str | None
    symbol: str | None


class Intent:
    def __init__(self, clock, dialect):
        self._clock, self._dialect = clock, dialect
        self.requests = []  # each is a rule with one slot, named `once/buy/btcusd@SLOT`
        self.lost_requests = set()  # with the state folder
        self.tightest_limits = {}
        self._rearranged_at = {}
        self.versions = defaultdict(list)  # of Terms, by each rule's first name
        self.owners = {}  # a rule's first name and a symbol, by the tag of each name that they have had
        self.listed = set()  # each rule and symbol that the config has now
        self.commands = []
        self.has_misdated_command = self.has_lost_commands = False
        self.edition = self.idle_after = None

    def note_config(self, tables, settings):
        now = self._clock.now()
        for rule in [rule for rule in {**self.versions, **tables} if rule not in self.requests]:
            versions = self.versions[rule]
            if rule in tables:
                terms = Terms.of(*tables[rule], settings["timezone"], now)
            else:
                terms = replace(versions[-1], enabled=False, since=now)
            if terms not in versions[-1:]:
                if not versions or terms.arrangement != versions[-1].arrangement:
                    self._rearranged_at[rule] = now
                versions.append(terms)
            self.owners |= {self._dialect.tag_of(terms.name_on(each)): (rule, each) for each in terms.weights}
        self.listed = {(rule, symbol) for rule in tables for symbol in self.versions[rule][-1].weights}
        self.edition = Edition({rule: each[-1] for rule, each in self.versions.items()}, settings["limits"])
        self.idle_after = seconds(settings["alerts"]["idle_after"])

        for key, most in settings["limits"]["USD"].items():
            self.tightest_limits[key] = min(most, self.tightest_limits.get(key, most))

    def note_request(self, request):
        name = f"once/{request.side}/{request.symbol}"
        table = {
            "name": name,
            "symbol": request.symbol,
            "every": "9999d",
            "steps": 1,
            "total": request.amount,
        }
        table |= {
            "amount": f"{request.amount} {'coins' * request.in_coins}",
            "discount": "0%",
            "premium": "0%",
        }
        if request.bound:
            table |= {"max_price": request.bound, "min_price": request.bound}
        terms = Terms.of(request.side, table, None, self._clock.now())
        self.requests.append(rule := f"{name}@{request.slot}")
        self.versions[rule] = [replace(terms, end=request.expires_at)]
        self.owners[self._dialect.tag_of(name)] = (name, request.symbol)

    def note_folder_lost(self):
        self.note_command("resume")  # the pauses were in that folder
        self.has_lost_commands = True
        self.lost_requests.update(self.requests)

    def owner_of(self, client_id):
        """A rule, a symbol and a slot. None for an order that is not pyca's."""
        tag, slot = self._dialect.read_id(client_id) or (None, None)
        if tag not in self.owners:
            return None
        rule, symbol = self.owners[tag]
        return f"{rule}@{slot}" if rule.startswith("once/") else rule, symbol, slot

    def rearranged_at(self, rule):
        return self._rearranged_at[rule]

    def resumed_at(self, rule):
        resumes = (
            each.time for each in reversed(self.commands) if not each.is_pause and each.rule in (None, rule)
        )
        return next(resumes, 0)

    def note_command(self, action, rule=None, symbol=None, clock_error=0):
        self.commands.append(Typed(self._clock.now(), action == "pause", rule, symbol))
        self.has_misdated_command |= abs(clock_error) > 60

    def between(self, rule, since, until=math.inf):
        """The terms that were in force at some time from `since` to `until`."""
        versions = self.versions[rule]
        first = max((index for index, terms in enumerate(versions) if terms.since <= since), default=0)
        return [versions[first], *(terms for terms in versions[first + 1 :] if terms.since <= until)]

    def pauses(self, rule, symbol):
        """The spans of time for which the owner paused a rule."""
        born = next(terms.since for terms in self.versions[rule] if symbol in terms.weights)
        is_request = rule in self.requests  # which can be typed in the same instant as a resume
        earlier = [
            typed for typed in self.commands if typed.time < born or (is_request and typed.time == born)
        ]
        # A new rule is covered only if the latest command was a pause with no name.
        began = born if earlier and earlier[-1].is_pause and earlier[-1].rule is None else None
        if is_request:  # a pause withdraws it for good
            later = (each.time for each in self.commands[len(earlier) :] if each.is_pause and not each.rule)
            return [(began, math.inf)] if (began := began or next(later, None)) else []
        spans = []
        for typed in self.commands[len(earlier) :]:
            is_for_it = typed.rule in (None, rule) and typed.symbol in (None, symbol)
            if is_for_it and typed.is_pause != (began is not None):
                spans += [] if typed.is_pause else [(began, typed.time)]
                began = typed.time if typed.is_pause else None
        return spans if began is None else [*spans, (began, math.inf)]

    def was_paused_throughout(self, rule, symbol, since, until):
        return any(began <= since and until <= ended for began, ended in self.pauses(rule, symbol))
