"""Charts that fit any screen and either theme, with no script.

Matplotlib scales, ticks and draws the plot area, which the page stretches. Labels and readouts are left
to the page as text, so they keep their size on a phone, and colours come from its style sheet.
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from matplotlib import dates, ticker
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Bbox, BboxTransformFrom
from numpy.typing import NDArray

from pyca import text
from pyca.model import DAY
from pyca.reports.pages.activity import Floats

WIDTH, HEIGHT = 1000, 300
_POINTS = 600
_READOUTS = 48
_LOG_ABOVE = 8  # highest over lowest
_SVG = "{http://www.w3.org/2000/svg}"
_DATE_FORMATS = ["%Y", "%b", "%b %-d", "%H:%M", "%H:%M", "%H:%M:%S"]


class Tick(NamedTuple):
    at: float  # percent, from the left or the bottom
    label: str


class Reading(NamedTuple):
    style: str
    label: str
    value: str


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    unit: str
    shapes: list[tuple[str, str]]  # a style, and an SVG path
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    legend: list[tuple[str, str]]  # a style, and its meaning
    readouts: list[tuple[str, list[Reading]]]  # evenly from left to right
    note: str


def _tick_label(value: float, step: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size and step >= size / 10:
            return f"{value / size:,.6g}{suffix}"
    places = max(0, -math.floor(math.log10(step) + 1e-9))
    return f"{round(value, places) + 0.0:,.{places}f}"


class _Scale(NamedTuple):
    height_of: Callable[[Floats], Floats]  # 0 at the bottom of the plot and 1 at its top
    ticks: list[Tick]


def _scale(height_of: Callable[[Floats], Floats], values: Floats, steps: Floats) -> _Scale:
    ticks = [
        Tick(round(100 * height, 2), _tick_label(value, step))
        for height, value, step in zip(height_of(values), values, steps, strict=True)
        if -1e-9 <= height <= 1
    ]
    return _Scale(height_of, ticks)


def _linear_scale(low: float, high: float) -> _Scale:
    margin = max((high - low) * 0.06, abs(high) * 0.002) or 1
    low, high = low - margin if low else 0, high + margin
    values = np.asarray(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    return _scale(lambda each: (each - low) / (high - low), values, np.gradient(values))


def _log_scale(low: float, high: float) -> _Scale:
    multiples = (1, 2, 5) if high < 100 * low else (1, 3) if high < 3000 * low else (1,)
    values = np.asarray(ticker.LogLocator(subs=multiples, numticks=20).tick_values(low, high))
    return _scale(lambda each: 0.05 + 0.9 * np.log(each / low) / math.log(high / low), values, values)


class Plot:
    """Layers over one span of time, drawn in the order in which they are added."""

    def __init__(self, title: str, unit: str, start: float, end: float, zone: tzinfo) -> None:
        self.start, self.end = start, max(end, start + 60)
        self.times = np.linspace(self.start, self.end, _POINTS)
        self._title, self._unit, self._zone = title, unit, zone
        self._readout_times = np.linspace(self.start, self.end, _READOUTS)
        self._readings: list[list[Reading]] = [[] for _ in range(_READOUTS)]
        self._legend: dict[str, str] = {}
        self._heights: list[Floats] = []
        self._layers: list[tuple[str, Path]] = []

    def _add(self, style: str, label: str | None, path: Path) -> None:
        if label:
            self._legend[style] = label
        self._layers.append((style, path))

    def line(
        self, style: str, label: str, value_at: Callable[[Floats], Floats], *, area: bool = False
    ) -> None:
        """The line breaks where `value_at` gives NaN. An area reaches from it to zero."""
        values = value_at(self.times)
        if not np.isfinite(values).any():
            return
        if area:
            known = np.column_stack((self.times, values))[np.isfinite(values)]
            outline = np.vstack(((known[0, 0], 0), known, (known[-1, 0], 0)))
            self._add(f"area {style}", None, Path(outline))
            self._heights.append(np.zeros(1))
        self._add(f"line {style}", label, Path(np.column_stack((self.times, values))))
        self._heights.append(values)
        for readings, value in zip(self._readings, value_at(self._readout_times), strict=True):
            if np.isfinite(value):
                readings.append(Reading(f"line {style}", label, text.price(Decimal(f"{value + 0.0:.12g}"))))

    def dots(self, style: str, label: str | None, times: Floats, values: Floats) -> None:
        if not len(times):
            return
        # A short stroke with round ends stays round when the plot is stretched; a circle would not.
        length = (self.end - self.start) / WIDTH / 5
        ends = np.column_stack((times, values, times + length, values)).reshape(-1, 2)
        self._add(f"dot {style}", label, Path(ends, [Path.MOVETO, Path.LINETO] * len(times)))
        self._heights.append(values)

    def shade(
        self, style: str, label: str, edges: Floats, is_on: NDArray[np.bool_], height: float = 1
    ) -> None:
        """Shade the columns between `edges` that are on, from the bottom to a fraction of the height."""
        changes = edges[np.flatnonzero(np.diff(is_on, prepend=False, append=False))].reshape(-1, 2)
        if not len(changes):
            return
        boxes = np.array(
            [[(left, 0), (right, 0), (right, height), (left, height)] for left, right in changes]
        )
        self._add(f"shade {style}", label, Path.make_compound_path_from_polys(boxes))
        columns = np.searchsorted(edges[1:-1], self._readout_times, side="right")
        for index in np.flatnonzero(is_on[columns]):
            self._readings[index].append(Reading(f"shade {style}", label, ""))

    def finish(self, note: str = "", *, may_be_log: bool = False, reach: float = 0) -> Chart | None:
        """None when there is nothing to draw. The scale goes at least `reach` to either side of zero."""
        if not self._heights:
            return None
        heights = np.concatenate([*self._heights, [-reach, reach] if reach else []])
        low, high = float(np.nanmin(heights)), float(np.nanmax(heights))
        is_log = may_be_log and low > 0 and high > _LOG_ABOVE * low
        scale = _log_scale(low, high) if is_log else _linear_scale(low, high)
        when = "%b %-d, %Y" if self.end - self.start > 60 * DAY else "%b %-d, %Y, %H:%M"
        moments = (datetime.fromtimestamp(time, self._zone).strftime(when) for time in self._readout_times)
        return Chart(
            self._title,
            f"{self._unit}, log scale" if is_log else self._unit,
            self._shapes(scale),
            self._date_ticks(),
            scale.ticks,
            sorted(self._legend.items(), key=lambda entry: entry[0].startswith("shade")),
            list(zip(moments, self._readings, strict=True)),
            note,
        )

    def _date_ticks(self) -> list[Tick]:
        library: Any = dates  # it has no type annotations
        locator = library.AutoDateLocator(self._zone, minticks=2, maxticks=7)
        first, last = (datetime.fromtimestamp(time, self._zone) for time in (self.start, self.end))
        days = locator.tick_values(first, last)
        zeros = ["", "%Y", "%b %-d", "%b %-d", "%H:%M", "%H:%M"]
        labels = library.ConciseDateFormatter(locator, self._zone, _DATE_FORMATS, None, zeros).format_ticks(
            days
        )
        ticks: list[Tick] = []
        for day, label in zip(days, labels, strict=True):
            at = 100 * (library.num2date(day).timestamp() - self.start) / (self.end - self.start)
            # A month's end can put two ticks too near each other to read.
            if 0 <= at <= 98 and (not ticks or at - ticks[-1].at >= 13):
                ticks.append(Tick(round(at, 2), label))
        return ticks

    def _shapes(self, scale: _Scale) -> list[tuple[str, str]]:
        # No Axes: the page draws the ticks, and making one takes longer than all the rest.
        figure = Figure(figsize=(WIDTH / 72, HEIGHT / 72), frameon=False)
        onto_figure = BboxTransformFrom(Bbox([[self.start, 0], [self.end, 1]])) + figure.transFigure
        for layer, (style, path) in enumerate(self._layers):
            times, values = np.transpose(path.vertices)
            heights = values if style.startswith("shade") else scale.height_of(values)
            placed = Path(np.column_stack((times, heights)), path.codes)
            placed.should_simplify = not style.startswith(("shade", "dot"))
            figure.add_artist(PathPatch(placed, transform=onto_figure, gid=f"layer-{layer}", snap=False))
        drawing = io.BytesIO()
        canvas: Any = FigureCanvasSVG(figure)
        canvas.print_svg(drawing)  # savefig would obey the margins in a user's matplotlibrc
        root = ElementTree.fromstring(drawing.getvalue())
        shapes = []
        for layer, (style, _) in enumerate(self._layers):
            paths = root.iterfind(f".//{_SVG}g[@id='layer-{layer}']//{_SVG}path")
            outline = " ".join(path.get("d", "") for path in paths)
            shapes.append((style, re.sub(r"\s+", " ", re.sub(r"(\.\d)\d+", r"\1", outline))))
        return shapes
