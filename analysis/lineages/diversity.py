"""How far apart the living are: pairwise distance and evolutionary distinctiveness."""

import numpy as np
lazy import pandas as pd

from phylolex.analysis.lineages.findings import Number, UndefinedError
from phylolex.analysis.lineages.survivors import Crown, Survivors
from phylolex.analysis.lineages.sweeps import add_up_lineages, squared_deviations
from phylolex.graphstore.study import Run
from phylolex.graphstore.tree import Tree


def pairwise_distance(
    crown: Crown, lengths: np.ndarray
) -> tuple[float, Number, float | UndefinedError]:
    """The mean, sum and sample variance.

    `lengths` has the length of the edge above each taxon, or whether it counts as 1.
    """
    count = int(crown.living_below[0])
    pairs = count * (count - 1) // 2
    crossings = crown.living_below * (count - crown.living_below)
    is_count = lengths.dtype == bool
    total = _exact_sum(crossings[lengths]) if is_count else float((crossings * lengths).sum())
    mean = total / pairs
    if pairs == 1:
        return mean, total, UndefinedError("only two taxa are living")
    groups = np.zeros((len(lengths), 3))
    groups[:, 0] = crown.living
    squares = squared_deviations(crown.parent, lengths.astype(np.float64), groups, mean)
    return mean, total, squares / (pairs - 1)


def _exact_sum(counts: np.ndarray) -> int:
    """In two halves, as a few million taxa can take the whole past 64 bits."""
    return (int((counts >> 32).sum()) << 32) + int((counts & 0xFFFFFFFF).sum())


def distinctiveness_of_living(survivors: Survivors) -> np.ndarray:
    crown, origins = survivors.crown, survivors.origins
    inherited = add_up_lineages(crown.parent, crown.lengths(origins) / crown.living_below)
    own = (survivors.present - origins[crown.positions]) / crown.living_below
    own[0] = 0  # only history below the MRCA sets a taxon apart
    shares: np.ndarray = (inherited + own)[crown.living]
    return shares


def evolutionary_distinctiveness(source: Run | Tree, *, time: Number | None = None) -> pd.DataFrame:
    """The `id` and `distinctiveness` of each living taxon, with `time` as the present.

    That is its fair share of the time since the MRCA (Isaac et al. 2007), as phylotrackpy counts
    it. Where the tree does not define it, the error says why.
    """
    survivors = Survivors.of(source, time)
    try:
        shares = distinctiveness_of_living(survivors)
    except UndefinedError as error:
        raise UndefinedError(f"distinctiveness is undefined: {error}") from None
    ids = survivors.tree.ids[survivors.tree.living]
    frame = pd.DataFrame({"id": ids, "distinctiveness": shares})
    return frame.sort_values("id", ignore_index=True)
