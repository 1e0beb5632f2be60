"""Drawing a small directed graph in layers, from the bottom up."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch

# Okabe and Ito's colours, lightened, which readers with any colour vision can tell apart.
STYLES: frozendict[str, dict[str, str]] = frozendict(
    {
        "start": {"facecolor": "#9fd3f2", "edgecolor": "#0072b2"},
        "solution": {"facecolor": "#8fdcc3", "edgecolor": "#007a59"},
        "sink": {"facecolor": "#f3b184", "edgecolor": "#b34f00"},
        "attractor": {"facecolor": "#e5bcd3", "edgecolor": "#a14d7c"},
        "partly measured": {"facecolor": "#f7f1a0", "edgecolor": "#8a8000"},
        "never sampled": {"facecolor": "white", "edgecolor": "#777777", "linestyle": "--"},
        "frontier": {"facecolor": "white", "edgecolor": "#777777", "linestyle": "--"},
        "": {"facecolor": "#eeeeee", "edgecolor": "#777777"},
    }
)
_LAYER_INCHES, _LETTER_INCHES, _LINE_INCHES, _GAP_INCHES = 1.25, 0.072, 0.13, 0.45
_SWEEPS = 8


class Node(NamedTuple):
    label: str
    layer: int
    style: str


class Arrow(NamedTuple):
    source: int
    target: int
    probability: float
    label: str = ""
    is_dashed: bool = False
    is_stressed: bool = False


class Picture(NamedTuple):
    title: str
    axis: str  # what the layers mean
    ticks: dict[int, str]
    nodes: dict[int, Node]
    arrows: list[Arrow]


def render(picture: Picture) -> Figure:
    lines = [node.label.split("\n") for node in picture.nodes.values()]
    step = _GAP_INCHES + _LETTER_INCHES * max(len(line) for label in lines for line in label)
    rise = _LAYER_INCHES + _LINE_INCHES * (max(map(len, lines)) - 2)
    layers = _ordered_layers(picture)
    width = max(6.0, step * max(map(len, layers.values())))
    places = {
        node: np.array([width * (place + 0.5) / len(members), rise * layer])
        for layer, members in layers.items()
        for place, node in enumerate(members)
    }
    height = rise * (max(layers) + 0.8)
    figure = Figure((width, height), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1), frame_on=False, ylabel=picture.axis)
    axes.set(xlim=(0, width), ylim=(-0.4 * rise, height - 0.4 * rise), xticks=[])
    axes.set_yticks([rise * layer for layer in picture.ticks], picture.ticks.values())
    axes.set_title(picture.title, fontsize=10, parse_math=False)
    boxes = {
        number: axes.text(
            *places[number],
            node.label,
            ha="center",
            va="center",
            fontsize=8,
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.35"} | STYLES[node.style],
            zorder=4,
        ).get_bbox_patch()
        for number, node in picture.nodes.items()
    }
    figure.draw_without_rendering()  # gives the boxes their size, at which the arrows stop
    taken = list(places.values())
    for arrow in picture.arrows:
        start, end = places[arrow.source], places[arrow.target]
        is_straight = np.isclose(end[1] - start[1], rise)
        bend = 0.0 if is_straight else min(0.25, 0.7 * rise / float(np.hypot(*(end - start))))
        axes.add_patch(
            FancyArrowPatch(
                tuple(start),
                tuple(end),
                patchA=boxes[arrow.source],
                patchB=boxes[arrow.target],
                connectionstyle=f"arc3,rad={bend}",
                arrowstyle="-|>",
                mutation_scale=9,
                linewidth=0.5 + 2 * arrow.probability + arrow.is_stressed,
                linestyle="--" if arrow.is_dashed else "-",
                color=STYLES["solution"]["edgecolor"] if arrow.is_stressed else "#888888",
                zorder=1 + arrow.is_stressed,
            )
        )
        if arrow.label:
            _label(axes, arrow.label, start, end, bend, taken)
    used = [name for name in STYLES if name in {node.style for node in picture.nodes.values()}]
    if handles := [Patch(label=name, **STYLES[name]) for name in used if name]:  # type: ignore[arg-type]
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False}
        axes.legend(handles=handles, ncols=len(handles), **place)
    return figure


def _label(
    axes: Axes, text: str, start: np.ndarray, end: np.ndarray, bend: float, taken: list[np.ndarray]
) -> None:
    """Put the text at the point of the arc that is farthest from all other text."""
    control = (start + end) / 2 + bend * (end - start)[::-1] * (1, -1)
    along = np.linspace(0.25, 0.75, 11)[:, None]
    points = (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end
    gaps = (points[:, None] - np.array(taken)) / (0.1 + _LETTER_INCHES * len(text), 0.2)
    taken.append(points[np.hypot(*gaps.T).min(axis=0).argmax()])
    box = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none"}
    axes.text(*taken[-1], text, ha="center", va="center", fontsize=7, bbox=box, parse_math=False)


def _ordered_layers(picture: Picture) -> dict[int, list[int]]:
    """Each node moves towards the mean place of its neighbours, which undoes most crossings."""
    layers, neighbours = defaultdict(list), defaultdict(list)
    for number, node in picture.nodes.items():
        layers[node.layer].append(number)
    for source, target, *_ in picture.arrows:
        neighbours[source].append(target)
        neighbours[target].append(source)
    places = dict.fromkeys(picture.nodes, 0.5)
    for sweep in range(_SWEEPS):
        for layer in sorted(layers, reverse=sweep % 2 == 1):
            members = layers[layer]
            members.sort(key=lambda n: statistics.fmean(places[m] for m in neighbours[n] or [n]))
            places |= {node: (place + 0.5) / len(members) for place, node in enumerate(members)}
    return layers
