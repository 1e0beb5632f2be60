"""A program less what cannot affect its submissions, so that more mutants are seen to be alike.

This is a compiler's backward analysis of live variables. A cell's value is live where some way
leads on to a test or a submission that depends on it. Its presence is live where a copy of all
present cells would carry it into a live cell. An instruction that changes nothing live is as good
as a Nop, which takes a step too.
"""

import numpy as np

from phylolex.evo.arrays import Indices
from phylolex.evo.jit import inline
from phylolex.evo.programs import words as op
from phylolex.evo.programs.jumps import NOWHERE, TARGET
from phylolex.evo.programs.words import CELLS, USED_BITS, Code

# A set of cells has a bit for each of working, output and global memory.
_OUTPUT, _GLOBAL = CELLS, 2 * CELLS
_ALL_WORKING = (1 << CELLS) - 1
_ALL_GLOBAL = _ALL_WORKING << _GLOBAL
_VALUES, _PRESENCE = range(2)

# By code: the bit of cell 0 in the memory that a and b are read from, and that is written to, or 0;
# where the written cell is in the word; and the bits that the effect depends on.
_READS_A, _READS_B, _WRITES, _WRITTEN_AT, _USED = range(5)


def _effects() -> Code:
    effects = np.zeros((op.OPERATION + 1, 8), np.int64)
    output, shared = 1 << _OUTPUT, 1 << _GLOBAL
    effects[[op.SET, op.TERMINAL], :_USED] = 0, 0, 1, op.A
    effects[op.INC : op.NOT + 1, :_USED] = 1, 0, 1, op.A
    effects[op.COPY, :_USED] = 1, 0, 1, op.B
    effects[op.FROM_INPUT, :_USED] = 0, 0, 1, op.B
    effects[op.TO_OUTPUT, :_USED] = 1, 0, output, op.B
    effects[op.TO_GLOBAL, :_USED] = 1, 0, shared, op.B
    effects[op.FROM_GLOBAL, :_USED] = shared, 0, 1, op.B
    effects[op.ADD : op.GREATER_OR_EQUAL + 1, :_USED] = 1, 1, 1, op.C
    effects[op.SWAP, :_USED] = 1, 1, 1, op.A
    effects[[op.SUBMIT, op.ECHO], _READS_A] = 1
    effects[:, _USED] = USED_BITS
    effects[op.TERMINAL, _USED] |= -1 << op.TAG
    return effects


_EFFECTS = _effects()


@inline
def distil(code: Code, slot: int, length: int, jumps: Indices, live: Code, essence: Code) -> None:
    """Write to `essence[0]` a program that submits the same. The jumps must have been resolved.

    `live` is scratch space: two words for each position, and for two more.
    """
    for at in range(length + 2):
        live[at, _VALUES] = live[at, _PRESENCE] = 0
    inputs, end = 0, length + 1  # the caller's cells that a frame needs; where routines end
    while True:
        stale, needed_inputs = 0, inputs
        values, presence = (
            live[jumps[TARGET, length], _VALUES],
            live[jumps[TARGET, length], _PRESENCE],
        )
        live[length, _VALUES], live[length, _PRESENCE] = values, presence
        ends_before = live[end, _VALUES], live[end, _PRESENCE]
        end_values, end_presence = ends_before
        recurses = False
        for at in range(length - 1, -1, -1):
            here = np.uint64(at)
            word = code[slot, here]
            operation, a = word & op.OPERATION, word >> op.A & op.ARGUMENT
            matters = True
            if operation > op.FULL_TO_WORKING:
                matters, values, presence = _before_data(word, values, presence)
                inputs |= (matters & (operation == op.FROM_INPUT)) << a
            elif operation < op.CLOSE:
                target = jumps[TARGET, here]
                values |= live[target, _VALUES] | 1 << a
                presence = (presence | live[target, _PRESENCE]) & ~(1 << a)
            elif operation <= op.BREAK:
                target = jumps[TARGET, here]
                if operation == op.BREAK:
                    target = at + 1 if target == NOWHERE else jumps[TARGET, target]
                values, presence = live[target, _VALUES], live[target, _PRESENCE]
            elif operation == op.ROUTINE:
                end_values, end_presence = end_values | values, end_presence | presence
                values, presence, recurses = live[0, _VALUES], live[0, _PRESENCE], True
            elif operation == op.CALL:
                end_values |= values & _ALL_GLOBAL | ((values | presence) & _ALL_WORKING) << _OUTPUT
                end_presence |= presence & _ALL_GLOBAL
                values |= live[0, _VALUES] & _ALL_GLOBAL | needed_inputs
                presence, recurses = presence | live[0, _PRESENCE] & _ALL_GLOBAL, True
            elif operation == op.RETURN:
                values, presence = ends_before
            elif operation != op.NOP:
                matters, values, presence = _before_full_copy(operation, values, presence)
            # Only the head of a loop or of the program is looked at before this pass reaches it.
            if operation == op.WHILE or operation == op.COUNTDOWN or (at == 0 and recurses):
                stale |= live[here, _VALUES] ^ values | live[here, _PRESENCE] ^ presence
            live[here, _VALUES], live[here, _PRESENCE] = values, presence
            essence[0, here] = word & _EFFECTS[operation, _USED] if matters else op.NOP
        live[end, _VALUES], live[end, _PRESENCE] = end_values, end_presence
        is_settled = not recurses or (
            inputs == needed_inputs and (end_values, end_presence) == ends_before
        )
        if is_settled and not stale:
            return


@inline
def _before_data(word: int, values: int, presence: int) -> tuple[bool, int, int]:
    """Whether an instruction on single cells matters, and what is live before it."""
    operation = word & op.OPERATION
    a = _EFFECTS[operation, _READS_A] << (word >> op.A & op.ARGUMENT)
    b = _EFFECTS[operation, _READS_B] << (word >> op.B & op.ARGUMENT)
    if operation >= op.SUBMIT:
        return True, values | a, presence & ~a
    written = _EFFECTS[operation, _WRITES] << (
        word >> _EFFECTS[operation, _WRITTEN_AT] & op.ARGUMENT
    )
    if operation == op.SWAP:
        written = a | b
    if not values & written | presence & (written | a | b):
        return False, values, presence
    if operation == op.DIV or operation == op.MOD:  # by zero, these touch only the divisor
        return True, values | a | b, presence & ~b
    return True, values & ~written | a | b, presence & ~(written | a | b)


@inline
def _before_full_copy(operation: int, values: int, presence: int) -> tuple[bool, int, int]:
    if operation == op.FULL_TO_GLOBAL:
        cells, present = values >> _GLOBAL, presence >> _GLOBAL
    else:
        cells, present = (values & _ALL_WORKING) << _GLOBAL, (presence & _ALL_WORKING) << _GLOBAL
    return (cells | present) != 0, values | cells, presence | cells | present
