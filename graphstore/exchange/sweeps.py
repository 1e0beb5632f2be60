"""The loops of an import that arrays alone cannot do."""

import numpy as np

from phylolex.evo.jit import kernel


@kernel
def depths(starts: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, int]:
    """The longest path from a root to each taxon, and a taxon on a cycle or else -1.

    Taxa are in any order, and the parents of taxon t are `parents[starts[t]:starts[t + 1]]`.
    """
    unseen, on_path = -1, -2
    depth = np.full(len(starts) - 1, unseen)
    next_edge, path = starts[:-1].copy(), np.empty(len(depth), np.int64)
    for first in range(len(depth)):
        if depth[first] != unseen:
            continue
        top, path[0], depth[first] = 0, first, on_path
        while top >= 0:
            taxon = path[top]
            if next_edge[taxon] == starts[taxon + 1]:
                deepest = -1
                for edge in range(starts[taxon], starts[taxon + 1]):
                    deepest = max(deepest, depth[parents[edge]])
                depth[taxon] = deepest + 1
                top -= 1
                continue
            parent = parents[next_edge[taxon]]
            next_edge[taxon] += 1
            if depth[parent] == on_path:
                return depth, parent
            if depth[parent] == unseen:
                top += 1
                path[top], depth[parent] = parent, on_path
    return depth, -1


@kernel
def digests(words: np.ndarray, starts: np.ndarray, seed: int) -> np.ndarray:
    """A 64-bit hash of each run of words. Stored ids depend on it, so it must never change."""
    found = np.empty(len(starts) - 1, np.uint64)
    for row in range(len(found)):
        state = np.uint64(seed)
        for at in range(starts[row], starts[row + 1]):
            # SplitMix64's step and finaliser, with the word folded in.
            state = (state + np.uint64(0x9E3779B97F4A7C15)) ^ np.uint64(words[at])
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        found[row] = state
    return found
