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
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; 0 takes a free one.")
    ] = 8722,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """Serve the report on loopback, read-only and refreshing."""
    import signal
    import time
    from contextlib import suppress

    from pyca.cli.report_context import ledger_and_running_config
    from pyca.reports.pages.dashboard import Dashboard
    from pyca.reports.pages.page import build_page
    from pyca.reports.pages.regimes import RegimeFinder
    from pyca.reports.status import read_status

    paths, _ = ledger_and_running_config(config, state_dir, dry_run, demo)
    read_status(paths)  # a damaged ledger is said here, and not in the browser
    finder = RegimeFinder()

    def build() -> str:
        located = ledger_and_running_config(config, state_dir, dry_run, demo)
        return build_page(*located, time.time(), finder=finder, refreshes=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Dashboard(port, build) as server, suppress(KeyboardInterrupt):
        print(f"Showing the {paths.mode} ledger at {server.url} (Ctrl-C stops it)", flush=True)
        server.serve_forever()
