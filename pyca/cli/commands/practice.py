"""`pyca practice`: a stand-in for the exchange on this machine."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pyca.cli.app import app
from pyca.cli.options import ExchangeOption


class Nonce(StrEnum):
    EITHER = "either"
    INCREASING = "increasing"
    TIME = "time"


@app.command()
def practice(
    exchange: ExchangeOption = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1; 0 picks a free one.")
    ] = 8080,
    nonce: Annotated[
        Nonce, typer.Option(help="Gemini's nonce mode; with `either`, a key keeps the one it first uses.")
    ] = Nonce.EITHER,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same prices.")] = 0,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Use its [paper] table and list its symbols."),
    ] = None,
    plan: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="As --config, and print its rules, sped up."),
    ] = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The state_dir to print. Default: a new one.")
    ] = None,
) -> None:
    """Serve a practice exchange, and print a config for it."""
    import signal
    import time
    from contextlib import suppress

    from pyca.cli.context import DEFAULT_PLAN
    from pyca.clock import SystemClock
    from pyca.config.loading import load_config, parse_config
    from pyca.config.state import default_state_dir, with_home
    from pyca.exchange.paper.server import serve
    from pyca.exchange.practice import Practice
    from pyca.reports.output import STDOUT, replacing
    from pyca.setup.rehearsal import rehearsal

    config = plan or config
    # No search for a config: `pyca practice > pyca.toml` would find that file empty.
    settings = load_config(config) if config else parse_config(DEFAULT_PLAN)
    if exchange and exchange != settings.exchange.table:
        kept = {key: value for key, value in settings.document.items() if key != settings.exchange.table}
        settings = parse_config(kept | {exchange.value: {}}, settings.path)
    if settings.kraken and (plan or not config):
        # A slower tier cannot keep up with a slot every 30 seconds.
        settings = settings.with_exchange(tier="pro")
    served = Practice(SystemClock(), settings, seed, nonce.value)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve(served, port) as url:
        # Each start is a new account, which an earlier ledger would not match.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{url.rpartition(':')[2]}"
        folder = with_home(state_dir).absolute() if state_dir else default_state_dir() / "practice" / name
        rules = rehearsal(settings, time.time()) if plan else None
        with replacing(STDOUT) as file:
            print(served.config_text(url, folder, rules), end="", file=file, flush=True)
        typer.echo(f"The practice exchange is listening on {url}; Ctrl-C stops it.", err=True)
        while True:
            time.sleep(3600)
