"""The plan in words, for `check` and `init`."""

from collections.abc import Iterator
from typing import Any

from pyca import text
from pyca.config.settings import Config
from pyca.reports import plan
from pyca.reports.last_known import LastKnown
from pyca.reports.outlook import Outlook


def plan_document(config: Config, now: float, known: LastKnown) -> dict[str, Any]:
    tables = _outlooks(config, now, known)
    rules = [
        {
            "name": rule.name,
            "basket": rule.basket,
            "weight": round(rule.weight, 8),
            "plan": [plan.headline(rule, config), *plan.details(rule, config)],
            "per_month": round(table.a_month * rule.weight, 8),
            "unit": plan.unit_of(rule),
            "next_slots": list(map(text.iso, plan.next_slots(rule, config, now, known.books.get(rule.name)))),
        }
        for table in tables
        for rule in table.rules
    ]
    baskets = [
        {
            "name": table.name,
            "rules": [rule.name for rule in table.rules],
            "plan": [
                plan.table_headline(table.rule, config),
                *plan.table_details(table.rules, config, table),
            ],
            "per_month": table.a_month,
            "unit": plan.unit_of(table.rule),
        }
        for table in tables
        if table.rule.basket
    ]
    return {"rules": rules, "baskets": baskets}


def plan_in_words(config: Config, now: float, known: LastKnown) -> Iterator[str]:
    for table in _outlooks(config, now, known):
        yield from ("", f"{table.name}: {plan.table_headline(table.rule, config)}")
        yield from (f"  {line}" for line in _lines(table, config, now, known))
    yield ""
    yield from (f"{line[0].upper()}{line[1:]}." for line in plan.limit_lines(config))


def _outlooks(config: Config, now: float, known: LastKnown) -> list[Outlook]:
    return [Outlook.of(rules, config, now, known.books) for rules in config.groups.values()]


def _lines(table: Outlook, config: Config, now: float, known: LastKnown) -> Iterator[str]:
    rule = table.rule
    yield from plan.table_details(table.rules, config, table)
    if rule.basket and (held := known.shares_held(table.rules)):
        shares = (f"{each.symbol} {held[each.name]:.0%} (weight {each.weight:.0%})" for each in table.rules)
        yield f"what it has {'bought' if rule.side == 'buy' else 'sold'}, at the last known prices: {', '.join(shares)}"
    book = next(iter(table.books), None)
    if plan.next_slots(rule, config, now, book):
        yield f"about {text.money(table.a_month, plan.unit_of(rule))} a month"
        yield f"next slots: {plan.slots_in_words(rule, config, now, book)}"
