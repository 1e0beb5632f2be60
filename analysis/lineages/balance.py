"""How evenly the tree of the living branches."""

import numpy as np

from phylolex.analysis.lineages.survivors import Crown
from phylolex.analysis.lineages.sweeps import add_up_subtrees


def sackin_index(crown: Crown) -> int:
    """For each living taxon, 1 and the branch points between it and the MRCA, added up."""
    descendants = crown.living_below - crown.living
    return int(crown.living_below[0] + descendants[1:][crown.child_counts[1:] > 1].sum())


def colless_like_indices(crown: Crown) -> tuple[float, float]:
    """phylotrackpy's index, and that of Mir et al. (2018) on the tree without unifurcations.

    They differ in which taxon of an unbranched chain gives the chain its weight: the first or
    the last.
    """
    weights = np.log(crown.child_counts + np.e)
    is_first, is_last = crown.child_counts[crown.parent] > 1, crown.child_counts != 1
    families = _families(crown)

    def index(has_weight: np.ndarray) -> float:
        sizes = add_up_subtrees(crown.parent, weights * has_weight)
        return float(sum(_deviations_from_medians(sizes[siblings]) for siblings in families))

    return index(is_first), index(is_last)


def _families(crown: Crown) -> list[np.ndarray]:
    """The children of the branch points: a matrix for each size of family, with a row for each."""
    family_sizes = crown.child_counts[crown.parent]
    children = np.flatnonzero(family_sizes[1:] > 1) + 1
    children = children[np.argsort((family_sizes * len(family_sizes) + crown.parent)[children])]
    starts = np.flatnonzero(np.diff(family_sizes[children], prepend=0))
    return [part.reshape(-1, family_sizes[part[0]]) for part in np.split(children, starts)[1:]]


def _deviations_from_medians(rows: np.ndarray) -> float:
    """The sum of each row's mean absolute deviation. Either middle value serves as the median."""
    middle = rows.shape[1] // 2
    rows.partition(middle, axis=1)
    return float(np.abs(rows - rows[:, middle, None]).sum() / rows.shape[1])
