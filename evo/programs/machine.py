"""The SignalGP machine, which runs one program on a *page* of up to 64 cases at once.

A memory cell holds the number of a row of `values`, which has one lane a case. Results go to fresh
rows and no row changes, so copying a cell copies one number, and a saved memory stays valid.

Cases that have taken the same way share a *path*. Where they disagree, the path is saved for those
that leave, and is taken up again when the rest have finished.
"""

from typing import Any, NamedTuple

import numpy as np

from phylolex.evo.arrays import Floats, Indices, Records
from phylolex.evo.jit import inline, shared
from phylolex.evo.lanes import (
    LANES,
    at_most,
    blocks_for,
    differ,
    equal,
    highest_bit,
    lane_matrix,
    less,
    load,
    lowest_bit,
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
from phylolex.evo.programs.jumps import NOWHERE, TARGET
from phylolex.evo.programs.program import ARGUMENT_LIMIT
from phylolex.evo.programs.words import CELLS, Code

PAGE = 64
MAX_FRAMES = 256
NO_ANSWER = op.NOP

# Rows of `values`. An absent cell reads as 0, and ZERO is the lowest row of a present one.
_ABSENT, _ZERO, _CONSTANTS = 0, 1, 2
_ONE = _CONSTANTS + ARGUMENT_LIMIT + 1
ANSWER, ANSWER_VALUE, FIRST_PAGE = range(_CONSTANTS + CELLS, _CONSTANTS + CELLS + 3)
# Rows of a page: the operation that answers rightly, its value and how far off that may be.
RIGHT_ANSWER, RIGHT_VALUE, SLACK, FIRST_INPUT = range(4)

# A row of `memories` is working, output and global memory, each of whole blocks.
_BLOCKS = blocks_for(CELLS)
_WORKING, _OUTPUT, _GLOBAL = (part * _BLOCKS for part in range(3))
_NOW, _BLANK = 0, 1
_COUNTERS = (
    "at",
    "returns",
    "caller",
    "frames",
    "steps",
    "fresh",
    "answer",
    "answer_row",
    "waiting",
)
_SAVE = np.dtype([("lanes", np.int64), *((name, np.int32) for name in _COUNTERS)], align=True)


class Machine(NamedTuple):
    values: Floats
    memories: Indices
    saves: Records  # what else goes with each saved row of `memories`
    jumps: Indices
    page_rows: int
    first_fresh: int
    max_steps: int


def make_machine(pages: Floats, max_length: int, max_steps: int) -> Machine:
    """`pages` is indexed by page, row and lane."""
    first_fresh = FIRST_PAGE + pages.shape[0] * pages.shape[1]
    # A step makes at most one row and one save. The spare block spreads rows over the cache.
    values = lane_matrix(first_fresh + max_steps, PAGE + LANES)
    values[_CONSTANTS : _CONSTANTS + CELLS] = np.arange(CELLS)[:, None] - ARGUMENT_LIMIT
    values[FIRST_PAGE:first_fresh, :PAGE] = pages.reshape(-1, PAGE)
    return Machine(
        values,
        lane_matrix(_BLANK + 1 + max_steps, 3 * _BLOCKS * LANES, np.int32),
        np.zeros(_BLANK + 1 + max_steps, _SAVE),
        np.zeros((3, max_length + 1), np.int32),
        pages.shape[1],
        first_fresh,
        max_steps,
    )


@shared
def run(machine: Machine, code: Code, slot: int, length: int, page: int, lanes: int) -> int:
    """Which of these lanes the program passes. Its jumps must have been resolved.

    It leaves their last submissions in the rows ANSWER and ANSWER_VALUE, and marks each
    instruction that ran as REACHED.
    """
    values, memories, saves, jumps = machine.values, machine.memories, machine.saves, machine.jumps
    cases, asked = FIRST_PAGE + page * machine.page_rows, lanes
    _copy(memories, _BLANK, _NOW, 0, 3 * _BLOCKS)
    for row in range(FIRST_INPUT, machine.page_rows):
        memories[_NOW, ARGUMENT_LIMIT + row - FIRST_INPUT] = cases + row
    # `returns` is the save of the innermost Routine or Call, and `caller` that of the Call.
    at, returns, caller, frames = 0, _BLANK, _BLANK, 1
    steps, fresh, answer, answer_row = machine.max_steps, machine.first_fresh, NO_ANSWER, _ZERO
    saved = waiting = _BLANK
    while True:
        blocks = _blocks_of(lanes)
        while steps:
            if at >= length:
                at = jumps[TARGET, length] if at == length else at
            if at < length:
                word = code[slot, np.uint64(at)]
                code[slot, np.uint64(at)] = word | op.REACHED
                steps -= 1
            else:
                word = op.RETURN
                steps -= returns == caller  # only a frame pays for running off the end
            operation = word & op.OPERATION
            a, b = word >> op.A & op.ARGUMENT, word >> op.B & op.ARGUMENT
            c = word >> op.C & op.ARGUMENT
            here, at = np.uint64(at), at + 1
            if operation <= op.COUNTDOWN or op.DIV <= operation <= op.MOD:
                is_division = operation > op.COUNTDOWN
                tested = _read(memories, b if is_division else a)
                leaving = lanes & _stopping(values, operation, tested, blocks)
                target = at if is_division else jumps[TARGET, here]
                if leaving == lanes:
                    at = target
                    continue
                # A division that is skipped leaves no trace, unless it would make a cell present.
                if leaving and not (is_division and memories[_NOW, a] and memories[_NOW, c]):
                    saved += 1
                    _copy(memories, _NOW, saved, 0, 3 * _BLOCKS)
                    save = saves[saved]
                    save["at"], save["returns"], save["caller"] = target, returns, caller
                    save["frames"], save["steps"], save["fresh"] = frames, steps, fresh
                    save["answer"], save["answer_row"] = answer, answer_row
                    save["lanes"], save["waiting"], waiting = leaving, waiting, saved
                    lanes ^= leaving
                    blocks = _blocks_of(lanes)
            if operation >= op.SUBMIT:
                answer = operation
                answer_row = _read(memories, a) if operation < op.FIRST_LABEL else _ZERO
            elif operation >= op.TERMINAL or operation == op.COUNTDOWN:
                _compute(values, memories, word, fresh, blocks)
                fresh += 1
            elif operation >= op.FULL_TO_GLOBAL:
                _move(memories, operation, a, b, caller)
            elif operation == op.CLOSE:
                at = jumps[TARGET, here]
            elif operation == op.BREAK:
                loop = jumps[TARGET, here]
                at = at if loop == NOWHERE else jumps[TARGET, loop]
            elif operation == op.ROUTINE or (operation == op.CALL and frames < MAX_FRAMES):
                saved += 1
                save = saves[saved]
                save["at"], save["returns"], save["caller"] = at, returns, caller
                at, returns = 0, saved
                if operation == op.CALL:
                    _copy(memories, _NOW, saved, _WORKING, _GLOBAL)
                    _copy(memories, _BLANK, _NOW, _WORKING, _GLOBAL)
                    caller, frames = saved, frames + 1
            elif operation == op.RETURN:
                if returns == _BLANK:
                    break
                if returns == caller:
                    _overlay(memories, _OUTPUT, caller, _WORKING)
                    _copy(memories, caller, _NOW, _OUTPUT, _GLOBAL)
                    frames -= 1
                save = saves[returns]
                at, returns, caller = save["at"], save["returns"], save["caller"]
        _submit(values, answer, answer_row, lanes)
        if waiting == _BLANK:
            return asked & _right_lanes(values, cases, asked)
        # All rows and saves made since this one belonged to paths that have finished.
        saved, save = waiting, saves[waiting]
        _copy(memories, saved, _NOW, 0, 3 * _BLOCKS)
        at, returns, caller = save["at"], save["returns"], save["caller"]
        frames, steps, fresh = save["frames"], save["steps"], save["fresh"]
        answer, answer_row = save["answer"], save["answer_row"]
        lanes, waiting = save["lanes"], save["waiting"]


@inline
def _blocks_of(lanes: int) -> tuple[int, int]:
    return lowest_bit(lanes) >> 3, (highest_bit(lanes) >> 3) + 1


@inline
def _read(memories: Indices, cell: int) -> int:
    row: int = max(memories[_NOW, cell], _ZERO)
    memories[_NOW, cell] = row
    return row


@inline
def _copy(memories: Indices, source: int, target: int, start: int, end: int) -> None:
    for block in range(start, end):
        store(memories, target, block, load(memories, source, block))


@inline
def _overlay(memories: Indices, upper: int, lower_save: int, part: int) -> None:
    """Set a part of memory to its saved cells, with the present cells of `upper` over them."""
    for block in range(_BLOCKS):
        cells, beneath = (
            load(memories, _NOW, upper + block),
            load(memories, lower_save, part + block),
        )
        store(memories, _NOW, part + block, where(differ(cells, _ABSENT), cells, beneath))


@inline
def _move(memories: Indices, operation: int, a: int, b: int, caller: int) -> None:
    if operation == op.FULL_TO_GLOBAL:
        _overlay(memories, _WORKING, _NOW, _GLOBAL)
    elif operation == op.FULL_TO_WORKING:
        _overlay(memories, _GLOBAL, _NOW, _WORKING)
    elif operation == op.SET:
        memories[_NOW, a] = _CONSTANTS + b
    elif operation == op.COPY:
        memories[_NOW, b] = _read(memories, a)
    elif operation == op.SWAP:
        memories[_NOW, b], memories[_NOW, a] = _read(memories, a), _read(memories, b)
    elif operation == op.FROM_INPUT:
        # A frame's input is its caller's working memory, which cannot change until it returns.
        memories[_NOW, b] = max(memories[caller, a], _ZERO)
    elif operation == op.TO_OUTPUT:
        memories[_NOW, _OUTPUT * LANES + b] = _read(memories, a)
    elif operation == op.TO_GLOBAL:
        memories[_NOW, _GLOBAL * LANES + b] = _read(memories, a)
    else:
        memories[_NOW, b] = _read(memories, _GLOBAL * LANES + a)


@inline
def _int32(number: Any) -> Any:
    whole = plus(truncated(number), 0.0)  # an integer has no negative zero
    return where(less(magnitude(whole), 2.0**31), whole, -(2.0**31))


@inline
def _stopping(values: Floats, operation: int, row: int, blocks: tuple[int, int]) -> int:
    """The lanes on which a block is skipped, or a division does nothing."""
    if row == _ZERO:
        return -1
    # Each of the three tests is for a closed range.
    high = np.nextafter(1.0, 0.0) if operation == op.MOD else 0.0
    low = -np.inf if operation == op.COUNTDOWN else -high
    lanes = 0
    for block in range(*blocks):
        number = load(values, row, block)
        lanes |= (at_most(spread(low), number) & at_most(number, high)) << block * LANES
    return lanes


@inline
def _compute(
    values: Floats, memories: Indices, word: int, result: int, blocks: tuple[int, int]
) -> None:
    operation, a = word & op.OPERATION, word >> op.A & op.ARGUMENT
    left, right, cell = _read(memories, a), _ZERO if operation == op.NOT else _ONE, a
    if operation >= op.ADD:
        right, cell = _read(memories, word >> op.B & op.ARGUMENT), word >> op.C & op.ARGUMENT
    before, memories[_NOW, cell] = memories[_NOW, cell], result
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
            x, y = _int32(x), _int32(y)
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


@inline
def _submit(values: Floats, answer: int, row: int, lanes: int) -> None:
    for block in range(*_blocks_of(lanes)):
        ours, number = lanes >> block * LANES, load(values, row, block)
        number = _int32(number) if answer == op.ECHO else number
        store(values, ANSWER, block, where(ours, answer, load(values, ANSWER, block)))
        store(values, ANSWER_VALUE, block, where(ours, number, load(values, ANSWER_VALUE, block)))


@inline
def _right_lanes(values: Floats, cases: int, lanes: int) -> int:
    right = 0
    for block in range(*_blocks_of(lanes)):
        error = minus(load(values, ANSWER_VALUE, block), load(values, cases + RIGHT_VALUE, block))
        is_near = at_most(magnitude(error), load(values, cases + SLACK, block))
        is_apt = equal(load(values, ANSWER, block), load(values, cases + RIGHT_ANSWER, block))
        right |= (is_near & is_apt) << block * LANES
    return right
