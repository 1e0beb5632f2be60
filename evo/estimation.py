"""Phylogeny-informed estimates (Lalejini, Moreno, Hernandez and Dolson 2023), without searching.

A taxon's nearest source for a case is itself, or else the nearest source of one of its neighbours.
So one sweep from parents to children gives every ancestor estimate, and a sweep from children to
parents before it gives every relative estimate. The cost is linear in the taxa that hold scores.

On equal distances the last offer stands. The sweeps offer children from youngest to oldest and the
parent last, which picks the source that a breadth-first search would meet first.
"""

from typing import Any

import numpy as np

from phylolex.evo.arrays import CaseBits, Floats, Indices, Records
from phylolex.evo.jit import inline, kernel
from phylolex.evo.lanes import ALL_LANES, LANES, equal, less, load, plus, spread, store, where
from phylolex.evo.phylogeny import NONE

UNLIMITED = 2**30
NOT_FOUND = np.int32(UNLIMITED + 1)


@inline
def parent_row(taxa: Records, taxon: Any) -> int:
    return NONE if taxon["parent"] == NONE else int(taxa[taxon["parent"]]["row"])


@kernel
def estimate(
    taxa: Records,
    holders: Indices,
    known: CaseBits,
    scores: Floats,
    distances: Indices,
    depth: int,
    relatives: bool,
    worst_score: float,
    generation: int,
) -> None:
    if relatives:
        # Pruning takes sources away, so last generation's estimates cannot stand.
        for position in holders:
            _forget(known, distances, taxa[position]["row"])
        for position in holders[::-1]:
            above = parent_row(taxa, taxa[position])
            if above != NONE:
                _offer(scores, distances, taxa[position]["row"], above, depth)
    for position in holders:
        taxon = taxa[position]
        row, above = taxon["row"], parent_row(taxa, taxon)
        if not relatives and taxon["origin_time"] == generation:
            _forget(known, distances, row)
        if taxon["members"]:
            _settle(known, scores, distances, row, worst_score)
        if above != NONE:
            _offer(scores, distances, above, row, depth)


@inline
def _forget(known: CaseBits, distances: Indices, row: int) -> None:
    for block in range(known.shape[1]):
        store(distances, row, block, where(known[row, block], 0, spread(NOT_FOUND)))


@inline
def _settle(known: CaseBits, scores: Floats, distances: Indices, row: int, worst: float) -> None:
    """Mark the row's new evaluations as its own, and give the worst score where none is."""
    for block in range(known.shape[1]):
        distance = where(known[row, block], 0, load(distances, row, block))
        store(distances, row, block, distance)
        store(
            scores, row, block, where(equal(distance, NOT_FOUND), worst, load(scores, row, block))
        )


@inline
def _offer(scores: Floats, distances: Indices, giver: int, taker: int, depth: int) -> None:
    for block in range(scores.shape[1] // LANES):
        offered, held = load(distances, giver, block), load(distances, taker, block)
        taken = less(offered, held) & less(offered, depth)
        store(distances, taker, block, where(taken, plus(offered, 1), held))
        score = where(taken, load(scores, giver, block), load(scores, taker, block))
        store(scores, taker, block, score)


@kernel
def shadowed(
    taxa: Records, holders: Indices, known: CaseBits, cases: int, generation: int
) -> np.ndarray:
    """Which rows no search will reach again, as every way to them passes a score for each case.

    This is what bounds the table when the depth is large or unlimited.
    """
    # The cases that a search can still be looking for when it arrives.
    sought = np.zeros_like(known)
    for position in holders[::-1]:
        taxon = taxa[position]
        row, above = taxon["row"], parent_row(taxa, taxon)
        # A taxon that has just died stands in for its newborn children, which have no row yet.
        if taxon["members"] or taxon["destruction_time"] == generation:
            for block in range(known.shape[1]):
                sought[row, block] = ALL_LANES >> max(0, (block + 1) * LANES - cases)
        if above != NONE:
            _pass_on(sought, known, row, above)
    hidden = np.ones(len(known), np.bool_)
    for position in holders:
        row, above = taxa[position]["row"], parent_row(taxa, taxa[position])
        if above != NONE:
            _pass_on(sought, known, above, row)
        for block in range(known.shape[1]):
            hidden[row] &= sought[row, block] == 0
    return hidden


@inline
def _pass_on(sought: CaseBits, known: CaseBits, row: int, neighbour: int) -> None:
    for block in range(known.shape[1]):
        sought[neighbour, block] |= sought[row, block] & ~known[row, block]


@kernel
def tally(distances: Indices, rows: Indices, cases: int) -> tuple[int, int, int]:
    """Over all individuals: scores taken from another taxon, their summed distance, and misses."""
    estimated = total_distance = missing = 0
    for row in rows:
        for case in range(cases):
            distance = distances[row, case]
            found = distance != NOT_FOUND
            estimated += found & (distance > 0)
            total_distance += distance if found else 0
            missing += not found
    return estimated, total_distance, missing
