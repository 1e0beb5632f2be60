"""The operations that compute, on the blocks of a page that hold running cases."""

from typing import Any

import numpy as np

from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.jit import inline
from phylolex.evo.lanes import (
    LANES,
    at_most,
    equal,
    less,
    load,
    magnitude,
    minus,
    over,
    plus,
    spread,
    store,
    times,
    truncated,
    where,
)
from phylolex.evo.programs import words as op
from phylolex.evo.programs.memory import NOW, ONE, ZERO, read

type Blocks = tuple[int, int]

_JUST_UNDER_ONE = np.nextafter(1.0, 0.0)


@inline
def int32(number: Any) -> Any:
    whole = plus(truncated(number), 0.0)  # an integer has no negative zero
    return where(less(magnitude(whole), 2.0**31), whole, -(2.0**31))


@inline
def stopped_lanes(values: Floats, operation: int, row: int, blocks: Blocks) -> int:
    """The lanes on which this value makes an opener skip its block, or a division do nothing."""
    if row == ZERO:
        return -1
    high = _JUST_UNDER_ONE if operation == op.MOD else 0.0
    low = -np.inf if operation == op.COUNTDOWN else -high
    lanes = 0
    for block in range(*blocks):
        number = load(values, row, block)
        lanes |= (at_most(spread(low), number) & at_most(number, high)) << block * LANES
    return lanes


@inline
def compute(values: Floats, memories: Indices, word: int, result: int, blocks: Blocks) -> None:
    """Put an instruction's result in that row, and the row in its cell."""
    operation, a = word & op.OPERATION, word >> op.A & op.ARGUMENT
    left, right, cell = read(memories, a), ZERO if operation == op.NOT else ONE, a
    if operation >= op.ADD:
        right, cell = read(memories, word >> op.B & op.ARGUMENT), word >> op.C & op.ARGUMENT
    before, memories[NOW, cell] = memories[NOW, cell], result
    if operation >= op.GREATER:
        left, right = right, left
    for block in range(*blocks):
        x, y = load(values, left, block), load(values, right, block)
        if operation == op.TERMINAL:
            z = spread((word >> op.TAG & op.LARGEST_TAG) / op.LARGEST_TAG)
        elif operation in (op.ADD, op.INC):
            z = plus(x, y)
        elif operation in (op.SUB, op.DEC, op.COUNTDOWN):
            z = minus(x, y)
        elif operation == op.MULT:
            z = times(x, y)
        elif operation == op.DIV:
            z = where(equal(y, 0.0), load(values, before, block), over(x, y))
        elif operation == op.MOD:
            # A quotient of 32-bit integers is never rounded up to a whole number.
            x, y = int32(x), int32(y)
            remainder = minus(x, times(truncated(over(x, y)), y))
            z = where(equal(y, 0.0), load(values, before, block), remainder)
        elif operation in (op.EQUAL, op.NOT):
            z = where(equal(x, y), spread(1.0), 0.0)
        elif operation == op.UNEQUAL:
            z = where(equal(x, y), spread(0.0), 1.0)
        elif operation in (op.LESS, op.GREATER):
            z = where(less(x, y), spread(1.0), 0.0)
        else:
            z = where(at_most(x, y), spread(1.0), 0.0)
        store(values, result, block, z)
