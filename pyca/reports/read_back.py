"""The plan in words, for `check` and `init`."""

from collections.abc import Iterator
from typing import Any

from pyca import text
from pyca.config.settings import Config
from pyca.config.withdrawals import Withdraw
from pyca.reports import plan
from pyca.reports.last_known import LastKnown
from pyca.reports.outlook import Outlook
from pyca.withdrawals.addresses import Verdict, verify_addresses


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
    withdrawals = [
        {"coin": each.coin, "address": each.address, "verified": verdict.is_verified, "plan": lines}
        for each, verdict, lines in _withdrawals(config)
    ]
    return {"rules": rules, "baskets": baskets, "withdrawals": withdrawals}


def plan_in_words(config: Config, now: float, known: LastKnown) -> Iterator[str]:
    for table in _outlooks(config, now, known):
        yield from ("", f"{table.name}: {plan.table_headline(table.rule, config)}")
        yield from (f"  {line}" for line in _lines(table, config, now, known))
    for each, _, (headline, *details) in _withdrawals(config):
        yield from ("", f"withdraw {each.coin}: {headline}", *(f"  {line}" for line in details))
    yield ""
    yield from (f"{line[0].upper()}{line[1:]}." for line in plan.limit_lines(config))


def _withdrawals(config: Config) -> Iterator[tuple[Withdraw, Verdict, list[str]]]:
    verdicts = verify_addresses(config)
    for each in config.withdraw:
        memo = f", with the memo {each.memo}" if each.memo else ""
        kept = f"leaves {text.money(each.keep, each.coin)} on the exchange, and " if each.keep else ""
        lines = [
            f"send it to {each.address} on {each.network}{memo}",
            f"the address: {verdicts[each.coin]}. Only you can check that it is yours",
            f"goes once more than {text.money(*each.above)} can be sent, and at most once a day",
            f"{kept}waits while the fee is more than {text.percent(each.max_fee)} of what is sent",
            "`pyca withdraw` does this, with a key of its own; `pyca run` never does",
        ]
        yield each, verdicts[each.coin], lines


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
