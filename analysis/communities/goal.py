"""What a solution is for a network's problem, and whether there can be one."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from phylolex.evo.arrays import Floats
from phylolex.graphstore.tables import score_matrix
lazy from phylolex.evo.problems.catalogue import nk_tables
lazy from phylolex.evo.problems.nk import scores_of


class Goal(NamedTuple):
    best: Floats | int  # on each case
    may_exist: bool


def goal_of(network_settings: dict[str, Any], phenotypes: pa.Table) -> Goal:
    if network_settings["problem"] != "nk":
        return Goal(1, True)
    if network_settings["source"] == "nk":
        has_one = phenotypes["solution"].to_numpy().any()
        return Goal(score_matrix(phenotypes).max(axis=0), bool(has_one))
    # A solution has each site's best entry, and that entry's first bit is the site's own.
    tables = nk_tables(network_settings["problem_settings"])[0]
    best, bits = tables.max(axis=1), tables.argmax(axis=1) >= tables.shape[1] // 2
    return Goal(best, np.array_equal(scores_of(tables, bits[None])[0], best))
