"""What to type instead, for the slips that a spelling suggestion misses or gets wrong."""

import shlex
from collections.abc import Collection
from pathlib import PurePath

FOR_COMMAND = {
    "help": "try `pyca --help`, or `pyca COMMAND --help`",
    "version": "try `pyca --version`",
    "start": "`pyca run` starts trading",
    "stop": "`pyca pause` stops trading; Ctrl-C or `systemctl stop pyca` stops the daemon",
    "restore": "to restore a backup, stop pyca, copy the backup over the ledger, and start pyca",
    **{name: f"try `pyca history {name}`" for name in ("import", "sync")},
}
_OPTIONS_FOR_SUFFIX = {
    ".toml": ("--config",),
    ".cfg": ("--from",),
    ".html": ("--out",),
    **dict.fromkeys((".csv", ".gz", ".zip"), ("--prices", "--out")),
}


def for_bare_file(word: str, accepted: Collection[str]) -> str | None:
    options = _OPTIONS_FOR_SUFFIX.get(PurePath(word).suffix.lower(), ())
    option = next((each for each in options if each in accepted), None)
    return option and f"the file needs its option: {option} {shlex.quote(word)}"
