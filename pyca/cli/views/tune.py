"""The output of `pyca tune`, and its --write."""

from dataclasses import asdict
from typing import Any

from rich.table import Table

from pyca import text
from pyca.backtest import advice
from pyca.backtest.editing import write_setting
from pyca.backtest.grid import Grid
from pyca.backtest.results import Setting, Showing, TuneResult, Verdict
from pyca.cli.views.backtest import describe_span, new_table, span_document
from pyca.cli.views.output import console, print_json, warn


def conclude(
    result: TuneResult, grid: Grid, document: dict[str, Any], *, as_json: bool, write: bool, force: bool
) -> None:
    """Print the result, and write it if asked. Luck does not get into a config that trades without --force."""
    path = result.study.config.path
    is_written = False
    try:
        if path and write and (result.beats_plain or force):
            write_setting(path, grid, result.best_index, document)
            is_written = True
    finally:
        if as_json:
            _print_document(result, is_written=is_written)
        else:
            _print_tables(result, is_written=is_written)
    if write and not is_written:
        warn(
            f"{path} is unchanged, as no setting was shown to beat plain DCA; --force writes the best anyway"
        )


def _print_document(result: TuneResult, *, is_written: bool) -> None:
    print_json(
        {
            "best": result.best,
            "edge_bps": result.edge_bps,
            "lead_percent": result.lead_percent,
            "p_value": result.p_value,
            "beats_plain": result.beats_plain,
            "verdict": result.verdict,
            "summary": advice.summary(result),
            "advice": advice.advice(result),
            "detectable_lead_percent": result.detectable_lead_percent,
            "in_sample_edge_bps": result.best_edge_bps,
            "in_sample_lead_percent": result.best_wealth.lead_percent,
            "in_sample_wealth": result.best_wealth.final,
            "in_sample_twin_wealth": result.best_wealth.twin,
            "settings": result.edges_bps.size,
            **span_document(result.study),
            "markets": [
                {
                    "symbol": market.symbol,
                    "chosen_here": market.chosen_here,
                    "from": text.iso(market.start),
                    "to": text.iso(market.end),
                    "edge_bps": market.edge_bps,
                    "lead_percent": market.lead_percent,
                    "p_value": market.p_value,
                    "holds": market.showing is Showing.HOLDS,
                    "result": market.showing,
                }
                for market in result.markets
            ],
            "neighbours": [asdict(each) for each in result.neighbours],
            "folds": [
                {
                    "from": text.iso(fold.start),
                    "to": text.iso(fold.end),
                    "setting": fold.setting,
                    "in_sample_edge_bps": fold.past_edge_bps,
                    "in_sample_lead_percent": fold.past_lead_percent,
                    "edge_bps": fold.edge_bps,
                    "lead_percent": fold.lead_percent,
                }
                for fold in result.folds
            ],
            "config_lines": result.config_lines,
            "written": is_written,
            "notes": result.notes,
            "warnings": result.study.warnings,
        }
    )


def _print_tables(result: TuneResult, *, is_written: bool) -> None:
    out = console()
    out.print(f"{text.counted(result.edges_bps.size, 'setting')} on {describe_span(result.study)}")
    for axis in result.axes:
        values = axis.values if len(axis.values) <= 12 else (*axis.values[:3], "...", axis.values[-1])
        out.print(f"  {axis.key}: {', '.join(values)}")
    for note in result.notes:
        out.print(note)

    if result.verdict is not Verdict.TOO_LITTLE_HISTORY:
        out.print(f"\n{advice.hindsight(result)} {advice.spread_of_leads(result)}")
        out.print(_neighbours(result))
        out.print("Without hindsight: each setting was chosen on earlier prices, and used on the next.")
        out.print(_folds(result))
    if len(result.markets) > 1:
        out.print("Does the best setting hold on each market?")
        out.print(_markets(result))
        out.print(advice.MARKETS_MOVE_TOGETHER)

    out.print(f"\nThe best setting{'' if result.beats_plain else ', which the evidence does not favour'}:\n")
    for line in result.config_lines:
        out.print(line, soft_wrap=True)
    out.print(f"\n{advice.summary(result)} {advice.reach(result)}".rstrip())
    out.print(f"\n{advice.advice(result)}", style="bold", soft_wrap=not out.is_terminal)
    if is_written:
        print(f"Written to {result.study.config.path}.")
    elif result.beats_plain:
        out.print("Paste the lines above into your config, or run this again with --write.")
    elif step := advice.back_to_plain(result):
        out.print(step)


def _values(setting: Setting) -> str:
    return ", ".join(setting.values())


def _neighbours(result: TuneResult) -> Table:
    table = new_table("Setting", "Lead over plain DCA")
    best = text.signed_percent(result.best_wealth.lead_percent)
    table.add_row(f"best: {_values(result.best)}", best, style="bold")
    for each in result.neighbours:
        table.add_row(f"with {each.key} = {each.value}", text.signed_percent(each.lead_percent))
    return table


def _folds(result: TuneResult) -> Table:
    table = new_table("From", "To", "Setting", "Lead before", "Lead then", text_columns=3)
    for fold in result.folds:
        days = (text.day(each, result.study.config.zone) for each in (fold.start, fold.end))
        leads = map(text.signed_percent, (fold.past_lead_percent, fold.lead_percent))
        table.add_row(*days, _values(fold.setting), *leads)
    table.add_row("Together", "", "", "", text.signed_percent(result.lead_percent), style="bold")
    return table


def _markets(result: TuneResult) -> Table:
    table = new_table("Market", "From", "To", "Holds", "Lead", text_columns=4)
    for market in result.markets:
        days = (text.day(each, result.study.config.zone) for each in (market.start, market.end))
        table.add_row(
            advice.market_name(market),
            *days,
            advice.SHOWINGS[market.showing],
            text.signed_percent(market.lead_percent),
        )
    return table
