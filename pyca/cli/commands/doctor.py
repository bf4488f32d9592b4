from typing import Annotated

from typer import Exit, Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, JsonOption, StateDirOption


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
) -> None:
    """Test the key, clock, funds and alerts, without trading."""
    from dataclasses import asdict

    from pyca.cli.context import config_or_default, on_real_prices, required_config, state_paths
    from pyca.cli.views.output import print_json
    from pyca.clock import SystemClock
    from pyca.errors import ConfigError
    from pyca.setup.doctor.examination import examine, lines_of, verdict
    from pyca.setup.doctor.findings import Finding

    try:
        settings = on_real_prices(config_or_default(config)) if dry_run else required_config(config)
    except ConfigError as error:
        mode, failure_code = None, error.exit_code
        checks = iter(
            [Finding("config", "fail", str(error), "mend that; the other checks need a valid config")]
        )
    else:
        paths = state_paths(settings, state_dir, dry_run=dry_run)
        mode, failure_code = paths.mode, 1
        checks = examine(settings, paths, SystemClock(), dry_run=dry_run, send=not no_send, ping=ping)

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
    raise Exit(0 if is_well else failure_code)
