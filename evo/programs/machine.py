"""The SignalGP machine, which runs one program on a page of cases at once.

Cases that have taken the same way share a *path*. Where they disagree, a path is saved for those
that jump, and waits until the rest have finished. Cases that come to the same place later join it,
so the cases that leave a loop one by one go on together. They have fewer steps left than the path
has, by their LAG, and once those are spent their submissions no longer count.
"""

from typing import NamedTuple

import numpy as np

from phylolex.evo.arrays import Floats, Indices, Records
from phylolex.evo.jit import inline, shared
from phylolex.evo.lanes import (
    LANES,
    at_most,
    equal,
    lane_matrix,
    load,
    magnitude,
    minus,
    plus,
    store,
    where,
)
from phylolex.evo.programs import memory
from phylolex.evo.programs import words as op
from phylolex.evo.programs.arithmetic import Blocks, compute, int32, stopped_lanes
from phylolex.evo.programs.jumps import NOWHERE, TARGET
from phylolex.evo.programs.memory import BLANK, END, GLOBAL, NOW, OUTPUT, WORKING, ZERO, blocks_of
from phylolex.evo.programs.program import ARGUMENT_LIMIT
from phylolex.evo.programs.words import CELLS, Code

PAGE = 64
MAX_FRAMES = 256
NO_ANSWER = op.NOP

ANSWER, ANSWER_VALUE, _LAG, FIRST_PAGE = range(memory.FIRST_FREE_ROW, memory.FIRST_FREE_ROW + 4)
# Rows of a page: the operation that answers rightly, its value and how far off that may be.
RIGHT_ANSWER, RIGHT_VALUE, SLACK, FIRST_INPUT = range(4)
_BLENDED_ROWS = 512  # when these run out, paths no longer join

_COUNTERS = ("at", "returns", "caller", "frames", "steps", "fresh", "own", "waiting")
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
    values = lane_matrix(first_fresh + max_steps + _BLENDED_ROWS, PAGE + LANES)
    values[memory.CONSTANTS :][:CELLS] = np.arange(CELLS)[:, None] - ARGUMENT_LIMIT
    values[FIRST_PAGE:first_fresh, :PAGE] = pages.reshape(-1, PAGE)
    saves = np.zeros(BLANK + 1 + max_steps, _SAVE)
    saves["at"][BLANK] = NOWHERE
    memories = lane_matrix(len(saves), END * LANES, np.int32)
    jumps = np.zeros((3, max_length + 1), np.int32)
    return Machine(values, memories, saves, jumps, pages.shape[1], first_fresh, max_steps)


@shared
def run(machine: Machine, code: Code, slot: int, length: int, page: int, lanes: int) -> int:
    """Which of these lanes the program passes. Its jumps must have been resolved.

    It leaves their last submissions in the rows ANSWER and ANSWER_VALUE, and marks each
    instruction that ran as REACHED.
    """
    values, memories, saves, jumps = machine.values, machine.memories, machine.saves, machine.jumps
    cases, asked = FIRST_PAGE + page * machine.page_rows, lanes
    _start(machine, cases, blocks_of(lanes))
    # These name saves: the innermost Routine or Call, the innermost Call, and the next path.
    returns = caller = waiting = saved = BLANK
    at, frames, steps, fresh = 0, 1, machine.max_steps, machine.first_fresh
    blended = fresh + steps
    while True:
        blocks = blocks_of(lanes)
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
            here, at = np.uint64(at), at + 1
            if operation <= op.BREAK or op.DIV <= operation <= op.MOD:
                target, leaving = jumps[TARGET, here], lanes
                if operation <= op.COUNTDOWN:
                    leaving &= stopped_lanes(values, operation, memory.read(memories, a), blocks)
                elif operation == op.BREAK:
                    target = at if target == NOWHERE else jumps[TARGET, target]
                elif operation != op.CLOSE:
                    target = at
                    leaving &= stopped_lanes(values, operation, memory.read(memories, b), blocks)
                    # The lanes may stay together unless the division would make a cell present.
                    c = word >> op.C & op.ARGUMENT
                    if leaving != lanes and memories[NOW, a] and memories[NOW, c]:
                        leaving = 0
                if leaving:
                    save = saves[waiting]
                    joins = save["at"] == target and save["returns"] == returns
                    joins = joins and blended + 3 * CELLS <= len(values)
                    if leaving == lanes and not joins:
                        at = target
                        continue
                    lanes &= _in_time(values, steps, blocks)
                    leaving &= lanes
                    if leaving and joins and memory.has_same_cells(memories, waiting):
                        blended = memory.blend(
                            values, memories, waiting, save["lanes"], leaving, save["own"], blended
                        )
                        _delay(values, leaving, save["steps"] - steps)
                        save["lanes"] |= leaving
                    elif leaving and leaving == lanes:
                        at = target
                        continue
                    elif leaving:
                        saved += 1
                        memory.copy(memories, NOW, saved, WORKING, END)
                        save = saves[saved]
                        save["at"], save["returns"], save["caller"] = target, returns, caller
                        save["frames"], save["steps"], save["fresh"] = frames, steps, fresh
                        save["lanes"], save["own"], save["waiting"] = leaving, blended, waiting
                        waiting = saved
                    lanes ^= leaving
                    if not lanes:
                        break
                    blocks = blocks_of(lanes)
            if operation >= op.SUBMIT:
                row = memory.read(memories, a) if operation < op.FIRST_LABEL else ZERO
                _submit(values, operation, row, lanes, steps, blocks)
            elif operation >= op.TERMINAL or operation == op.COUNTDOWN:
                compute(values, memories, word, fresh, blocks)
                fresh += 1
            elif operation == op.ROUTINE or (operation == op.CALL and frames < MAX_FRAMES):
                saved += 1
                save = saves[saved]
                save["at"], save["returns"], save["caller"] = at, returns, caller
                at, returns = 0, saved
                if operation == op.CALL:
                    memory.copy(memories, NOW, saved, WORKING, GLOBAL)
                    memory.copy(memories, BLANK, NOW, WORKING, GLOBAL)
                    caller, frames = saved, frames + 1
            elif operation == op.RETURN:
                if returns == BLANK:
                    break
                if returns == caller:
                    memory.overlay(memories, OUTPUT, caller, WORKING)
                    memory.copy(memories, caller, NOW, OUTPUT, GLOBAL)
                    frames -= 1
                save = saves[returns]
                at, returns, caller = save["at"], save["returns"], save["caller"]
            else:
                memory.move(memories, operation, a, b, caller)
        if waiting == BLANK:
            return asked & _right_lanes(values, cases, blocks_of(asked))
        # The fresh rows and the saves made since this one belonged to paths that have finished.
        saved, save = waiting, saves[waiting]
        memory.copy(memories, saved, NOW, WORKING, END)
        at, returns, caller = save["at"], save["returns"], save["caller"]
        frames, steps, fresh = save["frames"], save["steps"], save["fresh"]
        lanes, waiting = save["lanes"], save["waiting"]


@inline
def _start(machine: Machine, cases: int, blocks: Blocks) -> None:
    memory.copy(machine.memories, BLANK, NOW, WORKING, END)
    for row in range(FIRST_INPUT, machine.page_rows):
        machine.memories[NOW, ARGUMENT_LIMIT + row - FIRST_INPUT] = cases + row
    for block in range(*blocks):
        store(machine.values, ANSWER, block, NO_ANSWER)
        store(machine.values, _LAG, block, 0)


@inline
def _in_time(values: Floats, steps: int, blocks: Blocks) -> int:
    """The lanes that could pay for the step that left the path with this many."""
    lanes = 0
    for block in range(*blocks):
        lanes |= at_most(load(values, _LAG, block), steps) << block * LANES
    return lanes


@inline
def _delay(values: Floats, lanes: int, steps: int) -> None:
    for block in range(*blocks_of(lanes)):
        lag = load(values, _LAG, block)
        store(values, _LAG, block, where(lanes >> block * LANES, plus(lag, steps), lag))


@inline
def _submit(values: Floats, answer: int, row: int, lanes: int, steps: int, blocks: Blocks) -> None:
    for block in range(*blocks):
        ours = lanes >> block * LANES & at_most(load(values, _LAG, block), steps)
        number = load(values, row, block)
        number = int32(number) if answer == op.ECHO else number
        store(values, ANSWER, block, where(ours, answer, load(values, ANSWER, block)))
        store(values, ANSWER_VALUE, block, where(ours, number, load(values, ANSWER_VALUE, block)))


@inline
def _right_lanes(values: Floats, cases: int, blocks: Blocks) -> int:
    right = 0
    for block in range(*blocks):
        error = minus(load(values, ANSWER_VALUE, block), load(values, cases + RIGHT_VALUE, block))
        is_near = at_most(magnitude(error), load(values, cases + SLACK, block))
        is_apt = equal(load(values, ANSWER, block), load(values, cases + RIGHT_ANSWER, block))
        right |= (is_near & is_apt) << block * LANES
    return right
