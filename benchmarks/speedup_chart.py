"""Draws speedups as bars from 1x on a logarithmic axis, so that a loss points the other way."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from tenon.comparison.ratios import Ratio
from tenon.reports.charts import COLOURS, add

WIDTH, LEFT, RIGHT, TOP, BOTTOM, BAR, GAP = 760, 160, 240, 44, 28, 14, 10
TICKS = [0.1, 0.25, 0.5, 0.8, 1, 1.25, 1.5, 2, 3, 5, 8, 15]
CROWDED = 45  # pixels from the line at 1x, within which labels would touch
INK, GRID = "#333333", "#e2e2e2"


@dataclass(frozen=True)
class Bar:
    group: str
    series: str
    ratio: Ratio
    label: str


def speedup_chart(title: str, bars: Sequence[Bar]) -> Element:
    groups = list(dict.fromkeys(bar.group for bar in bars))
    series = dict.fromkeys(bar.series for bar in bars)
    colours = dict(zip(series, itertools.cycle(COLOURS)))
    values = [1, *(bar.ratio.value for bar in bars)]
    low, high = min(values) / 1.15, max(values) * 1.15

    def across(value: float) -> float:
        share = math.log(min(max(value, low), high) / low) / math.log(high / low)
        return round(LEFT + share * (WIDTH - LEFT - RIGHT), 1)

    floor = TOP + len(bars) * BAR + len(groups) * GAP
    height = floor + BOTTOM
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {height}")
    svg.attrib |= {"role": "img", "aria-label": title, "fill": INK}
    svg.attrib |= {"font-family": "sans-serif", "font-size": "12"}
    add(svg, "rect", width=WIDTH, height=height, fill="white")
    add(svg, "text", f"{title}, with 95% intervals", x=10, y=20, font_weight="bold")
    for index, (name, colour) in enumerate(colours.items()):
        at = WIDTH - 90 * (len(colours) - index)
        add(svg, "rect", x=at, y=10, width=10, height=10, fill=colour)
        add(svg, "text", name, x=at + 14, y=20)
    for tick in (tick for tick in TICKS if low <= tick <= high):
        if 0 < abs(across(tick) - across(1)) < CROWDED:
            continue
        stroke = INK if tick == 1 else GRID
        add(svg, "path", d=f"M{across(tick)} {TOP - GAP}V{floor}", stroke=stroke)
        add(svg, "text", f"{tick:g}x", x=across(tick), y=floor + 16, text_anchor="middle")

    y = TOP
    for group in groups:
        members = [bar for bar in bars if bar.group == group]
        add(svg, "text", group, x=LEFT - 10, y=y + len(members) * BAR / 2 + 3, text_anchor="end")
        for bar in members:
            ratio, middle = bar.ratio, y + BAR / 2 - 1
            ends = f"M{across(1)} {middle}H{across(ratio.value)}"
            add(svg, "path", class_="bar", d=ends, stroke=colours[bar.series], stroke_width=BAR - 2)
            add(svg, "path", d=f"M{across(ratio.low)} {middle}H{across(ratio.high)}", stroke=INK)
            add(svg, "text", f"{ratio.value:.2f}x {bar.label}", x=WIDTH - RIGHT + 8, y=middle + 4)
            y += BAR
        y += GAP
    return svg
