"""Lexicase's filter for scores of two values, where a case only keeps the kinds that pass it.

A pool is a set of bits, one for each kind, and all draws advance side by side with no branch on
the scores. Two facts keep the probabilities exact:

- A case that comes up a second time changes nothing, so cases may be drawn with replacement.
- A kind never wins if another passes all that it does, so it is left out from the start.
"""

from typing import NamedTuple

import numpy as np

from phylolex.evo.arrays import Indices, Words
from phylolex.evo.jit import inline, kernel
from phylolex.evo.lanes import (
    ALL_LANES,
    LANES,
    bit_and,
    common_bits,
    differ,
    equal,
    load,
    lowest_bit,
    minus,
    spread,
    store,
    where,
)
from phylolex.evo.rng import next_word

WORD = 64
NO_BITS, ONE_BIT = np.uint64(0), np.uint64(1)
_DRAWS_AT_ONCE = 256
_CASE_BITS = 16  # a random word names four cases
_MOST_CASES = 1 << _CASE_BITS


class Sieve(NamedTuple):
    """Work space. The first three have one set of kinds a row."""

    passers: Words  # by case, up to a power of two
    contenders: Words
    pools: Words  # by draw
    draws: Indices


@kernel
def make_sieve(individuals: int, cases: int) -> Sieve:
    words = _blocks_for(individuals) * LANES
    return Sieve(
        np.empty((min(2 * cases, _MOST_CASES), words), np.uint64),
        np.empty((1, words), np.uint64),
        np.empty((_DRAWS_AT_ONCE, words), np.uint64),
        np.empty(_DRAWS_AT_ONCE, np.int32),
    )


@inline
def _blocks_for(kinds: int) -> int:
    return (kinds + LANES * WORD - 1) // (LANES * WORD)


@inline
def _kinds_in(word: int, kinds: int) -> np.uint64:
    return ~NO_BITS >> np.uint64(max(0, (word + 1) * WORD - kinds))


@inline
def suits(top: Words, bottom: Words, kinds: int, cases: int) -> bool:
    """Whether the contest fits, and each kind is at the top or the bottom of every case."""
    if cases > _MOST_CASES:
        return False
    for word in range((kinds + WORD - 1) // WORD):
        placed = everyone = _kinds_in(word, kinds)
        for case in range(top.shape[1]):
            placed &= top[word, case] | bottom[word, case]
        if placed != everyone:
            return False
    return True


@inline
def choose_kinds(
    top: Words, bottom: Words, kinds: int, cases: Indices, sieve: Sieve, won: Indices, rng: Words
) -> None:
    """Fill `won` with the winners of independent draws. `cases` are those that split the kinds."""
    words, blocks, rows = (kinds + WORD - 1) // WORD, _blocks_for(kinds), 1
    while rows < len(cases):
        rows *= 2
    # The rows that fill up the power of two are cases that nobody passes.
    for block in range(blocks):
        store(sieve.contenders, 0, block, NO_BITS)
        for row in range(rows):
            store(sieve.passers, row, block, NO_BITS)
    for word in range(words):
        for row, case in enumerate(cases):
            sieve.passers[row, word] = top[word, np.uint32(case)]
    for kind in range(kinds):
        is_contender = np.uint64(not _is_outdone(top, bottom, kinds, kind))
        sieve.contenders[0, kind // WORD] |= is_contender << np.uint64(kind % WORD)
    for start in range(0, len(won), _DRAWS_AT_ONCE):
        some, last_row = won[start : start + _DRAWS_AT_ONCE], np.uint64(rows - 1)
        if blocks == 1:  # the usual size, which the compiler can then keep in a register
            _sift(sieve, 1, last_row, some, rng)
        else:
            _sift(sieve, blocks, last_row, some, rng)


@inline
def _is_outdone(top: Words, bottom: Words, kinds: int, kind: int) -> bool:
    own_word, own_bit = kind // WORD, ONE_BIT << np.uint64(kind % WORD)
    for word in range((kinds + WORD - 1) // WORD):
        rivals = spread(_kinds_in(word, kinds) & ~(own_bit if word == own_word else NO_BITS))
        for block in range(top.shape[1] // LANES):
            passed = equal(bit_and(load(bottom, own_word, block), own_bit), NO_BITS)
            rivals = where(passed, bit_and(rivals, load(top, word, block)), rivals)
        if common_bits(rivals):
            return True
    return False


@inline
def _sift(sieve: Sieve, blocks: int, last_row: np.uint64, won: Indices, rng: Words) -> None:
    pools, draws, undecided = sieve.pools, sieve.draws, len(won)
    for draw in range(undecided):
        draws[draw] = draw
        for block in range(blocks):
            store(pools, draw, block, load(sieve.contenders, 0, block))
    while undecided:
        left = np.uint64(0)
        for place in range(undecided):
            draw, random = draws[place], next_word(rng)
            for shift in range(0, WORD, _CASE_BITS):
                _keep_passers(sieve, blocks, draw, random >> np.uint64(shift) & last_row)
            draws[left] = draw
            left += np.uint64(_has_several(pools, blocks, draw))
        undecided = int(left)
    for draw in range(len(won)):
        for block in range(blocks):
            occupied = differ(load(pools, draw, block), NO_BITS)
            if occupied:
                word = block * LANES + lowest_bit(occupied)
                won[draw] = word * WORD + lowest_bit(pools[draw, word])


@inline
def _keep_passers(sieve: Sieve, blocks: int, draw: int, row: np.uint64) -> None:
    """Keep those of the pool that pass the case, if any does."""
    pools, passers, found = sieve.pools, sieve.passers, 0
    for block in range(blocks):
        found |= differ(bit_and(load(pools, draw, block), load(passers, row, block)), NO_BITS)
    for block in range(blocks):
        pool = load(pools, draw, block)
        kept = bit_and(pool, load(passers, row, block))
        store(pools, draw, block, where(ALL_LANES if found else 0, kept, pool))


@inline
def _has_several(pools: Words, blocks: int, draw: int) -> bool:
    seen = several = 0
    for block in range(blocks):
        pool = load(pools, draw, block)
        occupied = differ(pool, NO_BITS)
        several |= differ(bit_and(pool, minus(pool, ONE_BIT)), NO_BITS) | seen & occupied
        seen |= occupied
    return several | seen & (seen - 1) != 0
