"""Where control goes. The open blocks follow from the position alone, so no run keeps a stack."""

from phylolex.evo.arrays import Indices
from phylolex.evo.jit import inline
from phylolex.evo.lanes import ALL_LANES, LANES, bit_and, less, load, lowest_bit
from phylolex.evo.programs.words import BREAK, CLOSE, IF, OPERATION, Code

NOWHERE = -1
TARGET, _OUTER_BLOCK, _OUTER_LOOP = range(3)


@inline
def resolve_jumps(code: Code, slot: int, length: int, jumps: Indices) -> None:
    """Fill in `jumps[TARGET]` for the program in a slot. A target past `length` means its end.

    If, While and Countdown get where they skip to, Close where it leads, and Break the head of its
    loop or NOWHERE. Position `length` gets where running off the last instruction leads.
    """
    block = loop = NOWHERE
    for start in range(0, length, LANES):
        words = load(code, slot, start // LANES)
        found = less(bit_and(words, OPERATION), BREAK + 1)
        found &= ALL_LANES >> max(0, start + LANES - length)
        while found:
            at = start + lowest_bit(found)
            found &= found - 1
            operation = code[slot, at] & OPERATION
            if operation < CLOSE:
                # This stands if no Close matches, and then none matches the blocks around it.
                jumps[TARGET, at] = length + 1 if loop == NOWHERE else loop
                jumps[_OUTER_BLOCK, at], jumps[_OUTER_LOOP, at] = block, loop
                block, loop = at, loop if operation == IF else at
            elif operation == BREAK:
                jumps[TARGET, at] = loop
            elif block == NOWHERE:
                jumps[TARGET, at] = at + 1
            else:
                jumps[TARGET, block] = at + 1
                jumps[TARGET, at] = block if block == loop else at + 1
                block, loop = jumps[_OUTER_BLOCK, block], jumps[_OUTER_LOOP, block]
    jumps[TARGET, length] = length + 1 if loop == NOWHERE else loop


@inline
def shapes_blocks(word: int) -> bool:
    """Whether the instruction decides where others jump to, even if it never runs."""
    return word & OPERATION <= CLOSE
