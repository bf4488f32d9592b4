"""The command line: parse, call, print. Heavy imports wait inside the command that needs them."""

import importlib
import pkgutil
import sys

from pyca.cli import commands
from pyca.cli.app import app
from pyca.cli.views.streams import sturdy_output
from pyca.errors import PycaError

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")


def main() -> None:
    try:
        with sturdy_output():
            app(prog_name="pyca")
    except PycaError as error:
        print(f"pyca: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"pyca: {error.filename or 'error'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(1)
