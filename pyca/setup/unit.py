"""`pyca init --systemd`: the unit for this install, the service's config, and the commands that remain."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import tomlkit

from pyca.config.credentials import WITHDRAW_FILES
from pyca.config.settings import Config
from pyca.config.state import StatePaths, default_state_dir
from pyca.errors import ConfigError
from pyca.setup.files import NewFile, template

CONFIG = Path("/etc/pyca/pyca.toml")
CREDENTIALS = Path("/etc/pyca/credentials")
STATE = Path("/var/lib/pyca")
WITHDRAW_CREDENTIALS = Path("/etc/pyca/withdraw-credentials")
WITHDRAW_STATE = Path("/var/lib/pyca-withdraw")
_WITHDRAWER = "pyca-withdraw"  # its user, and its units' name
_UNITS = Path("/etc/systemd/system")
_TEMPLATE_COMMAND = "/opt/pyca/bin/pyca"
_LINK = Path("/usr/local/bin/pyca")
_HOMES = ("/home", "/root", "/run/user")
_HIDDEN = (*_HOMES, "/tmp", "/var/tmp")  # by ProtectHome and PrivateTmp
_KEY_FILES = ("api_key", "api_secret")
_FOR_GROUP = ("install", "-o", "root", "-g", "pyca", "-m")


def service_files(
    content: str, config: Config, state_dir: Path | None, *, keeps_config: bool
) -> tuple[list[NewFile], list[str]]:
    """Files beside the config, and the steps that put them in place. A config that exists is only read."""
    assert config.path
    if config.exchange.environment is None:
        raise ConfigError(
            f"{config.path}: `{config.exchange.table}.environment` is missing; a service needs "
            f"{config.exchange.environments}"
        )
    is_installed = config.path.absolute() == CONFIG
    state = state_dir or (config.state_dir if is_installed else None) or STATE
    # Both are in the config, not the unit, so that `sudo -u pyca pyca ...` sees what the daemon sees.
    document = tomlkit.parse(content.replace('# credentials_dir = "credentials"\n', ""))
    document["state_dir"] = str(state)
    document[config.exchange.table]["credentials_dir"] = str(CREDENTIALS)

    if config.withdraw:
        document["withdraw_dir"] = str(WITHDRAW_STATE)
        document[config.exchange.table]["withdraw_credentials_dir"] = str(WITHDRAW_CREDENTIALS)

    draft = config.path.with_name("pyca-service.toml") if keeps_config else config.path
    files = [NewFile(draft, document.as_string())]
    is_an_addition = bool(config.withdraw) and is_installed and (_UNITS / "pyca.service").exists()
    steps = [*(() if is_an_addition else _user_steps()), *_config_steps(config, draft)]
    if not (is_an_addition or config.only_withdraws):
        units = [
            NewFile(draft.with_name("pyca.service"), unit_text(_command(), _install_folders(), state), 0o644)
        ]
        if config.analytics.device.startswith("cuda") or find_spec("cupy"):
            units.append(NewFile(draft.with_name("gpu.conf"), template("gpu.conf"), 0o644))
        files += units
        steps += [*_account_steps(config, state), *_unit_steps([each.path for each in units])]
    elif config.only_withdraws:
        steps += _link_steps()
    if config.withdraw:
        service, timer = (draft.with_name(f"{_WITHDRAWER}.{kind}") for kind in ("service", "timer"))
        text = unit_text(_command(), _install_folders(), STATE, service.name)
        files += [NewFile(service, text, 0o644), NewFile(timer, template(timer.name), 0o644)]
        steps += _withdrawal_steps(config, service, timer)
    if is_an_addition:
        steps.append("sudo systemctl restart pyca")
    return files, ["To finish, run:", *(f"  {step}" for step in steps), *_notes(config)]


def unit_text(
    command: list[str], install_folders: list[Path], state: Path, name: str = "pyca.service"
) -> str:
    program = " ".join([_quoted(command[0]), *command[1:]])
    text = template(name).replace(_TEMPLATE_COMMAND, program)
    hidden = [folder for folder in install_folders if _is_under(folder, _HIDDEN)]
    mounts = [f"BindReadOnlyPaths={_quoted(str(folder))}" for folder in hidden]
    if state != STATE:
        mounts.append(f"BindPaths={_quoted(str(state))}")
    # An empty tmpfs hides the homes just as well, and lets a folder be mounted back in.
    protection = "tmpfs" if any(_is_under(folder, _HOMES) for folder in (*hidden, state)) else "yes"
    return text.replace("ProtectHome=yes", "\n".join([f"ProtectHome={protection}", *mounts]))


def _quoted(word: str) -> str:
    word = word.replace("%", "%%")
    if re.fullmatch(r"[\w/.+%@-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _is_under(folder: Path, parents: tuple[str, ...]) -> bool:
    return any(map(folder.is_relative_to, parents))


def _command() -> list[str]:
    script = Path(sysconfig.get_path("scripts"), "pyca")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "pyca"]


def _install_folders() -> list[Path]:
    """The virtual environment, its Python, and pyca's source, which an editable install keeps elsewhere."""
    named = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2])
    folders = {*named, *(folder.resolve() for folder in named)}
    return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))


def _sudo(*words: object) -> str:
    return shlex.join(["sudo", *map(str, words)])


def _user_steps() -> Iterator[str]:
    yield _sudo("useradd", "--system", "--user-group", "--home-dir", STATE, "--shell", "/bin/false", "pyca")
    yield _sudo(*_FOR_GROUP, 750, "-d", CONFIG.parent, CREDENTIALS)


def _config_steps(config: Config, draft: Path) -> Iterator[str]:
    assert config.path
    if draft.absolute() == CONFIG:
        yield f"{_sudo('chown', 'root:pyca', CONFIG)} && {_sudo('chmod', 640, CONFIG)}"
    else:
        remove = (
            _sudo("rm", draft) if draft.absolute().parent == CONFIG.parent else shlex.join(["rm", str(draft)])
        )
        yield f"{_sudo(*_FOR_GROUP, 640, draft, CONFIG)} && {remove}"
    if draft != config.path and config.path.absolute() != CONFIG:
        moved = shlex.join(["mv", "-i", str(config.path), f"{config.path}.old"])
        yield f"{moved}  # so that commands find the service's config"


def _account_steps(config: Config, state: Path) -> Iterator[str]:
    assert config.exchange.environment
    yield _sudo("install", "-o", "pyca", "-g", "pyca", "-m", 700, "-d", state)
    folder = config.exchange.credentials_dir
    if folder == CREDENTIALS:
        keys = [CREDENTIALS / name for name in _KEY_FILES]
        yield f"{_sudo('chown', 'root:pyca', *keys)} && {_sudo('chmod', 640, *keys)}"
    elif folder:
        yield _sudo(*_FOR_GROUP, 640, *(folder / name for name in _KEY_FILES), CREDENTIALS)
    else:
        for name in _KEY_FILES:
            # A prompt keeps it off the screen, and out of the shell's history.
            yield f"systemd-ask-password {name}: | {_sudo(*_FOR_GROUP, 640, '/dev/stdin', CREDENTIALS / name)}"

    old = StatePaths(config.state_dir or default_state_dir(), config.exchange.environment)
    if old.folder != state and old.ledger.exists():
        copy = _sudo("cp", "-an", f"{old.folder}/.", state)
        yield f"{copy} && {_sudo('chown', '-R', 'pyca:pyca', state)}  # your ledger; stop `pyca run` first"


def _unit_steps(paths: list[Path]) -> Iterator[str]:
    unit, *drop_ins = paths
    yield _sudo("install", "-m", 644, unit, _UNITS)
    for drop_in in drop_ins:
        yield f"{_sudo('install', '-m', 644, '-Dt', _UNITS / 'pyca.service.d', drop_in)}  # only for a GPU"
    yield from _link_steps()
    yield _as_user("pyca", "doctor")
    yield "sudo systemctl daemon-reload && sudo systemctl enable --now pyca"


def _link_steps() -> Iterator[str]:
    script, *options = _command()
    if (
        not options
        and script not in (str(_LINK), "/usr/bin/pyca")
        and _LINK.resolve() != Path(script).resolve()
    ):
        yield _sudo("ln", "-s", script, _LINK)


def _as_user(user: str, *arguments: str) -> str:
    command = _command()
    return _sudo("-u", user, *(["pyca"] if len(command) == 1 else command), *arguments)


def _withdrawal_steps(config: Config, service: Path, timer: Path) -> Iterator[str]:
    assert config.exchange.environment
    for_it = ("install", "-o", _WITHDRAWER, "-g", "pyca", "-m")
    yield _sudo(
        "useradd",
        "--system",
        "--gid",
        "pyca",
        "--home-dir",
        WITHDRAW_STATE,
        "--shell",
        "/bin/false",
        _WITHDRAWER,
    )
    yield _sudo(*for_it, 700, "-d", WITHDRAW_CREDENTIALS)
    yield _sudo(*for_it, 750, "-d", WITHDRAW_STATE)
    folder = config.exchange.withdraw_credentials_dir or config.exchange.credentials_dir
    if folder and folder != WITHDRAW_CREDENTIALS and os.path.exists(folder / WITHDRAW_FILES[0]):
        keys = [folder / name for name in WITHDRAW_FILES]
        yield f"{_sudo(*for_it, 600, *keys, WITHDRAW_CREDENTIALS)} && {_sudo('rm', *keys)}"
    else:
        for name in WITHDRAW_FILES:
            yield f"systemd-ask-password {name}: | {_sudo(*for_it, 600, '/dev/stdin', WITHDRAW_CREDENTIALS / name)}"
    old = StatePaths(
        config.state_dir or default_state_dir(), config.exchange.environment, config.withdraw_dir
    )
    if old.journal.parent != WITHDRAW_STATE and os.path.exists(old.journal):
        yield f"{_sudo(*for_it, 640, old.journal, WITHDRAW_STATE)}  # your past withdrawals; stop `pyca withdraw` first"
    yield _sudo("install", "-m", 644, service, timer, _UNITS)
    yield _as_user(_WITHDRAWER, "doctor", "--withdrawals")
    yield f"sudo systemctl daemon-reload && sudo systemctl enable --now {timer.name}"


def _notes(config: Config) -> Iterator[str]:
    if not config.alerts.urls:
        yield f"\nTo hear of trouble, set alerts.urls and alerts.ping_url in {CONFIG}."
    plugin_files = (
        str(options.get("plugin", "")).rpartition(":")[0] for options in config.analytics.plugins.values()
    )
    if files := [name for name in plugin_files if name.endswith(".py")]:
        yield (
            f"\nThe service cannot see into homes, and reads plugin paths from {CONFIG.parent}: "
            f"copy {', '.join(files)} there."
        )
    if hidden := [folder for folder in _install_folders() if _is_under(folder, _HIDDEN)]:
        yield (
            f"\nThis install uses {hidden[0]}, which the unit mounts into its sandbox.\n`sudo -u pyca pyca ...` "
            "may be refused there. It is better to install pyca with the system's Python,\nin /opt/pyca, "
            "and run init from that."
        )
