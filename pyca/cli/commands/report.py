"""`pyca report` and `pyca dashboard`: one page, as a file or served."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, StateDirOption


@app.command()
def report(
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the page.")] = Path("pyca-report.html"),
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """Write one self-contained HTML page, with charts."""
    import time

    from pyca.cli.report_context import ledger_and_running_config
    from pyca.cli.views.output import progress_bar
    from pyca.reports.output import check_target, replacing
    from pyca.reports.pages.page import build_page

    check_target(out)
    with progress_bar() as progress:
        progress.add_task("Drawing (the first time, this also compiles the regimes)", total=None)
        page = build_page(*ledger_and_running_config(config, state_dir, dry_run, demo), time.time())
    with replacing(out) as file:
        file.write(page)
    if out.is_file():
        print(f"Wrote {out}. Open it in a browser: {out.absolute().as_uri()}")


@app.command()
def dashboard(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8722,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs PYCA_DASHBOARD_PASSWORD.")
    ] = "127.0.0.1",
) -> None:
    """Serve the report, refreshing, with /health and /metrics. It only reads."""
    import os
    import signal
    import time
    from contextlib import suppress

    from pyca.cli.report_context import ledger_and_running_config
    from pyca.config.locating import find_config, locate
    from pyca.config.state import StatePaths
    from pyca.errors import ConfigError
    from pyca.reports.pages.dashboard import Dashboard
    from pyca.reports.pages.page import build_page
    from pyca.reports.pages.password import password_from_environment
    from pyca.reports.pages.regimes import RegimeFinder
    from pyca.reports.status import read_status

    paths, _ = ledger_and_running_config(config, state_dir, dry_run, demo)
    read_status(paths)  # a damaged ledger is said here, and not in the browser
    finder = RegimeFinder()

    def build() -> str:
        located = ledger_and_running_config(config, state_dir, dry_run, demo)
        return build_page(*located, time.time(), finder=finder, refreshes=True)

    def watched() -> StatePaths:
        """As `pyca health` finds it, even once the config has a mistake."""
        with suppress(ConfigError):
            return paths if demo else locate(config, state_dir, dry_run=dry_run)
        return paths

    os.nice(10)  # on a small machine, orders come before pages
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = Dashboard(
        port, build, watched, config=find_config(config), host=host, password=password_from_environment()
    )
    with server, suppress(KeyboardInterrupt):
        print(f"Showing the {paths.mode} ledger at {server.url} (Ctrl-C stops it)", flush=True)
        server.serve_forever()
