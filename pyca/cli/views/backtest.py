"""The output of `pyca backtest`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from pyca import text
from pyca.backtest import telling
from pyca.backtest.results import BacktestResult, BasketResult, Outcome, RuleResult, Windows
from pyca.backtest.study import Study
from pyca.backtest.telling import bare
from pyca.backtest.wealth import Ending, Summary
from pyca.cli.views.output import console, print_json
from pyca.model import Side

_MOST_WINDOWS_LISTED = 24


def print_document(result: BacktestResult) -> None:
    totals = list(map(_total_document, result.totals))
    print_json(
        {
            **span_document(result.study),
            "total": totals[0] if len(totals) == 1 else None,
            "totals": totals,
            **(_windows_document(result.windows) if result.windows else {}),
            "rules": [_with_summary(rule.summary, _rule_document(rule)) for rule in result.rules],
            "baskets": [_with_summary(basket.summary, _basket_document(basket)) for basket in result.baskets],
            "assumptions": result.assumptions,
            "warnings": result.study.warnings,
        }
    )


def span_document(study: Study) -> dict[str, Any]:
    return {"from": text.iso(study.start), "to": text.iso(study.end), "interval_seconds": study.interval}


def _ending_document(ending: Ending) -> dict[str, Any]:
    return {key: value for key, value in ending._asdict().items() if key != "idle"}


def _with_summary(summary: Summary, document: dict[str, Any]) -> dict[str, Any]:
    lump_sum = _ending_document(summary.lump_sum) | {"lead_percent": summary.lump_sum_lead_percent}
    return {
        **document,
        "currency": summary.currency,
        "put_in": summary.put_in,
        "lead_percent": summary.wealth.lead_percent,
        **_ending_document(summary.plan),
        "twin": document["twin"] | _ending_document(summary.twin),
        "lump_sum": document["lump_sum"] | lump_sum,
    }


def _total_document(total: Summary) -> dict[str, Any]:
    idle = {
        "idle": total.plan.idle,
        "twin": {"idle": total.twin.idle},
        "lump_sum": {"idle": total.lump_sum.idle},
    }
    return _with_summary(total, idle)


def _windows_document(windows: Windows) -> dict[str, Any]:
    return {
        "windows": [
            {
                "from": text.iso(window.start),
                "to": text.iso(window.end),
                "lead_percent": window.wealth.lead_percent,
                "wealth": window.wealth.final,
                "twin_wealth": window.wealth.twin,
            }
            for window in windows.each
        ],
        "window_summary": {
            "count": len(windows.each),
            "won": windows.won,
            "lost": windows.lost,
            "separate": windows.separate,
            "median_lead_percent": windows.median_percent,
            "best_lead_percent": windows.best.wealth.lead_percent,
            "worst_lead_percent": windows.worst.wealth.lead_percent,
        },
    }


def _rule_document(rule: RuleResult) -> dict[str, Any]:
    return {
        "name": rule.book.name,
        "side": rule.book.side,
        "symbol": rule.book.symbol,
        **_outcome_document(rule.outcome),
        "orders": rule.orders,
        "edge_bps": rule.edge_bps,
        "last_close": rule.last_close,
        "twin": _outcome_document(rule.twin) | {"orders": rule.twin_orders},
        "lump_sum": _outcome_document(rule.lump_sum) | {"edge_bps": rule.lump_sum_edge_bps},
        "slots": rule.slots,
        "clauses": list(map(asdict, rule.clauses)),
        "findings": rule.findings,
        "years": [
            {
                "year": year.year,
                **_outcome_document(year.outcome),
                "edge_bps": year.edge_bps,
                "lead_percent": year.lead_percent,
                "twin": _outcome_document(year.twin),
            }
            for year in rule.years
        ],
    }


def _basket_document(basket: BasketResult) -> dict[str, Any]:
    def cash(outcome: Outcome) -> dict[str, Any]:
        of_one_coin = ("filled", "average_price", "seconds_to_fill")
        return {key: value for key, value in _outcome_document(outcome).items() if key not in of_one_coin}

    return {
        "name": basket.name,
        **cash(basket.outcome),
        "edge_bps": basket.edge_bps,
        "off_weights": basket.off_weights,
        "coins": [
            {
                "rule": coin.rule.book.name,
                "weight": coin.weight,
                "share": coin.share,
                "twin_share": coin.twin_share,
            }
            for coin in basket.coins
        ],
        "twin": cash(basket.twin) | {"off_weights": basket.twin_off_weights},
        "lump_sum": cash(basket.lump_sum) | {"edge_bps": basket.lump_sum_edge_bps},
    }


def _outcome_document(outcome: Outcome) -> dict[str, Any]:
    return asdict(outcome) | {"idle": outcome.idle}


def describe_span(study: Study) -> str:
    first, last = (text.local_time(moment, study.config.zone)[4:20] for moment in (study.start, study.end))
    count = text.counted(max(map(len, study.candles.values())), "candle")
    return f"{count} of {text.duration(study.interval)}, {first} to {last} ({study.config.timezone})"


def new_table(*headers: str, text_columns: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < text_columns else "right", overflow="fold")
    return table


def print_tables(result: BacktestResult) -> None:
    out = console()
    out.print(f"Backtest on {describe_span(result.study)}")
    for part in telling.parts(result):
        _print_part(out, part)
    if result.windows:
        _print_windows(out, result, result.windows)
    out.print(f"\n{telling.METHOD} {telling.ONE_PAST}")
    out.print("\nAssumptions", style="bold")
    for assumption in result.assumptions:
        out.print(f"- {assumption}")


def _print_part(out: Console, part: telling.Part) -> None:
    out.print(f"\n{part.name}: {part.markets}", style="bold")
    out.print(part.headline, soft_wrap=not out.is_terminal)
    table = new_table(f"In {part.summary.currency}", *telling.WAYS)
    for number, row in enumerate(part.rows):
        table.add_row(row.label, *row.cells, style="bold" if number < 2 else None)
    table.add_section()
    for row in part.details:
        table.add_row(row.label, *row.cells)
    out.print(table)
    if part.basket:
        _print_coins(out, part.basket)
    elif part.rules and len(part.rules[0].years) > 1:
        _print_years(out, part.rules[0])
    for rule in part.rules:
        if rule.clauses:
            _print_clauses(out, rule)
    for finding in telling.findings(part):
        out.print(finding, soft_wrap=not out.is_terminal)


def _print_coins(out: Console, basket: BasketResult) -> None:
    book = basket.coins[0].rule.book
    out.print("Each coin's share of what the basket's coins are worth at the last close:")
    traded = "Spent" if book.side is Side.BUY else "Sold"
    coins = new_table("Coin", "Weight", "Share", "Plain DCA's", traded, "Coins", "Average")
    for coin in basket.coins:
        base, outcome = coin.rule.book.pair.base, coin.rule.outcome
        shares = (f"{share:.1%}" for share in (coin.weight, coin.share, coin.twin_share))
        spent, filled = bare(outcome.spent, book.pair.quote), bare(outcome.filled, base)
        coins.add_row(base, *shares, spent, filled, telling.price(outcome.average_price))
    out.print(coins)


def _print_years(out: Console, rule: RuleResult) -> None:
    book = rule.book
    unit = book.pair.base if book.in_coins else book.pair.quote
    traded = "Spent" if book.side is Side.BUY else "Sold"
    table = new_table(
        "Year", "", traded, "Coins", "Average", "Fees", "To fill", "Idle", "Lead", text_columns=2
    )

    def cells(each: Outcome) -> Sequence[str]:
        spent, idle = (bare(amount, unit) for amount in (each.spent, each.idle))
        coins, fees = bare(each.filled, book.pair.base), bare(each.fees, book.pair.quote)
        return spent, coins, telling.price(each.average_price), fees, telling.wait(each), idle

    for year in rule.years:
        table.add_row(str(year.year), "plan", *cells(year.outcome), text.signed_percent(year.lead_percent))
        if year.twin != year.outcome:
            table.add_row("", "plain", *cells(year.twin), "", style="dim")
    out.print("Each year's own trades, valued at that year's last close:")
    out.print(table)


def _print_clauses(out: Console, rule: RuleResult) -> None:
    out.print(f"What each `when` of {rule.book.name} did, in {text.counted(rule.slots, 'slot')}:")
    table = new_table("", "When", "Matched", "Came first", "Changed the slot", "Traded", text_columns=2)
    for number, clause in enumerate(rule.clauses, 1):
        counts = (f"{each:,}" for each in (clause.matched, clause.first, clause.applied))
        table.add_row(str(number), clause.when, *counts, telling.moved(clause.moved, rule.book))
    out.print(table)


def _print_windows(out: Console, result: BacktestResult, windows: Windows) -> None:
    out.print("\nMany start dates", style="bold")
    for sentences in telling.of_windows(result, windows):
        out.print(sentences, soft_wrap=not out.is_terminal)
    if len(windows.each) > _MOST_WINDOWS_LISTED:
        out.print("`--json` lists each window, and `--out` draws them.")
        return
    table = new_table("From", "To", *telling.WAYS[:2], "Lead", text_columns=2)
    for window in windows.each:
        days = (text.day(each, result.study.config.zone) for each in (window.start, window.end))
        final, twin, currency = window.wealth
        lead = text.signed_percent(window.wealth.lead_percent)
        table.add_row(*days, bare(final, currency), bare(twin, currency), lead)
    out.print(table)
