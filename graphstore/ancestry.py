"""Sweeps over a tree's edges. They come as positions, in the order of their children."""

import numpy as np

from phylolex.evo.bits import bit_count
from phylolex.evo.jit import kernel


@kernel
def with_ancestors(parents: np.ndarray, children: np.ndarray, marked: np.ndarray) -> np.ndarray:
    for edge in range(len(parents) - 1, -1, -1):
        marked[parents[edge]] |= marked[children[edge]]
    return marked


@kernel
def count_in_forest(parents: np.ndarray, children: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """How many marked taxa each taxon is or leads to, where none has two parents."""
    counts = marked.astype(np.int64)
    for edge in range(len(parents) - 1, -1, -1):
        counts[parents[edge]] += counts[children[edge]]
    return counts


@kernel
def count_distinct(parents: np.ndarray, children: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """As `count_in_forest`, where paths meet again. Each sweep follows 63 marked taxa as bits."""
    counts, bits = np.zeros(len(marked), np.int64), np.zeros(len(marked), np.int64)
    targets, edges = np.nonzero(marked)[0], 0
    for first in range(0, len(targets), 63):
        last = min(first + 63, len(targets)) - 1
        for target in range(first, last + 1):
            bits[targets[target]] = 1 << (target - first)
        while edges < len(children) and children[edges] <= targets[last]:
            edges += 1
        for edge in range(edges - 1, -1, -1):
            bits[parents[edge]] |= bits[children[edge]]
        for taxon in range(targets[last] + 1):
            counts[taxon] += bit_count(bits[taxon])
            bits[taxon] = 0
    return counts


@kernel
def jumps(parent: np.ndarray, depth: np.ndarray, parent_counts: np.ndarray) -> np.ndarray:
    """Each taxon's skew-binary jump pointer, or -1 if it or an ancestor has several parents.

    Jumps and steps to a parent reach any ancestor in a logarithmic number of moves. A jump depends
    on the taxon's ancestors alone, so growth and pruning leave it right, and its length on depth.
    """
    jump = np.full(len(parent), -1)
    for taxon, above in enumerate(parent):
        if above < 0:
            jump[taxon] = taxon
        elif parent_counts[taxon] == 1 and jump[above] >= 0:
            once = jump[above]
            twice = jump[once]
            is_even = depth[above] - depth[once] == depth[once] - depth[twice]
            jump[taxon] = twice if is_even else above
    return jump
