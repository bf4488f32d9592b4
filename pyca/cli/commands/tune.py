"""`pyca tune`: a search over a rule's numbers, with a verdict."""

from typing import Annotated

import typer

from pyca.cli.app import app
from pyca.cli.options import (
    ConfigOption,
    DemoOption,
    DryRunOption,
    JsonOption,
    PricesOption,
    StateDirOption,
    SymbolOption,
)
from pyca.cli.price_options import CloseColumnOption, DateOrderOption, TimeColumnOption, TimezoneOption
from pyca.cli.study_options import FromOption, PageOption, ToOption

VaryOption = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        metavar="KEY=VALUES",
        help="Such as daily-btc.discount=0%,0.5%,1% or daily-btc.when.0.pace=1:3:0.25; repeatable. "
        "At most 100,000 settings in all.",
    ),
]
RuleOption = Annotated[
    str | None, typer.Option("--rule", metavar="NAME", help="The rule to tune. Default: the first.")
]
WriteOption = Annotated[
    bool, typer.Option("--write", help="Put the best setting in the config, if it beat plain DCA.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="With --write: whatever the verdict.")]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Spread the search over a Dask cluster.")
]
DeviceOption = Annotated[
    str | None, typer.Option("--device", metavar="DEVICE", help="For the sweep: auto, cpu, cuda or cuda:N.")
]


@app.command()
def tune(
    prices: PricesOption = None,
    symbol: SymbolOption = None,
    vary: VaryOption = None,
    rule: RuleOption = None,
    first: FromOption = None,
    last: ToOption = None,
    write: WriteOption = False,
    force: ForceOption = False,
    out: PageOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = None,
    date_order: DateOrderOption = None,
    time_column: TimeColumnOption = None,
    close_column: CloseColumnOption = None,
    timezone: TimezoneOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """Search a rule's settings, and test if any beats plain DCA.

    Without --vary it tries discounts, waits between steps, and the first pace.
    Give other markets as --prices SYMBOL=FILE, and the best setting must hold on each of them too.
    """
    from pyca.backtest import tuning, workers
    from pyca.backtest.grid import Grid, default_axes, find_rule, parse_axes
    from pyca.backtest.markets import on_each_market
    from pyca.backtest.study import prepare_study
    from pyca.cli import study_input
    from pyca.cli.analysis_input import parse_device
    from pyca.cli.context import state_paths
    from pyca.cli.dates import parse_span
    from pyca.cli.prices import check_output
    from pyca.cli.views import tune as tune_view
    from pyca.cli.views.output import warn
    from pyca.errors import UsageError
    from pyca.history.options import Hints

    hints = Hints(date_order, time_column, close_column, timezone)
    if force and not write:
        raise UsageError("--force goes with --write")
    settings, document = study_input.read_settings(config, symbol, prices, hints, needs_file=write)
    chosen = find_rule(settings, rule)
    grid = Grid(document, parse_axes(vary, settings, rule)) if vary else None
    if grid:
        study_input.check_new_signals(settings, grid)
    spec = settings.analytics.device if device is None else parse_device(device)
    start, end = parse_span(first, last, settings)
    check_output("--out", out, settings, prices)
    paths = state_paths(settings, state_dir, dry_run=dry_run, demo=demo)

    with workers.connect(scheduler) as pool:
        history = study_input.load_history(settings, paths, prices, symbol, hints)
        with study_input.showing_progress("Searching") as progress:
            variants = grid.variants if grid else ()
            study = prepare_study(settings, history, start, end, variants=variants)
            grid = grid or Grid(document, default_axes(chosen, study.interval))
            result = tuning.tune(study, grid, device=spec, workers=pool, progress=progress)
            others = study_input.further_markets(settings, history) if prices else []
            result = on_each_market(result, grid, history, others, start, end)
    for message in result.study.warnings:
        warn(message)
    if out:
        from pyca.reports.pages.study_pages import write_tune_page

        write_tune_page(result, out, None if write else study_input.command_with_write(settings))
    tune_view.conclude(result, grid, document, as_json=as_json, write=write, force=force)
