"""Placing a small directed graph in layers (Sugiyama, Tagawa and Toda 1981). Lengths are inches."""

import itertools
import statistics
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from phylolex.evo.arrays import Floats

LETTER, LINE = 0.07, 0.135
_PADDING, _BETWEEN_LAYERS, _BETWEEN_NODES, _BETWEEN_EDGES = 0.14, 0.62, 0.3, 0.14
_LEAST_WIDTH, _SWEEPS = 6.0, 24

type Stop = int | tuple[int, int]
"""A node, or where an edge crosses a layer: the edge's number and the layer."""


class Node(NamedTuple):
    label: str
    layer: int
    style: str


class Layout(NamedTuple):
    size: Floats
    rise: float  # from one layer to the next
    centres: dict[Stop, Floats]
    boxes: dict[Stop, Floats]
    curves: list[Floats]  # by edge: a first point, then three for each cubic Bézier segment


def lay_out(nodes: dict[int, Node], edges: list[tuple[int, int]]) -> Layout:
    layer_of: dict[Stop, int] = {number: node.layer for number, node in nodes.items()}
    boxes: dict[Stop, Floats] = {number: _box(node.label) for number, node in nodes.items()}
    tallest = max(box[1] for box in boxes.values())
    routes: list[list[Stop]] = []
    for number, (source, target) in enumerate(edges):
        first, last = layer_of[source], layer_of[target]
        crossed = range(first, last, 1 if last > first else -1)[1:]
        layer_of |= {(number, layer): layer for layer in crossed}
        boxes |= {(number, layer): np.array([0, tallest]) for layer in crossed}
        routes.append([source, *((number, layer) for layer in crossed), target])
    layers, rise = _ordered(layer_of, routes), tallest + _BETWEEN_LAYERS
    room = {
        stop: box[0] + _BETWEEN_NODES if box[0] else _BETWEEN_EDGES for stop, box in boxes.items()
    }
    width = max(_LEAST_WIDTH, *(sum(map(room.__getitem__, stops)) for stops in layers.values()))
    centres: dict[Stop, Floats] = {}
    for layer, stops in layers.items():
        widths = np.array([room[stop] for stop in stops])
        widths += min((width - widths.sum()) / len(stops), 1)
        places = widths.cumsum() - widths / 2 + (width - widths.sum()) / 2
        centres |= {
            stop: np.array([x, rise * layer]) for stop, x in zip(stops, places, strict=True)
        }
    size = np.array([width, rise * (max(layers) + 1)])
    return Layout(size, rise, centres, boxes, _curves(routes, centres, boxes))


def _box(label: str) -> Floats:
    lines = label.split("\n")
    return np.array([LETTER * max(map(len, lines)) + _PADDING, LINE * len(lines) + _PADDING])


def _ordered(layer_of: dict[Stop, int], routes: list[list[Stop]]) -> dict[int, list[Stop]]:
    """Each stop moves towards its neighbours in the layer before, which undoes most crossings."""
    layers, neighbours = defaultdict(list), defaultdict(list)
    for stop, layer in layer_of.items():
        layers[layer].append(stop)
    for one, other in itertools.chain.from_iterable(map(itertools.pairwise, routes)):
        neighbours[one, layer_of[other] - layer_of[one]].append(other)
        neighbours[other, layer_of[one] - layer_of[other]].append(one)
    places = dict.fromkeys(layer_of, 0.5)
    for side in (1, -1) * (_SWEEPS // 2):
        for layer in sorted(layers, reverse=side == 1):
            stops = layers[layer]
            pulls = {
                stop: [places[other] for other in neighbours[stop, side] or [stop]]
                for stop in stops
            }
            stops.sort(key=lambda stop: statistics.fmean(pulls[stop]))
            places |= {stop: (place + 0.5) / len(stops) for place, stop in enumerate(stops)}
    return layers


def _curves(
    routes: list[list[Stop]], centres: dict[Stop, Floats], boxes: dict[Stop, Floats]
) -> list[Floats]:
    """Edges meet a box on its top or bottom, side by side in the order of where they lead."""

    def side(stop: Stop, other: Stop) -> int:
        return 1 if centres[other][1] >= centres[stop][1] else -1

    users = defaultdict(list)
    for number, route in enumerate(routes):
        for pair in itertools.pairwise(route):
            for stop, other in (pair, pair[::-1]):
                users[stop, side(stop, other)].append((centres[other][0], number))

    def port(stop: Stop, other: Stop, number: int) -> list[Floats]:
        sharing, sign = sorted(users[stop, side(stop, other)]), side(stop, other)
        along = (sharing.index((centres[other][0], number)) + 0.5) / len(sharing) - 0.5
        point = centres[stop] + boxes[stop] * (0.9 * along, sign / 2)
        return [point, point + np.array([0, sign * _BETWEEN_LAYERS / 2])]

    curves = []
    for number, route in enumerate(routes):
        points: list[Floats] = []
        for stop, other in itertools.pairwise(route):
            leaving = port(stop, other, number)
            points += [points[-1], leaving[0]] if points else []  # straight through a layer
            points += [*leaving, *port(other, stop, number)[::-1]]
        curves.append(np.array(points))
    return curves
