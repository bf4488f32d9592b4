"""`pyca init`: which files to write, and what to tell their owner."""

import os
import shlex
import textwrap
import time
import tomllib
from decimal import Decimal
from pathlib import Path

import tomlkit

from pyca.config.loading import load_config, parse_config, parse_text, read_text
from pyca.config.state import FIRST_EXCHANGE, with_home
from pyca.errors import UsageError
from pyca.exchange.venues import venue_of
from pyca.reports.last_known import LastKnown
from pyca.reports.read_back import plan_in_words
from pyca.setup import unit
from pyca.setup.exchanges import before_going_live, folder_of_its_own, on_exchange
from pyca.setup.files import NewFile, create_files, template
from pyca.setup.interview.wish import Wish
from pyca.setup.legacy import translate


def config_path(given: Path | None) -> Path:
    return with_home(given or os.environ.get("PYCA_CONFIG") or "pyca.toml")


def initialise(
    given: Path | None,
    state_dir: Path | None,
    *,
    legacy: Path | None,
    systemd: bool,
    wish: Wish | None = None,
    exchange: str | None = None,
) -> str:
    """Write the files, and return the report."""
    path = config_path(given)
    state_dir = state_dir and with_home(state_dir).absolute()
    keeps_config = systemd and not legacy and path.exists()
    table = exchange or FIRST_EXCHANGE
    files: list[NewFile] = []
    report: list[str] = []
    if legacy:
        translation = translate(legacy, time.time())
        content = translation.config
        folder = path.parent / "credentials"
        files += [
            NewFile(folder / name, f"{value}\n", folder_mode=0o700) for name, value in translation.key.items()
        ]
        report += ["What behaves differently:", *map(_bullet, translation.differences), ""]
    elif keeps_config:
        if exchange not in (None, its := load_config(path).exchange.table):
            raise UsageError(f"{path} is for {its.title()}, and is kept as it is; leave out --exchange")
        content = read_text(path)
    elif wish:
        content = on_exchange(wish.config_text(time.time()), table)
        report += [*plan_in_words(parse_text(content), time.time(), LastKnown()), ""]
        report += [before_going_live(table), ""]
        if not exchange and wish.quote in ("EUR", "GBP", "AUD"):
            report += [
                f"If Gemini does not serve your country, remove {path}, and add --exchange kraken.",
                "",
            ]
    else:
        content = on_exchange(template("starter.toml"), table)
        report += ["It buys $25 of bitcoin a day.", before_going_live(table), ""]

    if systemd:
        config = parse_config(tomllib.loads(content, parse_float=Decimal), path)
        service_files, steps = unit.service_files(content, config, state_dir, keeps_config=keeps_config)
        files = [*service_files, *files]
        report += steps
    else:
        document = tomlkit.parse(content)
        if state_dir := state_dir or folder_of_its_own(table):
            document["state_dir"] = str(state_dir)
        files = [NewFile(path, document.as_string()), *files]
        option = f" --config {shlex.quote(str(path))}" if given else ""
        venue = venue_of(parse_text(content))
        key = None if len(files) > 1 else f"a {venue.name} key with {venue.rights.to_trade}"
        report += _next_steps(option, wish.command if wish and wish.is_once else None, key)
    create_files(files)
    return "\n".join([f"Wrote {', '.join(str(each.path) for each in files)}.", *report])


def _bullet(sentence: str) -> str:
    return textwrap.fill(sentence, 100, initial_indent="  - ", subsequent_indent="    ")


def _next_steps(option: str, one_off: str | None, key: str | None) -> list[str]:
    file = option.removeprefix(" --config ") or "pyca.toml"
    steps = {
        f"pyca check{option}": "reads the plan back, after you edit it",
        f"pyca --dry-run{option}": "trades it on paper, with no key",
        f"pyca practice --plan {file} > practice.toml": "starts a pretend exchange, to rehearse it sped up",
        "pyca run --config practice.toml": "in another terminal, trades on that",
        **({"export PYCA_API_KEY=... PYCA_API_SECRET=...": key} if key else {}),
        f"pyca doctor{option}": "tests the key, clock, funds and alerts",
        f"pyca run{option}": "trades",
        **({f"{one_off}{option}": "in another terminal, asks for your trade"} if one_off else {}),
        f"pyca init --systemd{option}": "makes it a service",
    }
    width = max(map(len, steps))
    return ["Next:", *(f"  {command:<{width}}  # {why}" for command, why in steps.items())]
