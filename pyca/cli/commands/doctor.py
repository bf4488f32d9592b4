import sys
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import Annotated

from typer import Exit, Option, echo

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, JsonOption, StateDirOption
from pyca.errors import ConfigError, PycaError, UsageError


@app.command()
def doctor(
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    no_send: Annotated[bool, Option("--no-send", help="Check alert URLs, but send no test message.")] = False,
    ping: Annotated[
        bool, Option("--ping", help="Ping the dead-man switch once, which restarts its timer.")
    ] = False,
    test_order: Annotated[
        bool, Option("--test-order", help="Place the smallest buy at half the price, find it, and cancel it.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Place the test order without asking.")] = False,
    record: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Save the requests and replies, without secrets."),
    ] = None,
    withdrawals: Annotated[
        bool, Option("--withdrawals", help="Test only what `pyca withdraw` needs, as the user that runs it.")
    ] = False,
) -> None:
    """Test the key, clock, funds and alerts, without trading."""
    from collections.abc import Iterator
    from dataclasses import asdict

    from pyca.cli.context import config_or_default, on_real_prices, required_config, state_paths
    from pyca.cli.views.output import print_json
    from pyca.clock import SystemClock
    from pyca.exchange.http.recording import is_record
    from pyca.reports.output import STDOUT, check_target
    from pyca.setup.doctor.examination import examine, lines_of, verdict
    from pyca.setup.doctor.findings import Finding

    if test_order and dry_run:
        raise UsageError("a dry run loads no key, so it cannot place a test order", fix="leave out --dry-run")
    if test_order and withdrawals:
        raise UsageError("the withdrawal key cannot place a test order", fix="leave out --withdrawals")
    if record == STDOUT:
        raise UsageError("--record needs a file", fix="name one, as in --record doctor.json")
    if record:
        check_target(record)
        if record.is_file() and record.stat().st_size and not is_record(record):
            raise PycaError(
                f"{record} is not an earlier record, and has been left as it is", fix="choose another name"
            )
    checks: Iterator[Finding]
    try:
        settings = (
            on_real_prices(config_or_default(config))
            if dry_run
            else required_config(config, plugins=not withdrawals)
        )
    except ConfigError as error:
        mode, failure_code, record = None, error.exit_code, None
        checks = iter(
            [Finding("config", "fail", str(error), "mend that; the other checks need a valid config")]
        )
    else:
        paths = state_paths(settings, state_dir, dry_run=dry_run)
        mode, failure_code = paths.mode, 1
        checks = examine(
            *(settings, paths, SystemClock()),
            dry_run=dry_run,
            send=not no_send,
            ping=ping,
            consent=partial(_consent, is_given=yes) if test_order else None,
            record=record,
            only_withdrawals=withdrawals,
        )

    findings = []
    for finding in checks:
        findings.append(finding)
        if not as_json:
            print(lines_of(finding), flush=True)
    is_well = all(finding.status != "fail" for finding in findings)
    if as_json:
        print_json({"ok": is_well, "mode": mode, "checks": list(map(asdict, findings))})
    else:
        print(f"\n{verdict(findings)}")
    if record:
        echo(f"Saved {record}. It holds no key or secret, but it shows your balances and trades.", err=True)
    raise Exit(0 if is_well else failure_code)


def _consent(proposal: str, *, is_given: bool) -> bool:
    echo(f"\n{fill(proposal, 100)}", err=True)
    if is_given:
        return True
    # typer's own prompt writes a space to stdout, which may be JSON.
    echo("Place it? [y/N] ", err=True, nl=False)
    if not (answer := sys.stdin.readline() if sys.stdin else ""):
        raise UsageError("nobody answered, so no test order was placed", fix="in a script, add --yes")
    return answer.strip().lower() in ("y", "yes")
