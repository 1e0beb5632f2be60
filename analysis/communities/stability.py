"""Which phenotypes can live together under lexicase selection."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from phylolex.analysis.communities.pools import (
    DONE,
    WORK_BUDGET,
    Pools,
    after_failure,
    drop,
    gather,
    has,
    make_pools,
    put_row,
    share_out,
)
from phylolex.evo.arrays import Indices
from phylolex.evo.jit import inline, kernel, shared

# Probabilities that are equal on paper may differ by this share after rounding.
_ROUNDING = 1e-12


def least_probability(settings: Mapping[str, Any]) -> float:
    """The selection probability P at which (1 - (1 - P)^population)^generations = threshold."""
    risk = -math.expm1(math.log(settings["threshold"]) / settings["generations"])
    least = -math.expm1(math.log(risk) / settings["population"]) if risk else 1.0
    return max(least * (1 - _ROUNDING), math.ulp(0.0))


def stable_members(scores: np.ndarray, least: float, advice: str) -> Indices:
    """Which of these distinct rows stay."""
    rows = np.arange(len(scores), dtype=np.int32)
    pools = make_pools(*scores.shape)
    while (outcome := _stabilise_all(pools, scores, rows, least)) != DONE:
        pools = after_failure(pools, outcome, advice)
    return rows[np.unpackbits(pools.present.view(np.uint8), count=len(rows), bitorder="little") > 0]


@kernel
def _stabilise_all(pools: Pools, scores: np.ndarray, rows: Indices, least: float) -> int:
    for row in rows:
        put_row(pools, row, scores, row)
    gather(pools, len(rows), 0)
    return stabilise(pools, len(rows), least)


@shared
def stabilise(pools: Pools, count: int, least: float) -> int:
    """Drop members from `present` until each that is left has a probability of `least`."""
    while True:
        outcome = share_out(pools, count, least, WORK_BUDGET)
        if outcome != DONE:
            return outcome
        staying = leaving = 0
        for word in range(len(pools.present)):
            staying |= pools.present[word] & ~pools.undecided[word]
            leaving |= pools.present[word] & pools.undecided[word]
        if not leaving:
            return DONE
        if staying:
            for word in range(len(pools.present)):
                pools.present[word] &= ~pools.undecided[word]
        else:
            drop(pools.present, _least_likely(pools, count))


@inline
def _least_likely(pools: Pools, count: int) -> int:
    lowest, chosen = math.inf, -1
    for member in range(count):
        lowest = min(lowest, pools.shares[member]) if has(pools.present, member) else lowest
    for member in range(count):
        is_lowest = has(pools.present, member) and pools.shares[member] <= lowest * (1 + _ROUNDING)
        if is_lowest and (chosen < 0 or _is_behind_first(pools, member, chosen)):
            chosen = member
    return chosen


@inline
def _is_behind_first(pools: Pools, member: int, other: int) -> bool:
    """A tie goes by the scores, which do not depend on how a network was built."""
    case = 0
    while pools.rows[member, case] == pools.rows[other, case]:
        case += 1
    return bool(pools.rows[member, case] < pools.rows[other, case])
