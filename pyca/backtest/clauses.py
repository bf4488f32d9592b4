"""Why a rule did what it did: how often each `when` matched, and how often that changed anything."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.backtest.replay import Replay
from pyca.backtest.results import ClauseResult
from pyca.backtest.study import Study
from pyca.config.rules import Rule, When
from pyca.ledger.rows import FORGONE_WHOLE
from pyca.model import ZERO
from pyca.rules.granting import reserve_draws
from pyca.rules.tilt import describe, matches, tilt, usable_values

_MUCH = Decimal("0.1")  # of all that was granted, or of all slots


class _Slot(NamedTuple):
    matching: list[int]  # clauses, by their place
    drawn: Decimal
    has_own_discount: bool


def clause_results(study: Study, rule: Rule, run: Replay) -> list[ClauseResult]:
    slots = list(_slots(study, rule, run)) if rule.when else []
    results = []
    for place, clause in enumerate(rule.when):
        matched = [slot for slot in slots if place in slot.matching]
        first = [slot for slot in matched if slot.matching[0] == place]
        applied = sum(bool(slot.drawn or slot.has_own_discount) for slot in first)
        results.append(
            ClauseResult(
                describe(clause),
                len(matched),
                len(first),
                applied,
                sum((slot.drawn for slot in first), ZERO),
                _finding(rule, clause, matched, len(first), applied),
            )
        )
    return results


def _slots(study: Study, rule: Rule, run: Replay) -> Iterator[_Slot]:
    """Of several slots that are granted together after a gap, only the newest is paced."""
    family = [each.name for each in study.config.groups[rule.table_name]]
    own, stale_after = family.index(rule.name), study.config.analytics.stale_after
    untilted, reserve = rule.model_copy(update={"when": ()}), rule.reserve
    for grants in zip(*(run.grants[name] for name in family), strict=True):
        grant = grants[own]
        if grant.kind not in FORGONE_WHOLE:
            signals = study.signals.at(rule.symbol, grant.time)
            values = usable_values(signals, grant.time, stale_after)
            wanted = [each.amount * (each.pace - 1) for each in grants]
            # A part of a payday has its share of what the payday adds.
            added = (
                rule.reserve_per_slot * sum(each.slots * each.amount for each in grants) / rule.amount.value
            )
            discounts = {tilt(each, signals, grant.time, stale_after).discount for each in (rule, untilted)}
            yield _Slot(
                [place for place, clause in enumerate(rule.when) if matches(clause, values)],
                reserve_draws(wanted, reserve + added, rule.max_reserve)[own],
                len(discounts) > 1,
            )
        reserve = grant.reserve


def _finding(rule: Rule, clause: When, matched: Sequence[_Slot], first: int, applied: int) -> str | None:
    if not matched:
        return "never fired: at no slot was that so"
    if not first:
        earlier = sorted({slot.matching[0] + 1 for slot in matched})
        return (
            f"is always shadowed: whenever it matched, so did clause {' or '.join(map(str, earlier))}, "
            "and the first match wins. Move it up"
        )
    if applied * 2 >= first:
        return None
    idle = (
        "changed nothing" if not applied else f"changed nothing in {first - applied:,} of its {first:,} slots"
    )
    if clause.pace > 1:
        return (
            f"{idle}: a pace above 1 draws on the reserve, which was empty. "
            "Add `reserve` or `reserve_per_slot`, or a clause with a pace under 1"
        )
    if clause.pace < 1:
        return f"{idle}: the reserve was at its `max_reserve`"
    return f"{idle}: it leaves the pace at 1 and the {rule.discount_key} as it is"


def findings(study: Study, rule: Rule, run: Replay, clauses: Sequence[ClauseResult]) -> Iterator[str]:
    for number, clause in enumerate(clauses, 1):
        if clause.finding:
            yield f"Clause {number} ({clause.when}) {clause.finding}."
    grants, book = run.grants[rule.name], run.books[rule.name]
    stale_after = study.config.analytics.stale_after
    blind = sum(
        bool(tilt(rule, study.signals.at(rule.symbol, grant.time), grant.time, stale_after).lack)
        for grant in (grants if rule.signals else ())
    )
    if blind and blind >= _MUCH * len(grants):
        yield (
            f"At {blind:,} of its {text.counted(len(grants), 'slot')} a signal had no value, and so matched nothing. "
            "It may need earlier prices, or its file may not cover those dates; `--from` and `--to` leave them out."
        )
    # A basket's first member holds its reserve.
    family = study.config.groups[rule.table_name]
    granted = sum((run.books[each.name].sums.granted for each in family), ZERO)
    most = max((grant.reserve for grant in grants), default=ZERO)
    if rule.name == family[0].name and rule.max_reserve is None and most - rule.reserve > _MUCH * granted:
        yield (
            f"Its reserve grew to {book.money(most)}, which sat unused. With `max_reserve`, a slow pace saves "
            "only up to that sum, and the rest trades."
        )
