"""The output of `pyca tune`, and its --write."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from rich.table import Table

from pyca import text
from pyca.backtest.editing import config_lines, write_setting
from pyca.backtest.grid import Grid
from pyca.backtest.results import Setting, TuneResult
from pyca.cli.views.backtest import describe_span, new_table, signed_bps, span_document
from pyca.cli.views.output import console, print_json, warn


def conclude(
    result: TuneResult, grid: Grid, document: dict[str, Any], *, as_json: bool, write: bool, force: bool
) -> None:
    """Print the result, and write it if asked. Luck does not get into a config that trades without --force."""
    path, lines = result.study.config.path, config_lines(grid, result.best_index)
    is_written = False
    try:
        if path and write and (result.beats_plain or force):
            write_setting(path, grid, result.best_index, document)
            is_written = True
    finally:
        if as_json:
            _print_document(result, lines, is_written=is_written)
        else:
            _print_tables(result, lines)
    if is_written and not as_json:
        print(f"\nWritten to {path}.")
    elif write and not is_written:
        warn(
            f"{path} is unchanged, as no setting was shown to beat plain DCA; --force writes the best anyway"
        )


def _print_document(result: TuneResult, lines: Sequence[str], *, is_written: bool) -> None:
    print_json(
        {
            "best": result.best,
            "edge_bps": result.edge_bps,
            "p_value": result.p_value,
            "beats_plain": result.beats_plain,
            "verdict": result.verdict,
            "summary": result.summary,
            "in_sample_edge_bps": result.best_edge_bps,
            "settings": result.edges_bps.size,
            **span_document(result.study),
            "neighbours": [asdict(each) for each in result.neighbours],
            "folds": [
                {
                    "from": text.iso(fold.start),
                    "to": text.iso(fold.end),
                    "setting": fold.setting,
                    "in_sample_edge_bps": fold.past_edge_bps,
                    "edge_bps": fold.edge_bps,
                }
                for fold in result.folds
            ],
            "config_lines": lines,
            "written": is_written,
            "notes": result.notes,
            "warnings": result.study.warnings,
        }
    )


def _print_tables(result: TuneResult, lines: Sequence[str]) -> None:
    out = console()
    out.print(f"{text.counted(result.edges_bps.size, 'setting')} on {describe_span(result.study)}")
    for axis in result.axes:
        values = axis.values if len(axis.values) <= 12 else (*axis.values[:3], "...", axis.values[-1])
        out.print(f"  {axis.key}: {', '.join(values)}")
    out.print(f"\n{result.summary}", style="bold")

    is_highest = result.edges_bps[result.best_index] == result.edges_bps.max()
    how = "" if is_highest else " (chosen for the steadiness of its gain, not the size)"
    out.print(f"\nThe best setting{how} and its neighbours, with hindsight:")
    out.print(_neighbours(result))
    ahead = int((result.edges_bps.round(1) > 0).sum())
    worst, best = signed_bps(result.edges_bps.min()), signed_bps(result.edges_bps.max())
    out.print(
        f"Ahead of plain DCA: {ahead:,} of {result.edges_bps.size:,}. Edges run from {worst} to {best} bps."
    )
    if result.folds:
        out.print("\nWalking forward, with each setting chosen on what came before:")
        out.print(_folds(result))
    for note in result.notes:
        out.print(note)

    advice = "To use it:" if result.beats_plain else "The evidence does not favour it, but to use it anyway:"
    if not result.beats_plain and not round(result.best_edge_bps, 1):
        advice = "It did just as plain DCA did:"
    out.print(f"\nThe best setting. {advice}\n")
    for line in lines:
        out.print(line, soft_wrap=True)


def _values(setting: Setting) -> str:
    return ", ".join(setting.values())


def _neighbours(result: TuneResult) -> Table:
    table = new_table("Setting", "Edge (bps)")
    table.add_row(f"best: {_values(result.best)}", signed_bps(result.best_edge_bps), style="bold")
    for each in result.neighbours:
        table.add_row(f"with {each.key} = {each.value}", signed_bps(each.edge_bps))
    return table


def _folds(result: TuneResult) -> Table:
    table = new_table("From", "To", "Setting", "Edge before", "Edge then", text_columns=3)
    for fold in result.folds:
        days = (
            f"{datetime.fromtimestamp(each, result.study.config.zone):%Y-%m-%d}"
            for each in (fold.start, fold.end)
        )
        table.add_row(*days, _values(fold.setting), signed_bps(fold.past_edge_bps), signed_bps(fold.edge_bps))
    table.add_row("Out of sample", "", "", "", signed_bps(result.edge_bps), style="bold")
    return table
