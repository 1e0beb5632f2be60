"""Programs in slots, each with what is known of its results.

A (program, case) pair runs at most once. A child also keeps its parent's results when its edits
cannot have changed them: each instruction is marked if any of those runs reached it.
"""

from typing import Any, NamedTuple

import numpy as np

from phylolex.evo.arrays import Indices, Records
from phylolex.evo.jit import inline
from phylolex.evo.lanes import LANES, bit_and, lane_matrix, load, store
from phylolex.evo.programs.edits import INSERT, NEW_ARGUMENT, apply_edit
from phylolex.evo.programs.jumps import shapes_blocks
from phylolex.evo.programs.words import OPERATION, REACHED, USED_BITS, Code

_STATE = np.dtype(
    [
        ("runs", np.int32),  # on training cases, by this program and those it has its results from
        ("stumble", np.int32),  # the testing case that it, or else an ancestor, last failed
        ("is_refuted", np.bool_),  # whether it failed that case itself
    ],
    align=True,
)


class Pool(NamedTuple):
    code: Code
    lengths: Indices
    known: Code  # [slot, page]: the training cases that have been run, one bit each
    passes: Code
    states: Records


def make_pool(slots: int, max_length: int, pages: int) -> Pool:
    known = np.zeros((slots, pages), np.int64)
    code = lane_matrix(slots, max_length, np.int64)
    return Pool(code, np.zeros(slots, np.int32), known, known.copy(), np.zeros(slots, _STATE))


@inline
def inherit(pool: Pool, parent: int, slot: int) -> None:
    """Copy a program and its results. A negative parent is the empty program."""
    if parent < 0:
        pool.lengths[slot] = pool.states[slot]["stumble"] = 0
        forget(pool, slot)
        return
    pool.lengths[slot], pool.states[slot] = pool.lengths[parent], pool.states[parent]
    for block in range((pool.lengths[slot] + LANES - 1) // LANES):
        store(pool.code, slot, block, load(pool.code, parent, block))
    for page in range(pool.known.shape[1]):
        pool.known[slot, page] = pool.known[parent, page]
        pool.passes[slot, page] = pool.passes[parent, page]


@inline
def forget(pool: Pool, slot: int) -> None:
    state = pool.states[slot]
    state["runs"], state["is_refuted"] = 0, False
    for page in range(pool.known.shape[1]):
        pool.known[slot, page] = pool.passes[slot, page] = 0
    for block in range((pool.lengths[slot] + LANES - 1) // LANES):
        store(pool.code, slot, block, bit_and(load(pool.code, slot, block), ~REACHED))


@inline
def change(pool: Pool, slot: int, edit: Any) -> None:
    state = pool.states[slot]
    is_stale = (state["runs"] or state["is_refuted"]) and _may_matter(pool, slot, edit)
    pool.lengths[slot] = apply_edit(pool.code, slot, pool.lengths[slot], edit)
    if is_stale:
        forget(pool, slot)


@inline
def _may_matter(pool: Pool, slot: int, edit: Any) -> bool:
    kind, start, new = edit["kind"], edit["position"], edit["new"]
    if kind == NEW_ARGUMENT:
        old = pool.code[slot, start]
        return bool(old & REACHED and (old ^ new) & USED_BITS[old & OPERATION])
    if kind == INSERT:
        return bool(pool.code[slot, start] & REACHED) or shapes_blocks(new)
    matters = shapes_blocks(new)
    for at in range(start, start + edit["length"]):
        matters |= bool(pool.code[slot, at] & REACHED) | shapes_blocks(pool.code[slot, at])
    return matters
