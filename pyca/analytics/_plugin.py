"""What a plugin declares. The trading process imports this, so it loads no NumPy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Compute = Callable[..., Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Signal:
    """One series that a plugin returns: numbers, or labels if it has `values`.

    `meaning` is a sentence for `pyca analyze`, in which `{value}` stands for the value.
    The unit "fraction" is shown as a percentage. `needs` tells users why a value can be missing,
    as in "30 days of candles".
    """

    meaning: str
    unit: str = ""
    values: tuple[str, ...] = ()
    needs: str = ""


@dataclass(frozen=True, slots=True)
class Plugin:
    """A function from candles and options to one series for each of its signals."""

    compute: Compute
    signals: Mapping[str, Signal]

    def __call__(self, candles: Any, **options: Any) -> Mapping[str, Any]:
        return self.compute(candles, **options)


def signal_plugin(**signals: Signal) -> Callable[[Compute], Plugin]:
    """Declare a function as a plugin, and name the signals that it returns.

    The function's first parameter takes the candles. The others are its options in the config,
    checked against their annotations; a `timedelta` is written there as a duration such as "30d".
    """
    if not signals or not all(isinstance(signal, Signal) for signal in signals.values()):
        raise TypeError('signal_plugin takes one or more signals, as in gap=Signal("How far ...")')
    return lambda compute: Plugin(compute, signals)
