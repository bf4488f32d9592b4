from pyca.cli.app import app
from pyca.cli.options import ConfigOption, StateDirOption


@app.command()
def init(config: ConfigOption = None, state_dir: StateDirOption = None) -> None:
    """Write a starter config. It overwrites nothing."""
    from pyca.daemon.setup.starter import write_starter

    print(write_starter(config, state_dir))
