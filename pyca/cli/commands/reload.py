"""`pyca reload`."""

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, StateDirOption
from pyca.errors import PycaError


@app.command()
def reload(
    config: ConfigOption = None, state_dir: StateDirOption = None, dry_run: DryRunOption = False
) -> None:
    """Have the daemon read its config again, and say whether it took it."""
    import time
    from contextlib import suppress

    from pyca.cli.daemon_context import find_daemon, where_it_looked
    from pyca.cli.views.output import warn
    from pyca.config.loading import find_config, load_config
    from pyca.daemon.reloading import ask_for_reload
    from pyca.reports.cautions import cautions
    from pyca.reports.last_known import LastKnown
    from pyca.reports.plan import plan_lines
    from pyca.reports.running_config import read_running_config

    paths, daemon = find_daemon(config, state_dir, dry_run=dry_run)
    if not daemon.is_running:
        raise PycaError(f"pyca is not running, and reads the config when it starts. {where_it_looked(paths)}")
    ask_for_reload(paths)

    running = read_running_config(paths)
    print(f"pyca reloaded {running.path if running and running.path else 'its config'}.")
    if running is None:
        return
    print(*plan_lines(running.config), sep="\n")
    with suppress(PycaError):  # the reload is done, whatever these find
        for caution in cautions(running.config, time.time(), LastKnown.in_folder(running.config, paths)):
            warn(str(caution))
        if (path := find_config(config)) and running.differs_from(load_config(path)):
            warn(f"{path.absolute()} holds other settings than the file that the daemon reads")
