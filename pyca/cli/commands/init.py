from pathlib import Path
from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import StateDirOption


@app.command()
def init(
    config: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Where to write. Default: $PYCA_CONFIG, ./pyca.toml."),
    ] = None,
    state_dir: StateDirOption = None,
    legacy: Annotated[
        Path | None,
        Option("--from", metavar="FILE", readable=False, help="Carry over the 2019 pyca's pyca.cfg."),
    ] = None,
    systemd: Annotated[
        bool, Option("--systemd", help="Write a systemd unit too, and print the steps that install it.")
    ] = False,
) -> None:
    """Write a first config, or a service's files. It overwrites nothing."""
    from pyca.setup.initialise import initialise

    print(initialise(config, state_dir, legacy=legacy, systemd=systemd))
