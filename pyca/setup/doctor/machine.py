"""Checks of this machine's files and hardware. None of them needs the network."""

import grp
import os
import pwd
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from pyca import text
from pyca.config.credentials import credentials_folder
from pyca.config.marks import check_store
from pyca.config.settings import Config
from pyca.config.state import OfAnotherExchange, StatePaths
from pyca.daemon.container import state_at_risk
from pyca.daemon.ownership import is_state_file
from pyca.errors import PycaError
from pyca.history.store import CandleStore, NoCandles
from pyca.ledger.commands import CommandFile
from pyca.ledger.files import check_exchange, is_in_use, read_ledger, verify
from pyca.ledger.ownership import books_of
from pyca.model import HOUR
from pyca.reports.cautions import cautions
from pyca.reports.last_known import LastKnown
from pyca.setup.doctor.findings import Finding
from pyca.signals.isolation import ChildFailed, IsolatedCall
from pyca.signals.sync import short_histories

_LOW_DISK = 100 * 2**20
_GPU_TIME_LIMIT = 60


def check_config(config: Config, paths: StatePaths, now: float, *, dry_run: bool) -> Iterator[Finding]:
    if config.exchange.environment is None and not dry_run:
        yield Finding(
            *("config", "fail", f"{config.path} names no environment, so it can only run dry"),
            f"set environment = {config.exchange.environments} under [{config.exchange.table}], "
            "or check a dry run with --dry-run",
        )
    else:
        source = f"{config.path} is valid" if config.path else "none was found, so the plan is the default"
        yield Finding("config", "ok", f"{source}: {text.counted(len(config.rules), 'rule')}")
    known = LastKnown()
    with suppress(PycaError, OSError):  # the check of the ledger says what is wrong with it
        known = LastKnown.in_folder(config, paths)
    for caution in cautions(config, now, known):
        yield Finding("config", "warn", caution.about, caution.fix)


def check_permissions(config: Config, paths: StatePaths) -> Iterator[Finding]:
    findings = [*_state_permissions(paths.folder)]
    if config.path:
        has_secrets = bool(config.alerts.urls or config.alerts.ping_url)
        findings += _exposure(config.path, "its alert URLs" if has_secrets else None)
    if paths.mode != "paper" and (folder := credentials_folder(config.exchange)):
        for name in ("api_key", "api_secret"):
            findings += _exposure(folder / name, "the key")
    yield from findings or [Finding("permissions", "ok", "no secret or state is open to other users")]


def _shares_group(entry: os.stat_result) -> bool:
    """The service's group, and a user's own, stand for one user."""
    with suppress(KeyError):
        return grp.getgrgid(entry.st_gid).gr_name not in ("pyca", pwd.getpwuid(entry.st_uid).pw_name)
    return True


def _exposure(path: Path, secret: str | None) -> Iterator[Finding]:
    try:
        entry = path.stat()
    except OSError:
        return  # Loading the key says what is missing.
    shared = _shares_group(entry)
    open_bits = entry.st_mode & (0o077 if shared else 0o007)
    fix = f"chmod {'go' if shared or entry.st_uid else 'o'}-rwx {shlex.quote(str(path))}"
    if open_bits & 0o022:
        yield Finding("permissions", "warn", f"other users can change {path}", fix)
    elif open_bits & 0o044 and secret:
        yield Finding("permissions", "warn", f"other users can read {path}, and so {secret}", fix)


def _state_permissions(folder: Path) -> Iterator[Finding]:
    nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if os.path.exists(each))
    entry, quoted = nearest.stat(), shlex.quote(str(folder))
    try:
        owner = pwd.getpwuid(entry.st_uid).pw_name
    except KeyError:
        owner = str(entry.st_uid)
    if not stat.S_ISDIR(entry.st_mode):
        yield Finding("permissions", "fail", f"{nearest} is not a folder", "set state_dir to a folder")
    elif not os.access(nearest, os.W_OK | os.X_OK):
        fix = "set state_dir to a folder of this user's, or create it and chown it to them"
        if folder.is_dir() and entry.st_uid not in (0, os.geteuid()):
            fix = f"run this as the folder's owner: sudo -u {owner} pyca doctor"
        yield Finding("permissions", "fail", f"this user cannot write the state folder {folder}", fix)
    elif folder.is_dir():
        if entry.st_mode & (0o077 if _shares_group(entry) else 0o007):
            yield Finding("permissions", "warn", f"other users can look into {folder}", f"chmod 700 {quoted}")
        strays = []
        for path in folder.iterdir():
            with suppress(FileNotFoundError):  # a running daemon's drafts come and go
                if is_state_file(path.name) and entry.st_uid not in (0, path.lstat().st_uid):
                    strays.append(path.name)
        if strays:
            cause = (
                f"{', '.join(sorted(strays))} in {folder} must belong to {owner}, or the daemon cannot write"
            )
            yield Finding("permissions", "fail", cause, f"sudo chown -R {owner}: {quoted}")


def check_ledger(config: Config, paths: StatePaths) -> Iterator[Finding]:
    if risk := state_at_risk(paths.folder):
        yield Finding("ledger", "warn", risk.cause, risk.fix)
    if not os.path.exists(paths.ledger):
        yield Finding("ledger", "ok", f"none yet; the first run creates {paths.ledger}")
        return
    try:
        verify(paths.ledger, paths.mode)
        check_exchange(paths.ledger, config.exchange.table)
        CommandFile(paths).read()
        with read_ledger(paths.ledger) as ledger:
            books = books_of(config, ledger)
            incidents = list(ledger.read_incidents().values())
        running = "pyca is running on it" if is_in_use(paths) else "pyca is not running"
    except (PycaError, OSError) as error:
        yield Finding.of_error("ledger", error, "run doctor as the user that runs pyca, and mend that file")
        return
    yield Finding("ledger", "ok", f"{paths.ledger} is whole and its books balance; {running}")
    for name, book in books.items():
        resume = f"`pyca resume {shlex.quote(name)}`"
        if book and book.control.halted:
            cause = f"{name} is halted, since another copy of pyca traded it"
            yield Finding("ledger", "fail", cause, f"stop the other copy, then run {resume}")
        elif book and book.control.paused:
            yield Finding("ledger", "warn", f"{name} is paused", f"to trade again, run {resume}")
    for incident in incidents:
        cause = f"since {text.local_time(incident.since, config.zone)}: {incident.message}"
        yield Finding("ledger", "warn", cause, "mend that; a running pyca then clears this by itself")
    if (free := shutil.disk_usage(paths.folder).free) < _LOW_DISK:
        cause = f"its disk has {free / 2**20:.0f} MiB free, and no order is sent once it is full"
        yield Finding("ledger", "warn", cause, "free some space")


def check_candles(config: Config, paths: StatePaths, now: float) -> Iterator[Finding]:
    try:
        check_store(paths.candles, config.exchange.table)
    except OfAnotherExchange as error:
        yield Finding("candles", "fail", error.cause, error.fix)
        return
    symbols = dict.fromkeys(rule.symbol for rule in config.rules if rule.enabled and rule.signals)
    if not symbols:
        yield Finding("candles", "ok", "no rule reads a signal, so none are needed")
        return
    try:
        stored = CandleStore.of(paths).series()
    except NoCandles:
        stored = []
    except PycaError as error:
        yield Finding.of_error("candles", error, f"move {paths.candles} aside; pyca fetches candles again")
        return
    for cause, remedy in short_histories(config, CandleStore.of(paths)):
        yield Finding("candles", "warn", cause, remedy)
    fix = "run `pyca history sync`; a running pyca does that by itself, and logs why when it cannot"
    for symbol in symbols:
        ours = [each for each in stored if each.symbol == symbol and each.interval_seconds <= HOUR]
        if not ours:
            yield Finding(
                "candles", "warn", f"there are none of {symbol}, so its rules trade as plain DCA", fix
            )
            continue
        age = now - max(each.last + each.interval_seconds for each in ours)
        newest = f"the newest of {symbol} closed {text.duration(max(age, 0))} ago"
        if age > config.analytics.stale_after:
            yield Finding(
                "candles", "warn", f"{newest}, past analytics.stale_after, so signals match nothing", fix
            )
        else:
            yield Finding("candles", "ok", newest)


def check_gpu(config: Config) -> Iterator[Finding]:
    device = config.analytics.device
    if device == "cpu" or (device == "auto" and not find_spec("cupy")):
        why = 'device = "cpu"' if device == "cpu" else "CuPy is not installed"
        yield Finding("gpu", "ok", f"analytics run on the CPU, since {why}; trading never needs a GPU")
        return
    try:
        # In a child, since a broken driver can hang or crash whatever touches it.
        works, detail = IsolatedCall(_try_device, device).result(_GPU_TIME_LIMIT)
    except ChildFailed as failure:
        works, detail = False, f"its test {failure}"
    if works:
        yield Finding("gpu", "ok", f"found {detail}")
        return
    fix = (
        "check the driver with `nvidia-smi`, and install the extra that fits it, cuda12 or cuda13; "
        'or set device = "cpu" under [analytics]'
    )
    yield Finding("gpu", "warn" if device == "auto" else "fail", detail, fix)


def _try_device(spec: str) -> tuple[bool, str]:
    """Whether it works, and its name or why not."""
    import numpy as np

    from pyca.analytics import summary_stats
    from pyca.analytics.device import DeviceError, choose_device

    try:
        device = choose_device(spec)
    except DeviceError as error:
        return False, str(error)
    if device.gpu:  # a card can be listed where no kernel compiles
        summary_stats(device.put(np.arange(4.0)))
    return True, str(device)
