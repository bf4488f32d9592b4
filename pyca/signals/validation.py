"""Checking a config's signals and plugin options. The trading process runs this, so it loads no NumPy."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from difflib import get_close_matches
from typing import Any

from pyca.analytics._plugin import Signal
from pyca.config.fields import SIGNAL_NAME
from pyca.config.rules import Condition, Rule
from pyca.config.settings import Config, did_you_mean
from pyca.errors import ConfigError, PycaError
from pyca.signals.isolation import ChildFailed, IsolatedCall
from pyca.signals.registry import BUILT_IN, PluginSource, find_plugin, load_plugin, plugin_of

IMPORT_TIMEOUT = 5
FILE_TIMEOUT = 30
_MOST_ERRORS_SHOWN = 10

log = logging.getLogger(__name__)


def validate_signals(config: Config) -> None:
    """Raise ConfigError for any unknown plugin, option, signal or value.

    A user's plugin that hangs or crashes on import, or a file that cannot be read, earns only a warning:
    it must not stop trading.
    """
    declared: dict[str, Mapping[str, Signal] | None] = {}
    problems = []
    for name in config.analytics.plugins:
        declared[name] = None
        try:
            declared[name] = _declared_signals(find_plugin(config, name))
        except ConfigError as error:
            table = "" if str(error).startswith("`") else f"[analytics.{name}]: "
            problems.append(f"{table}{error}")
    for rule in config.rules:
        for key, name, condition in _uses(rule):
            try:
                if not SIGNAL_NAME.fullmatch(name):
                    raise ConfigError(_why_no_signal(name, config))
                plugin = plugin_of(name)
                if plugin not in declared:
                    declared[plugin] = _declared_signals(find_plugin(config, plugin))
                problem = _problem(key, name, condition, declared[plugin])
                if (
                    problem
                    and find_plugin(config, plugin).file
                    and _is_excused(name, condition, declared[plugin])
                ):
                    problem = None
            except ConfigError as error:
                problem = f"`{key}{'.signal' if condition else ''}`: {error}"
            if problem:
                problems.append(f'{rule.side} rule "{rule.name}": {problem}')
    if problems:
        source = config.path or "config"
        raise ConfigError("\n".join(f"{source}: {problem}" for problem in problems[:_MOST_ERRORS_SHOWN]))


def _uses(rule: Rule) -> Iterator[tuple[str, str, Condition | None]]:
    """Each key that names a signal, that signal, and the test made of it (none for a discount)."""
    if isinstance(rule.discount, str):
        yield rule.discount_key, rule.discount, None
    for index, clause in enumerate(rule.when):
        if isinstance(clause.discount, str):
            yield f"when.{index}.{rule.discount_key}", clause.discount, None
        for position, condition in enumerate(clause.conditions):
            key = f"when.{index}.all.{position}" if clause.all else f"when.{index}"
            yield key, str(condition.signal), condition


def _why_no_signal(name: str, config: Config) -> str:
    """For a name that lacks a part, such as `drawdown` for `stats.drawdown`."""
    sources = (replace(find_plugin(config, plugin), options={}) for plugin in BUILT_IN)
    known = [
        f"{each.name}.{short}"
        for each in sources
        if each.is_built_in
        for short in load_plugin(each)[0].signals
    ]
    meant = " or ".join(f"`{each}`" for each in known if name.strip().lower() in (each, *each.split(".")))
    hint = f"; did you mean {meant}?" if meant else f". The built-in ones are {', '.join(known)}"
    return f"there is no signal `{name[:64]}`{hint}"


def _problem(
    key: str, name: str, condition: Condition | None, signals: Mapping[str, Signal] | None
) -> str | None:
    if signals is None:
        return None
    known = {f"{plugin_of(name)}.{short}": signal for short, signal in signals.items()}
    if name not in known:
        hint = did_you_mean(name, list(known)) or "."
        where = f"{key}.signal" if condition else key
        return f"`{where}`: there is no signal `{name}`{hint} That plugin has {', '.join(known)}"
    labels = known[name].values
    choices = ", ".join(f'"{label}"' for label in labels)
    if condition is None:
        return f"`{key}` needs a number, but {name} is one of {choices}" if labels else None
    if condition.equals is None:
        test = "above" if condition.above is not None else "below"
        return f"`{key}.{test}` needs a number, but {name} is one of {choices}; use `is`" if labels else None
    if not labels:
        return f"`{key}.is` needs a label, but {name} is a number; use `above` or `below`"
    if condition.equals not in labels:
        hint = did_you_mean(condition.equals, list(labels)) or "."
        return f'`{key}.is`: {name} is never "{condition.equals}"{hint} Its values are {choices}'
    return None


def _is_excused(name: str, condition: Condition | None, signals: Mapping[str, Signal] | None) -> bool:
    """A file has only the labels that it has used so far, in any case. One that is nearly among them is a slip."""
    signal = (signals or {}).get(name.partition(".")[2])
    if not (signal and signal.values and condition and condition.equals):
        return False
    wanted, labels = condition.equals.casefold(), [label.casefold() for label in signal.values]
    if get_close_matches(wanted, labels, cutoff=0.85):
        return wanted in labels
    log.warning(
        '%s has not yet been "%s"; so far it has been %s', name, condition.equals, ", ".join(signal.values)
    )
    return True


def _declared_signals(source: PluginSource) -> Mapping[str, Signal] | None:
    """None when the plugin is there but cannot say."""
    if source.is_built_in:
        return load_plugin(source)[0].signals
    if source.file and not os.path.isfile(source.file):
        hint = did_you_mean(source.file.name, [each.name for each in source.file.parent.glob("*.*")])
        raise ConfigError(f"`analytics.{source.name}.file`: there is no file {source.file}{hint}")
    try:
        reply = IsolatedCall(_describe, source).result(FILE_TIMEOUT if source.file else IMPORT_TIMEOUT)
    except ChildFailed as failure:
        reply = {"unchecked": f"{'reading' if source.file else 'importing'} it {failure}"}
    if "mistake" in reply:
        raise ConfigError(reply["mistake"])
    if "unchecked" in reply:
        log.warning(
            "plugin %s could not be checked: %s. While it gives no signals, they match nothing",
            source.name,
            reply["unchecked"],
        )
        return None
    return {name: Signal(**signal) for name, signal in reply["signals"].items()}


def _describe(source: PluginSource) -> dict[str, Any]:
    try:
        plugin, _ = load_plugin(source)
    except ConfigError as error:
        return {"mistake": str(error)}
    except PycaError as error:  # such as an error page saved over the file, which the next download mends
        return {"unchecked": str(error)}
    return {"signals": {name: asdict(signal) for name, signal in plugin.signals.items()}}
