"""Finding a config's plugins, loading them and checking their options. Nothing here loads NumPy."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from pyca.analytics._plugin import Plugin
from pyca.config.fields import parse_delay, parse_duration
from pyca.config.settings import Config, did_you_mean
from pyca.config.state import with_home
from pyca.errors import ConfigError
from pyca.text import duration

ENTRY_POINT_GROUP = "pyca.analytics"
# pyproject.toml lists the same entry points; a bare checkout has no metadata to read them from.
BUILT_IN = {
    name: f"pyca.analytics.plugins:{name}"
    for name in ("indicators", "regimes", "stats", "levels", "trend", "herd", "fill_odds")
}
FILE_PLUGIN = "csv"
Delay = Annotated[timedelta, "it can be zero"]
_FILE_READER = "pyca.signals.outside"


@dataclass(frozen=True, slots=True)
class PluginSource:
    """Where a plugin is, and its table in the config. It holds no secret, so a child process may see it."""

    name: str
    location: str  # a module's name, or the path of a .py file
    attribute: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_built_in(self) -> bool:
        return f"{self.location}:{self.attribute}" in BUILT_IN.values()

    @property
    def file(self) -> Path | None:
        """The series that `plugin = "csv"` reads."""
        return Path(self.options["file"]) if self.location == _FILE_READER else None

    @property
    def runs_users_code(self) -> bool:
        return not (self.is_built_in or self.file)


def plugin_of(signal: str) -> str:
    return signal.partition(".")[0]


def signals_in_use(config: Config, symbol: str) -> frozenset[str]:
    rules = (rule for rule in config.rules if rule.enabled and rule.symbol == symbol)
    return frozenset(name for rule in rules for name in rule.signals)


def all_plugins(config: Config) -> list[str]:
    """The built-in ones, then those that the config names or a package provides."""
    return list(dict.fromkeys([*BUILT_IN, *config.analytics.plugins, *_installed()]))


def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow to import, and built-in plugins do without it

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}


def find_plugin(config: Config, name: str) -> PluginSource:
    """Finds it without running any of its code."""
    options = dict(config.analytics.plugins.get(name, {}))
    target = options.pop("plugin", None)
    if target is None:
        target = BUILT_IN.get(name) or _installed().get(name)
        if target is None:
            known = [each for each in all_plugins(config) if each != name]
            raise ConfigError(
                f"there is no plugin `{name}`"
                + (did_you_mean(name, known) or f"; the plugins are {', '.join(known)}.")
                + f' For a file of your own, add plugin = "csv" and file = "FILE.csv" under [analytics.{name}], '
                'or plugin = "FILE.py:FUNCTION"'
            )
    folder = config.path.absolute().parent if config.path else Path.cwd()
    if str(target).strip().lower() == FILE_PLUGIN:
        file = _series_file(name, folder, options.get("file"))
        shared = {"stale_after": f"{config.analytics.stale_after}s"}
        return PluginSource(name, _FILE_READER, FILE_PLUGIN, shared | options | {"file": str(file)})
    location, _, attribute = str(target).strip().rpartition(":")
    if not location or not attribute.isidentifier():
        raise ConfigError(
            f'`analytics.{name}.plugin` must name a file and a function, as "mine.py:signals", or be "csv"'
        )
    if not all(part.isidentifier() for part in location.split(".")) or location.endswith(".py"):
        path = folder / with_home(location)
        if path.suffix != ".py" or not path.is_file():
            hint = did_you_mean(path.name, [file.name for file in path.parent.glob("*.py")])
            raise ConfigError(f"`analytics.{name}.plugin`: there is no Python file {path}{hint}")
        location = str(path)
    return PluginSource(name, location, attribute, options)


def _series_file(name: str, folder: Path, typed: object) -> Path:
    """It need not exist just now: whatever refreshes it may be at work."""
    if not isinstance(typed, str) or not typed.strip():
        raise ConfigError(f'`analytics.{name}.file` must name the file to read, as in file = "fng.csv"')
    return folder / with_home(typed.strip())


def load_plugin(source: PluginSource) -> tuple[Plugin, dict[str, Any]]:
    """The plugin and its checked options. This runs its code: never call it on a user's while trading."""
    module = _import(source)
    if source.file:
        options = _checked_options(source, module.plugin_for)
        return module.plugin_for(source, **options), {}
    plugin = getattr(module, source.attribute, None)
    if not isinstance(plugin, Plugin):
        declared = [name for name, value in vars(module).items() if isinstance(value, Plugin)]
        hint = f"; did you mean `{declared[0]}`?" if declared else "; decorate it with @signal_plugin"
        raise ConfigError(
            f"`analytics.{source.name}.plugin`: {source.location} has no plugin `{source.attribute}`"
            + (did_you_mean(source.attribute, declared) or hint)
        )
    return plugin, _checked_options(source, plugin.compute)


def _import(source: PluginSource) -> ModuleType:
    if not source.location.endswith(".py"):
        try:
            return import_module(source.location)
        except ModuleNotFoundError as error:
            if not f"{source.location}.".startswith(f"{error.name}."):
                raise  # the plugin is there, and something that it imports is not
            raise ConfigError(
                f"`analytics.{source.name}.plugin`: there is no module {source.location}; "
                "a file's name ends in .py"
            ) from None
    if (folder := str(Path(source.location).parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import the files beside it
    spec = spec_from_file_location(f"pyca_plugin_{source.name}", source.location)
    assert spec and spec.loader  # true of any path that ends in .py
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _checked_options(source: PluginSource, function: Callable[..., object]) -> dict[str, Any]:
    _, *rest = inspect.signature(function, eval_str=True).parameters.values()
    parameters = {each.name: each for each in rest if each.kind is not each.VAR_KEYWORD}
    takes_any = len(parameters) < len(rest)
    table = f"analytics.{source.name}"
    checked = {}
    for key, value in source.options.items():
        if key not in parameters and not takes_any:
            hint = did_you_mean(key, [*parameters, "plugin"]) or _listed("options", parameters)
            raise ConfigError(f"`{table}.{key}` is not a known key{hint}")
        try:
            checked[key] = _checked_value(value, parameters.get(key))
        except ValueError as error:
            raise ConfigError(f"`{table}.{key}` {error}") from None
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in checked:
            raise ConfigError(f"`{table}.{key}` is missing")
    return checked


def _listed(noun: str, names: Iterable[str]) -> str:
    return f"; its {noun} are {', '.join(names)}" if names else f"; it has no {noun}"


def _checked_value(value: object, parameter: inspect.Parameter | None) -> object:
    wanted: Any = Any
    if parameter and parameter.annotation is not parameter.empty:
        wanted = parameter.annotation
    elif parameter and isinstance(parameter.default, timedelta):
        wanted = timedelta
    bare = get_args(wanted)[0] if get_origin(wanted) is Annotated else wanted
    if timedelta in (bare, *get_args(bare)):
        may_be_zero = wanted is Delay
        value = timedelta(seconds=(parse_delay if may_be_zero else parse_duration)(value))
    elif isinstance(value, bool) and bare in (int, float):
        raise ValueError("must be a number")
    try:
        return TypeAdapter(wanted).validate_python(_with_floats(value))
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
    if isinstance(value, timedelta) and (limits := error.get("ctx", {})).keys() & {"ge", "le"}:
        word, limit = ("least", limits["ge"]) if "ge" in limits else ("most", limits["le"])
        if isinstance(limit, timedelta):
            raise ValueError(f'must be at {word} "{duration(limit.total_seconds())}"')
    choices = [choice for choice in get_args(bare) if isinstance(choice, str)]
    raise ValueError(
        error["msg"].replace("Input should", "must").removeprefix("Value error, ")
        + did_you_mean(str(value), choices)
    )


def _with_floats(value: object) -> object:
    """The config reads numbers as Decimal, which NumPy cannot use."""
    if isinstance(value, list):
        return [_with_floats(each) for each in value]
    if isinstance(value, dict):
        return {key: _with_floats(each) for key, each in value.items()}
    return float(value) if isinstance(value, Decimal) else value
