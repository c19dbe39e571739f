"""Draws charts as SVG elements. They need no script, and no text in them can become markup."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement

# Okabe and Ito's, which readers with colour blindness can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_WIDTH, _HEIGHT = 760, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 36, 44, 48
_LABEL_ROWS, _BOLD_LETTER = 3, 8.5  # the second is a generous width, in pixels
_INK, _GRID, _MARK = "#333333", "#e2e2e2", "#b3261e"


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    tip: str = ""  # shown on hovering
    span: tuple[float, float] | None = None  # a bar along y


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    joined: bool = True


@dataclass(frozen=True)
class Axis:
    title: str = ""
    label: Callable[[float], str] = "{:g}".format
    ticks: Sequence[float] = ()  # round numbers by default
    logarithmic: bool = False
    from_zero: bool = False


class _Scale:
    """Maps an axis's values to pixels."""

    def __init__(self, axis: Axis, values: Sequence[float], start: float, end: float) -> None:
        values = [*values, *([0] if axis.from_zero else [])] or [1]
        choose = _logarithmic_ticks if axis.logarithmic else _linear_ticks
        self.ticks = axis.ticks or choose(min(values), max(values))
        self._warp: Callable[[float], float] = math.log if axis.logarithmic else float
        self._low = self._warp(min(*values, *self.ticks))
        self._high = self._warp(max(*values, *self.ticks))
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        extent = self._high - self._low
        share = (self._warp(value) - self._low) / extent if extent else 0.5
        return round(self._start + share * (self._end - self._start), 1)


def _linear_ticks(low: float, high: float) -> list[float]:
    rough = ((high - low) or abs(high) or 1) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return [step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _logarithmic_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    factors = (1, 2, 5) if len(powers) <= 4 else (1,)
    ticks = [factor * 10.0**power for power in powers for factor in factors]
    first = max((tick for tick in ticks if tick <= low), default=low)
    last = min((tick for tick in ticks if tick >= high), default=high)
    return [tick for tick in ticks if first <= tick <= last]


def add(parent: Element, tag: str, text: str | None = None, /, **attributes: object) -> Element:
    """Adds a child. In an attribute's name, "_" stands for "-", and is dropped from the end."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    child = SubElement(parent, tag, named)
    child.text = text
    return child


def chart(
    title: str, series: Sequence[Series], x: Axis, y: Axis, marks: Sequence[tuple[float, str]] = ()
) -> Element:
    """Lines or scattered points. Each mark is a vertical line at some x, with a label."""
    points = [point for each in series for point in each.points]
    heights = [value for point in points for value in (point.y, *(point.span or ()))]
    across = _Scale(x, [point.x for point in points], _LEFT, _WIDTH - _RIGHT)
    up = _Scale(y, heights, _HEIGHT - _BOTTOM, _TOP)

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}")
    svg.attrib |= {"role": "img", "aria-label": title, "fill": _INK}
    svg.attrib |= {"font-family": "sans-serif", "font-size": "12", "text-anchor": "middle"}
    add(svg, "rect", width=_WIDTH, height=_HEIGHT, fill="white")
    _draw_axes(svg, x, y, across, up)
    _draw_marks(svg, marks, across)
    legend = _LEFT
    for each, colour in zip(series, itertools.cycle(COLOURS)):
        _draw_series(add(svg, "g", class_="series", fill=colour), each, colour, across, up)
        if len(series) > 1:
            add(svg, "circle", cx=legend, cy=12, r=4, fill=colour)
            add(svg, "text", each.name, x=legend + 9, y=16, text_anchor="start")
            legend += 30 + 7 * len(each.name)
    return svg


def _draw_axes(svg: Element, x: Axis, y: Axis, across: _Scale, up: _Scale) -> None:
    floor = _HEIGHT - _BOTTOM
    for tick in up.ticks:
        add(svg, "path", d=f"M{_LEFT} {up(tick)}H{_WIDTH - _RIGHT}", stroke=_GRID)
        add(svg, "text", y.label(tick), x=_LEFT - 10, y=up(tick) + 4, text_anchor="end")
    for tick in across.ticks:
        add(svg, "path", d=f"M{across(tick)} {floor}v5", stroke=_INK)
        add(svg, "text", x.label(tick), x=across(tick), y=floor + 19)
    add(svg, "text", x.title, x=(_LEFT + _WIDTH - _RIGHT) / 2, y=_HEIGHT - 8)
    add(svg, "text", y.title, transform=f"translate(14 {(_TOP + floor) / 2}) rotate(-90)")


def _draw_marks(svg: Element, marks: Sequence[tuple[float, str]], across: _Scale) -> None:
    """A label stays inside the picture, and moves up a row where it would overlap another."""
    row_ends = [0.0] * _LABEL_ROWS
    for position, label in sorted(marks):
        at, half = across(position), _BOLD_LETTER * len(label) / 2
        middle = min(max(at, half), _WIDTH - half)
        free = (row for row, end in enumerate(row_ends) if end <= middle - half)
        row = next(free, row_ends.index(min(row_ends)))
        row_ends[row] = middle + half
        mark = add(svg, "g", class_="mark", fill=_MARK)
        outline = f"M{at} {_TOP - 2}V{_HEIGHT - _BOTTOM}"
        add(mark, "path", d=outline, stroke=_MARK, stroke_dasharray="4 3")
        add(mark, "text", label, x=middle, y=_TOP - 6 - 13 * row, font_weight="bold")


def _draw_series(group: Element, series: Series, colour: str, across: _Scale, up: _Scale) -> None:
    if series.joined:
        corners = " ".join(f"{across(point.x)},{up(point.y)}" for point in series.points)
        add(group, "polyline", points=corners, fill="none", stroke=colour, stroke_width=1.5)
    radius = 3.5 if len(series.points) <= 60 else 2
    for point in series.points:
        at = across(point.x)
        if point.span:
            add(group, "path", d=f"M{at} {up(point.span[0])}V{up(point.span[1])}", stroke=colour)
        dot = add(group, "circle", cx=at, cy=up(point.y), r=radius)
        if point.tip:
            add(dot, "title", point.tip)
