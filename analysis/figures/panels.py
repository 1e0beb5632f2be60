"""A page of equal panels that share their axes, as the figures of experiments have."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from phylolex.analysis.figures.colours import DISTINCT, SCALE
from phylolex.analysis.figures.page import WIDTH, heading_height, in_full, page, plain

REFERENCE_LINE: frozendict[str, Any] = frozendict(color="#444444", ls=(0, (4, 2)), lw=0.8)
LETTER, LINE = 0.058, 0.125  # inches, in the type of ticks and panels' titles
_GAP, _RIGHT, _LEGEND_ENTRIES = 0.16, 0.2, 24
_HUES = DISTINCT[:-1]  # yellow does not show as a thin line


class Scale(NamedTuple):
    label: str
    limits: tuple[float, float]
    ticks: Mapping[float, str]


class Frame(NamedTuple):
    """The words of a page, and the title of each panel, row by row."""

    title: str
    notes: list[str]
    rows: list[list[str]]

    @property
    def panel_width(self) -> float:
        """In inches, nearly."""
        return (WIDTH - 0.9) / max(map(len, self.rows)) - _GAP


def number_scale(label: str, low: float, high: float, *, whole: bool, most: int = 5) -> Scale:
    if low == high:
        low, high = min(low, 0), max(high, 0) or 1
    margin = 0.04 * (high - low)
    limits = low - margin, high + margin
    ticks = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(*limits)
    return Scale(
        label, limits, {tick: in_full(tick) for tick in ticks if limits[0] <= tick <= limits[1]}
    )


def level_colours(levels: Sequence[str]) -> dict[str, str]:
    if len(levels) <= len(_HUES):
        return dict(zip(levels, _HUES, strict=False))
    return dict(zip(levels, map(to_hex, SCALE(np.linspace(0, 1, len(levels)))), strict=True))


def panel_page(
    frame: Frame, x: Scale, y: Scale, legend: Mapping[str, Artist], *, upright: bool = False
) -> tuple[Figure, list[Axes]]:
    """`upright` turns the labels of x. The places are fixed, as a layout engine is slow."""
    columns = max(map(len, frame.rows))
    left = 0.42 + LETTER * max(map(len, y.ticks.values()), default=0)
    wide = (WIDTH - left - _RIGHT + _GAP) / columns - _GAP
    high = float(np.clip(0.9 * wide, 1.25, 2.4))
    titles = [[_wrapped(title, wide) for title in row] for row in frame.rows]
    above = 0.12 + LINE * max(len(title) for row in titles for title in row)
    labels = [label.split("\n") for label in x.ticks.values()]
    below = 0.12 + max(
        (LETTER * max(map(len, lines)) if upright else LINE * len(lines) for lines in labels),
        default=0,
    )
    # So many levels have a scale of colours, which some of them are enough to explain.
    every = 1 + len(legend) // _LEGEND_ENTRIES
    entries = dict(list(legend.items())[::-every][::-1])
    longest = max(map(len, entries), default=1)
    across = max(1, min(len(entries), int(WIDTH / (0.6 + LETTER * longest))))
    foot = 0.28 + 0.17 * math.ceil(len(entries) / across) + 0.06 * bool(entries)
    body = len(titles) * (above + high + below)
    height = heading_height(*frame.notes) + 0.04 + body + foot
    figure = page(height, frame.title, *frame.notes)
    figure.set_layout_engine(None)
    panels = []
    for row, in_row in enumerate(titles):
        bottom = foot + body - (row + 1) * (above + high + below) + below
        for column, title in enumerate(in_row):
            start = left + column * (wide + _GAP)
            axes = figure.add_axes((start / WIDTH, bottom / height, wide / WIDTH, high / height))
            axes.set(xlim=x.limits, ylim=y.limits)
            axes.tick_params(labelsize=7, length=2.5, width=0.6, pad=2, labelleft=not column)
            axes.set_xticks(list(x.ticks), list(x.ticks.values()), rotation=90 * upright)
            axes.set_yticks(list(y.ticks), list(y.ticks.values()))
            axes.grid(axis="y", color="#e8e8e8", linewidth=0.5)
            axes.set_axisbelow(True)
            axes.set_title("\n".join(title), size=7, y=1, pad=4)
            # Else each label is placed by measuring the ticks, though it is empty.
            axes.xaxis.set_label_coords(0, 0)
            axes.yaxis.set_label_coords(0, 0)
            panels.append(axes)
    middle = (left + WIDTH - _RIGHT) / 2 / WIDTH
    figure.supxlabel(x.label, x=middle, y=(foot - 0.02) / height, va="top", size=8)
    figure.supylabel(
        y.label, x=0.08 / WIDTH, y=(foot + (body + below - above) / 2) / height, size=8
    )
    if entries:
        figure.legend(entries.values(), entries, loc="lower center", ncols=across, fontsize=7)
    return figure, panels


def _wrapped(title: str, inches: float) -> list[str]:
    parts, letters = (plain(part, 200) for part in title.split("\n")), int(inches / LETTER)
    return [line for part in parts for line in textwrap.wrap(part, letters, break_on_hyphens=False)]
