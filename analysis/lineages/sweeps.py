"""Sweeps over a tree with one root. The root is taxon 0, and each `parent` precedes its child."""

import numpy as np

from phylolex.evo.jit import kernel


@kernel
def add_up_subtrees(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Adds to each value, in place, those of the taxon's descendants."""
    for taxon in range(len(parent) - 1, 0, -1):
        values[parent[taxon]] += values[taxon]
    return values


@kernel
def add_up_lineages(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Adds to each value, in place, those of the taxon's ancestors."""
    for taxon in range(1, len(parent)):
        values[taxon] += values[parent[taxon]]
    return values


@kernel
def squared_deviations(
    parent: np.ndarray, lengths: np.ndarray, groups: np.ndarray, centre: float
) -> float:
    """The sum of (distance - centre)² over all pairs of the living.

    A row of `groups` has the count of the living below a taxon, their mean distance to it, and
    their squared deviations from that. It starts as the taxon alone, and takes in each child's.
    No term is negative, so nothing cancels, however long the branches are (Chan's update).
    """
    total = 0.0
    for taxon in range(len(parent) - 1, 0, -1):
        above = parent[taxon]
        count, mean, spread = groups[taxon, 0], groups[taxon, 1] + lengths[taxon], groups[taxon, 2]
        others, their_mean, their_spread = groups[above, 0], groups[above, 1], groups[above, 2]
        pairs, gap, offset = count * others, mean - their_mean, mean + their_mean - centre
        total += others * spread + count * their_spread + pairs * offset * offset
        groups[above, 0] += count
        groups[above, 1] += gap * (count / (count + others))
        groups[above, 2] += spread + gap * gap * pairs / (count + others)
    return total
