"""Sets as the bits of a word."""

from phylolex.evo.jit import inline


@inline
def bit_count(word: int) -> int:
    count = 0
    while word:  # LLVM knows this loop as one instruction
        word &= word - 1
        count += 1
    return count
