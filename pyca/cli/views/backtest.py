"""The output of `pyca backtest`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from pyca import text
from pyca.backtest.results import BacktestResult, BasketResult, Outcome, RuleResult
from pyca.backtest.study import Study
from pyca.cli.views.output import console, print_json
from pyca.model import Side


def print_document(result: BacktestResult) -> None:
    print_json(
        {
            **span_document(result.study),
            "rules": [_rule_document(rule) for rule in result.rules],
            "baskets": [_basket_document(basket) for basket in result.baskets],
            "assumptions": result.assumptions,
            "warnings": result.study.warnings,
        }
    )


def span_document(study: Study) -> dict[str, Any]:
    return {"from": text.iso(study.start), "to": text.iso(study.end), "interval_seconds": study.interval}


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
        "years": [
            {
                "year": year.year,
                **_outcome_document(year.outcome),
                "edge_bps": year.edge_bps,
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


def signed_bps(edge: float) -> str:
    return f"{edge:+,.1f}" if round(edge, 1) else "0.0"


def new_table(*headers: str, text_columns: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < text_columns else "right", overflow="fold")
    return table


def print_tables(result: BacktestResult) -> None:
    out = console()
    out.print(f"Backtest on {describe_span(result.study)}")
    for basket in result.baskets:
        _print_basket(out, basket)
    members = {coin.rule.book.name for basket in result.baskets for coin in basket.coins}
    for rule in (rule for rule in result.rules if rule.book.name not in members):
        book = rule.book
        out.print(f"\n{book.name}: {book.side} {book.symbol}", style="bold")
        out.print(_totals(rule))
        if len(rule.years) > 1:
            _print_years(out, rule)
        if not rule.outcome.fills:
            out.print(f"It never traded. At the last candle: {rule.last_reason}")
    out.print(
        "\nThe plain twin has the same slots, cash and fees, and no discount, bound, tilt or rebalancing. "
        "The edge is final "
        "wealth less the twin's, over what was granted; 100 bps is 1%. One past proves little: `pyca tune` "
        "tests whether an edge is more than luck."
    )
    out.print("\nAssumptions", style="bold")
    for assumption in result.assumptions:
        out.print(f"- {assumption}")


def _print_basket(out: Console, basket: BasketResult) -> None:
    book = basket.coins[0].rule.book
    symbols = text.listed([coin.rule.book.symbol for coin in basket.coins])
    is_buy = book.side is Side.BUY
    out.print(
        f"\n{basket.name}: {book.side} {symbols}",
        style="bold",
    )
    totals = new_table("", "This basket", "Plain twin", "Lump sum")
    for label, field in (
        ("Granted", "granted"),
        ("Spent" if is_buy else "Sold", "spent"),
        ("Fees", "fees"),
        ("Fees saved against taking", "fees_saved"),
        ("Cash left idle" if is_buy else "Left unsold", "idle"),
        ("Gain at the last close", "gain"),
    ):
        outcomes = (basket.outcome, basket.twin, basket.lump_sum)
        totals.add_row(label, *(book.money(getattr(each, field)) for each in outcomes))
    totals.add_row(
        "Edge (bps)", signed_bps(basket.edge_bps), "", signed_bps(basket.lump_sum_edge_bps), style="bold"
    )
    out.print(totals)
    out.print("Each coin's share of what the basket's coins are worth at the last close:")
    coins = new_table(
        "Coin", "Weight", "Share", "Twin's share", "Spent" if is_buy else "Sold", "Coins", "Average"
    )
    for coin in basket.coins:
        base, outcome = coin.rule.book.pair.base, coin.rule.outcome
        shares = (f"{share:.1%}" for share in (coin.weight, coin.share, coin.twin_share))
        spent, filled = _bare(outcome.spent, book.pair.quote), _bare(outcome.filled, base)
        coins.add_row(base, *shares, spent, filled, _price(outcome.average_price))
    out.print(coins)
    for rule in (coin.rule for coin in basket.coins if not coin.rule.outcome.fills):
        out.print(f"{rule.book.name} never traded. At the last candle: {rule.last_reason}")


def _totals(rule: RuleResult) -> Table:
    book = rule.book
    is_buy = book.side is Side.BUY
    table = new_table("", "This rule", "Plain twin", "Lump sum")

    def add(label: str, cell: Callable[[Outcome], str]) -> None:
        table.add_row(label, *map(cell, (rule.outcome, rule.twin, rule.lump_sum)))

    add("Granted", lambda each: book.money(each.granted))
    add("Spent" if is_buy else "Sold", lambda each: book.money(each.spent))
    if book.in_coins:
        add("Proceeds", lambda each: text.money(each.gross, book.pair.quote))
    else:
        add("Coins", lambda each: text.money(each.filled, book.pair.base))
    add("Average cost" if is_buy else "Average price", lambda each: _price(each.average_price))
    add("Fees", lambda each: text.money(each.fees, book.pair.quote))
    add("Fees saved against taking", lambda each: text.money(each.fees_saved, book.pair.quote))
    add("Time to fill (median)", _wait)
    add("Cash left idle" if is_buy else "Left unsold", lambda each: book.money(each.idle))
    table.add_row("Orders", f"{rule.orders:,}", f"{rule.twin_orders:,}", str(rule.lump_sum.fills))
    add(f"Gain at {_price(rule.last_close)}", lambda each: text.money(each.gain, book.pair.quote))
    table.add_row(
        "Edge (bps)", signed_bps(rule.edge_bps), "", signed_bps(rule.lump_sum_edge_bps), style="bold"
    )
    return table


def _print_years(out: Console, rule: RuleResult) -> None:
    book = rule.book
    is_buy = book.side is Side.BUY
    unit = book.pair.base if book.in_coins else book.pair.quote
    table = new_table(
        *(
            "Year",
            "",
            "Spent" if is_buy else "Sold",
            "Coins",
            "Average",
            "Fees",
            "Saved",
            "To fill",
            "Idle",
            "Edge",
        ),
        text_columns=2,
    )

    def cells(each: Outcome) -> Sequence[str]:
        spent, idle = (_bare(amount, unit) for amount in (each.spent, each.idle))
        fees, saved = (_bare(amount, book.pair.quote) for amount in (each.fees, each.fees_saved))
        coins = _bare(each.filled, book.pair.base)
        return spent, coins, _price(each.average_price), fees, saved, _wait(each), idle

    for year in rule.years:
        table.add_row(str(year.year), "rule", *cells(year.outcome), signed_bps(year.edge_bps))
        table.add_row("", "twin", *cells(year.twin), "", style="dim")
    out.print("Each year's own trades, valued at that year's last close:")
    out.print(table)


def _bare(amount: Decimal, currency: str) -> str:
    digits = text.money(amount, currency).split()[0]
    return digits if digits.strip("-0.") else digits.removeprefix("-")


def _price(price: Decimal | None) -> str:
    return "-" if price is None else text.price(price)


def _wait(outcome: Outcome) -> str:
    return "-" if outcome.seconds_to_fill is None else text.duration(outcome.seconds_to_fill)
