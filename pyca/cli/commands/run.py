from pathlib import Path

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, OnceOption, StateDirOption, VerboseOption


@app.command()
def run(
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    once: OnceOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Trade: the daemon. SIGHUP reloads the config, and SIGTERM stops it."""
    from pyca.cli.views.streams import failures_in_one_line
    from pyca.daemon.logs import logging_to_stderr
    from pyca.daemon.slim import import_requests_alone

    import_requests_alone()
    with logging_to_stderr(verbose=verbose), failures_in_one_line():
        _run(config, state_dir, dry_run, once)


def _run(config: Path | None, state_dir: Path | None, dry_run: bool, once: bool) -> None:
    from pyca.cli.context import config_or_default, on_real_prices, read_config, required_config, state_paths
    from pyca.config.credentials import drop_withdraw_variables
    from pyca.config.settings import Config
    from pyca.daemon.logs import log
    from pyca.daemon.service import serve
    from pyca.errors import ConfigError

    if drop_withdraw_variables():
        log.warning(
            "PYCA_WITHDRAW_KEY or PYCA_WITHDRAW_SECRET is set. pyca does not use it to trade, or pass it on, but "
            "whoever breaks into this process could find it; set it only where `pyca withdraw` runs"
        )
    settings = on_real_prices(config_or_default(config)) if dry_run else required_config(config)
    if not dry_run and settings.exchange.environment is None:
        raise ConfigError(
            f"{settings.path}: `{settings.exchange.table}.environment` is missing; a real run needs "
            f"{settings.exchange.environments}. To trade on paper, run `pyca --dry-run`"
        )
    paths = state_paths(settings, state_dir, dry_run=dry_run)

    def reread() -> Config:
        fresh = read_config(settings.path) if settings.path else settings
        return on_real_prices(fresh) if dry_run else fresh

    serve(settings, paths, reread, once=once)
