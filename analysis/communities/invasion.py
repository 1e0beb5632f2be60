"""The kernel of exploration: trying every invader on the likeliest unexplored community."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylolex.analysis.communities.neighbours import Neighbours
from phylolex.analysis.communities.pools import DONE, OVER_BUDGET, Pools, gather, has, put_row
from phylolex.analysis.communities.queue import (
    FOUND,
    QUEUED,
    Communities,
    arrive,
    find_or_add,
    take_first,
)
from phylolex.analysis.communities.stability import stabilise
from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.jit import inline, kernel, shared

NEEDS_ROOM, NEEDS_MEASURING = OVER_BUDGET + 1, OVER_BUDGET + 2
# Probability that comes to an explored community waits there for a refresh. These come after
# every step at first, and then whenever the explored part has grown by a sixteenth.
_ALWAYS_FRESH, _REFRESH_BITS = 128, 4
_MOST_SWEEPS, _NEGLIGIBLE = 32, 1e-4  # the latter as a share of the highest priority


class Edges(NamedTuple):
    """The first two are in the order of exploration, and the rest by edge."""

    sources: Indices
    starts: NDArray[np.int64]
    targets: Indices
    invaders: Indices
    probabilities: Floats
    on_demand: NDArray[np.bool_]


@kernel
def explore(
    network: Neighbours,
    found: Communities,
    edges: Edges,
    pools: Pools,
    explored: int,
    until: int,
    least: float,
) -> tuple[int, int]:
    """Go on until that many are explored, or help is needed. Gives the outcome and the count."""
    weights = np.zeros(len(network.scores))
    is_late = np.zeros(len(weights), np.bool_)
    invaders = np.empty(len(weights), np.int32)
    names = np.empty(len(pools.rows), np.int32)
    if explored == 0 and found.counts[QUEUED] == 0:
        arrive(found, 0, 1.0)
    while explored < until and found.counts[QUEUED]:
        source = found.heap[1]
        members = found.members[found.starts[source] : found.starts[source + 1]]
        size, count, edge = len(members), 0, edges.starts[explored]
        for member in members:
            if network.measurable[member]:
                return NEEDS_MEASURING, explored
            for link in range(network.begin[member], network.end[member]):
                invader = network.targets[link]
                if weights[invader] == 0:
                    invaders[count] = invader
                    count += 1
                weights[invader] += network.probabilities[link]
                is_late[invader] |= network.on_demand[link]
        if size >= len(names) or not _has_room(found, edges, explored, count, size):
            return NEEDS_ROOM, explored
        for place, member in enumerate(members):
            names[place] = member
            put_row(pools, place, network.scores, member)
        total = 0.0
        for invader in invaders[:count]:
            names[size] = invader
            put_row(pools, size, network.scores, invader)
            gather(pools, size + 1, size)
            if has(pools.present, size):
                outcome = stabilise(pools, size + 1, least)
                if outcome != DONE:
                    return outcome, explored
                target = _survivors(found, pools, names, size)
                if target != source:
                    edges.targets[edge], edges.invaders[edge] = target, invader
                    edges.probabilities[edge] = weights[invader]
                    edges.on_demand[edge] = is_late[invader]
                    total += weights[invader]
                    edge += 1
            weights[invader], is_late[invader] = 0, False
        for link in range(edges.starts[explored], edge):
            edges.probabilities[link] /= total
        edges.sources[explored], edges.starts[explored + 1] = source, edge
        take_first(found)
        _pass_on(found, edges, explored)
        explored += 1
        if explored <= _ALWAYS_FRESH or (explored & -explored) << _REFRESH_BITS + 1 > explored:
            _refresh(found, edges, explored)
    return DONE, explored


@inline
def _has_room(found: Communities, edges: Edges, explored: int, invaders: int, size: int) -> bool:
    communities = found.counts[FOUND]
    return bool(
        explored + 1 < len(edges.starts)
        and edges.starts[explored] + invaders <= len(edges.targets)
        and communities + invaders + 1 < len(found.starts)
        and found.starts[communities] + invaders * (size + 1) <= len(found.members)
    )


@inline
def _survivors(found: Communities, pools: Pools, names: Indices, size: int) -> int:
    """The community of those present. All but the last of `names`, the invader, are in order."""
    start = found.starts[found.counts[FOUND]]
    end = start
    for place in range(size + 1):
        if has(pools.present, place):
            at = end
            while at > start and found.members[at - 1] > names[place]:
                found.members[at] = found.members[at - 1]
                at -= 1
            found.members[at] = names[place]
            end += 1
    return find_or_add(found, end - start)


@shared
def _pass_on(found: Communities, edges: Edges, step: int) -> None:
    source = edges.sources[step]
    mass, found.masses[source] = found.masses[source], 0
    for edge in range(edges.starts[step], edges.starts[step + 1]):
        arrive(found, edges.targets[edge], mass * edges.probabilities[edge])


@inline
def _refresh(found: Communities, edges: Edges, explored: int) -> None:
    for _ in range(_MOST_SWEEPS if found.counts[QUEUED] else 0):
        negligible, is_settled = _NEGLIGIBLE * found.masses[found.heap[1]], True
        for step in range(explored):
            if found.masses[edges.sources[step]] > negligible:
                _pass_on(found, edges, step)
                is_settled = False
        if is_settled:
            break
