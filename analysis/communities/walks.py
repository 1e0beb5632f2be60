"""Random walks from node 0 of a graph with cycles: exact hitting probabilities, and PageRank."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from phylolex.evo import PhylolexError
from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.jit import kernel

DAMPING = 0.85
_NEGLIGIBLE = 1e-18
MAX_TANGLE = 10_000
"""Nodes in a strongly connected component with a way out. Memory grows with their square."""


class TangleError(PhylolexError):
    """Too many communities all reach each other."""


class Chain(NamedTuple):
    """Node `sources[i]` has the edges from `starts[i]` to `starts[i + 1]`. None is a loop."""

    nodes: int
    sources: Indices
    starts: NDArray[np.int64]
    targets: Indices
    probabilities: Floats

    def matrix(self) -> csr_array:
        """A row for each of `sources`."""
        # scipy would otherwise widen the targets to match, in a copy.
        arrays = self.probabilities, self.targets, self.starts.astype(np.int32)
        return csr_array(arrays, shape=(len(self.sources), self.nodes))

    def stopping_at(self, stops: NDArray[np.bool_]) -> Chain:
        """Without the edges that leave these nodes."""
        degrees, goes_on = np.diff(self.starts), ~stops[self.sources]
        kept, starts = np.repeat(goes_on, degrees), np.append(0, (degrees * goes_on).cumsum())
        return Chain(self.nodes, self.sources, starts, self.targets[kept], self.probabilities[kept])


class Hitting(NamedTuple):
    probabilities: Floats  # that the walk ever visits each node
    closed: list[Indices]  # the sets of two or more nodes that reach each other and nothing else


def hitting(chain: Chain) -> Hitting:
    """Probability flows through the strongly connected components, in topological order."""
    inner = chain.matrix()[:, chain.sources]
    inner.sum_duplicates()
    count, labels = connected_components(inner, connection="strong")
    sizes = np.bincount(labels)
    grouped, bounds = labels.argsort(kind="stable"), np.append(0, sizes.cumsum())
    order = _topological(inner.indptr, inner.indices, labels, grouped, bounds)
    leaks = _leaks(chain, labels)
    mass, closed, done = np.zeros(chain.nodes), [], 0
    mass[0] = 1
    for place in np.flatnonzero(sizes[order] > 1).tolist():
        _pass_on(chain, grouped[bounds[order[done:place]]], mass, mass)
        rows, done = grouped[bounds[order[place]] : bounds[order[place] + 1]], place + 1
        nodes = chain.sources[rows]
        if leaks[rows].any():
            if len(rows) > MAX_TANGLE:
                raise TangleError(
                    f"{len(rows):,} communities all reach each other, and exact probabilities have "
                    f"a limit of {MAX_TANGLE:,}; ask for fewer --nodes"
                )
            from_each = _expected_visits(inner[rows][:, rows].toarray(), leaks[rows])
            visits = mass[nodes] @ from_each
            _pass_on(chain, rows, visits, mass, by_place=True)
            # Each first visit to a node brings the visits that it expects from itself.
            mass[nodes] = visits / from_each.diagonal()
        else:
            mass[nodes] = mass[nodes].sum()
            closed.append(nodes)
    _pass_on(chain, grouped[bounds[order[done:count]]], mass, mass)
    return Hitting(np.minimum(mass, 1, out=mass), closed)


def _expected_visits(steps: Floats, leaks: Floats) -> Floats:
    """The inverse of I - steps, in the place of `steps`, by eliminating half the nodes at a time.

    A row and its leak add up to 1. That spares every subtraction, so the result is accurate
    however little leaks (Grassmann, Taksar and Heyman 1985).
    """
    if len(leaks) == 1:
        steps[0, 0] = 1 / leaks[0]
        return steps
    first, second = np.s_[: len(leaks) // 2], np.s_[len(leaks) // 2 :]
    there, back = steps[first, second], steps[second, first]
    within_first = _expected_visits(steps[first, first], leaks[first] + there.sum(axis=1))
    back[:] = back @ within_first
    steps[second, second] += back @ there
    within_second = _expected_visits(steps[second, second], leaks[second] + back @ leaks[first])
    there[:] = within_first @ there @ within_second
    within_first += there @ back
    back[:] = within_second @ back
    return steps


@kernel
def _topological(
    starts: Indices, targets: Indices, labels: Indices, grouped: np.ndarray, bounds: np.ndarray
) -> Indices:
    waiting = np.zeros(len(bounds) - 1, np.int64)
    for row in range(len(labels)):
        for target in targets[starts[row] : starts[row + 1]]:
            waiting[labels[target]] += labels[target] != labels[row]
    order, ready = np.empty(len(waiting), np.int32), 0
    for label in range(len(waiting)):
        if not waiting[label]:
            order[ready] = label
            ready += 1
    for place in range(len(order)):
        for row in grouped[bounds[order[place]] : bounds[order[place] + 1]]:
            for target in targets[starts[row] : starts[row + 1]]:
                if labels[target] != labels[row]:
                    waiting[labels[target]] -= 1
                    if not waiting[labels[target]]:
                        order[ready] = labels[target]
                        ready += 1
    return order


@kernel
def _leaks(chain: Chain, labels: Indices) -> Floats:
    """Each source's chance of leaving its component in one step."""
    by_node, leaks = np.full(chain.nodes, -1, np.int32), np.zeros(len(labels))
    for row, source in enumerate(chain.sources):
        by_node[source] = labels[row]
    for row in range(len(labels)):
        for edge in range(chain.starts[row], chain.starts[row + 1]):
            leaks[row] += chain.probabilities[edge] * (by_node[chain.targets[edge]] != labels[row])
    return leaks


@kernel
def _pass_on(
    chain: Chain, rows: np.ndarray, visits: Floats, mass: Floats, by_place: bool = False
) -> None:
    for place, row in enumerate(rows):
        amount = visits[place if by_place else chain.sources[row]]
        for edge in range(chain.starts[row], chain.starts[row + 1]):
            mass[chain.targets[edge]] += amount * chain.probabilities[edge]


def pagerank(chain: Chain) -> Floats:
    """With every restart at node 0, also from the nodes that have no edge."""
    matrix = chain.matrix()
    onward = (DAMPING * matrix[:, chain.sources]).T
    walking = (chain.sources == 0).astype(float)
    visits = np.zeros_like(walking)
    while walking.sum() > _NEGLIGIBLE:
        visits += walking
        walking = onward @ walking
    ranks: Floats = DAMPING * (visits @ matrix)
    ranks[0] += 1
    return ranks / ranks.sum()


@kernel
def best_paths(chain: Chain, by_probability: bool) -> tuple[Floats, np.ndarray]:
    """The least cost of a path to each node, and that path's last edge, or -1.

    An edge costs 1, or minus the logarithm of its probability.
    """
    costs, last_edges = np.full(chain.nodes, np.inf), np.full(chain.nodes, -1, np.int32)
    is_stale = np.zeros(chain.nodes, np.bool_)
    costs[0], is_stale[0], has_changed = 0, True, True
    # Sources come in about the order of their costs, so few sweeps are needed.
    while has_changed:
        has_changed = False
        for row, source in enumerate(chain.sources):
            if is_stale[source]:
                is_stale[source], has_changed = False, True
                for edge in range(chain.starts[row], chain.starts[row + 1]):
                    step = -np.log(chain.probabilities[edge]) if by_probability else 1.0
                    cost, target = costs[source] + step, chain.targets[edge]
                    if cost < costs[target]:
                        costs[target], last_edges[target], is_stale[target] = cost, edge, True
    return costs, last_edges
