"""`pyca log`."""

from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, JsonOption, StateDirOption
from pyca.errors import UsageError


@app.command()
def log(
    rule: Annotated[
        str | None, Option(metavar="NAME", help="Only this rule or basket, or withdraw/COIN.")
    ] = None,
    on: Annotated[
        str | None, Option(metavar="DATE", help="One day, with why each rule did or did not trade.")
    ] = None,
    first: Annotated[str | None, Option("--from", metavar="DATE", help="The first day.")] = None,
    last: Annotated[str | None, Option("--to", metavar="DATE", help="The last day.")] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List every past decision, and say why a day had no trade."""
    import heapq
    import math
    import time

    from pyca.cli.dates import parse_day, parse_span
    from pyca.cli.report_context import ledger_and_running_config
    from pyca.cli.views.log import print_answers, print_events, print_log_json
    from pyca.cli.views.output import warn
    from pyca.ledger.files import is_in_use, read_ledger_if_any
    from pyca.reports.log import Day, books_named, is_about_withdrawals, names_of, withdrawal_events
    from pyca.reports.rule_status import short_time
    from pyca.reports.wallet import Wallet

    if on is not None and (first or last):
        raise UsageError("give --on, or --from and --to, not both")
    paths, settings = ledger_and_running_config(config, state_dir, dry_run, demo)
    zone, wallet = settings.zone, Wallet.read_if_possible(paths)
    if wallet.problem:
        warn(f"this leaves out withdrawals: {wallet.problem}")
    with read_ledger_if_any(paths.ledger) as ledger:
        ended_at = ledger.fact("ended_at")
        now = float(ended_at or time.time())
        only_withdrawals = is_about_withdrawals(rule, wallet)
        books, answers = [] if only_withdrawals else books_named(ledger, rule), []
        start, end = parse_span(first, last, settings) if on is None else parse_day(on, settings, now)
        since, until = -math.inf if start is None else start, math.inf if end is None else end
        if on is not None:
            if since > now:
                limit = "the demo ended at" if ended_at else "it is now"
                raise UsageError(f"--on {on} has not come yet; {limit} {short_time(now, zone)}")
            answers = Day(ledger, since, min(until, now + 1), zone, is_in_use(paths), now).answers(books)
        events = heapq.merge(
            ()
            if only_withdrawals
            else ledger.events(since, until, None if rule is None else names_of(ledger, books)),
            withdrawal_events(wallet, rule, since, until),
            key=lambda event: event.time,
        )
        if as_json:
            print_log_json(events, answers)
            return
        count = print_events(events, zone)
    if answers:
        print(end="\n" if count else "")
        print_answers(answers, since, zone)
    elif not count:
        print("pyca decided nothing in that time. `pyca log --on DATE` says why, for one day.")
