"""The command line: parse, call, print. Heavy imports wait inside the command that needs them."""

import importlib
import pkgutil
import sys

from pyca.cli import commands
from pyca.cli.app import app
from pyca.cli.commands import health
from pyca.cli.views.streams import failures_in_one_line, sturdy_output

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")


def main() -> None:
    with failures_in_one_line(), sturdy_output():
        if "health" in sys.argv:
            health.answer_if_plain(sys.argv[1:])
        app(prog_name="pyca")
