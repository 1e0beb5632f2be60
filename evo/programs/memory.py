"""The machine's memory, for a *page* of up to 64 cases at once.

A cell holds the number of a row of `values`, which has one lane a case. Results go to fresh rows,
so copying a cell copies one number, and a saved memory stays valid.

A row of `memories` is working, output and global memory, each of whole blocks.
"""

from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.jit import inline
from phylolex.evo.lanes import (
    LANES,
    blocks_for,
    differ,
    equal,
    highest_bit,
    load,
    lowest_bit,
    store,
    store_where,
)
from phylolex.evo.programs.program import ARGUMENT_LIMIT
from phylolex.evo.programs.words import CELLS

# Rows of `values`. An absent cell reads as 0, and ZERO is the lowest row of a present one.
ABSENT, ZERO, CONSTANTS = 0, 1, 2
ONE = CONSTANTS + ARGUMENT_LIMIT + 1
# Each case's last submission, and how many steps fewer than its path it has left.
ANSWER, ANSWER_VALUE, LAG, FIRST_PAGE = range(CONSTANTS + CELLS, CONSTANTS + CELLS + 4)

_PART = blocks_for(CELLS)
WORKING, OUTPUT, GLOBAL, END = (part * _PART for part in range(4))
NOW, BLANK = 0, 1
"""The first two rows of `memories`. The others are saves."""


@inline
def blocks_of(lanes: int) -> tuple[int, int]:
    return lowest_bit(lanes) >> 3, (highest_bit(lanes) >> 3) + 1


@inline
def read(memories: Indices, cell: int) -> int:
    row: int = max(memories[NOW, cell], ZERO)
    memories[NOW, cell] = row
    return row


@inline
def copy(memories: Indices, source: int, target: int, start: int, end: int) -> None:
    for block in range(start, end):
        store(memories, target, block, load(memories, source, block))


@inline
def overlay(memories: Indices, upper: int, part: int) -> None:
    """Copy the present cells of one part of memory to another."""
    for block in range(_PART):
        cells = load(memories, NOW, upper + block)
        store_where(memories, NOW, part + block, differ(cells, ABSENT), cells)


@inline
def has_same_cells(memories: Indices, save: int) -> bool:
    """Whether the same cells are present now as in the save."""
    mismatch = 0
    for block in range(END):
        now, then = load(memories, NOW, block), load(memories, save, block)
        mismatch |= equal(now, ABSENT) ^ equal(then, ABSENT)
    return mismatch == 0


@inline
def blend(
    values: Floats, memories: Indices, save: int, lanes: int, joining: int, own: int, free: int
) -> int:
    """Give a save, which serves `lanes`, what the joining lanes have in memory now.

    Its cells that are rows from `own` on are its alone, and may change. It takes more from `free`
    on, and the next free one is returned.
    """
    for part in range(0, END, _PART):
        changed = 0
        for block in range(_PART):
            now, then = load(memories, NOW, part + block), load(memories, save, part + block)
            changed |= differ(now, then) << block * LANES
        while changed:
            cell = part * LANES + lowest_bit(changed)
            changed &= changed - 1
            row = memories[save, cell]
            if row < own:
                for block in range(*blocks_of(lanes)):
                    store(values, free, block, load(values, row, block))
                memories[save, cell] = row = free
                free += 1
            for block in range(*blocks_of(joining)):
                theirs = load(values, memories[NOW, cell], block)
                store_where(values, row, block, joining >> block * LANES, theirs)
    return free
