"""Lexicase's filter for scores of two values, where a case only keeps the kinds that pass it.

A whole pool of kinds is one block of bits, and all draws advance side by side with no branch on
the scores. Two facts keep the probabilities exact:

- A case that comes up a second time changes nothing, so cases may be drawn with replacement.
- A kind never wins if another passes all that it does, so it is left out from the start.
"""

from typing import Any, NamedTuple

import numpy as np

from phylolex.evo.arrays import Indices, Words
from phylolex.evo.jit import inline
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
DRAWS_AT_ONCE = 256
_CASE_BITS = 16  # a random word names four cases
MOST_KINDS, MOST_CASES = LANES * WORD, 1 << _CASE_BITS


class Sieve(NamedTuple):
    """Work space. The first three have one set of kinds a row."""

    passers: Words  # by case, up to a power of two
    contenders: Words
    pools: Words  # by draw
    draws: Indices


@inline
def _kinds_in(word: int, kinds: int) -> np.uint64:
    return ~NO_BITS >> np.uint64(max(0, (word + 1) * WORD - kinds))


@inline
def suits(top: Words, bottom: Words, kinds: int, cases: int) -> bool:
    """Whether the contest fits, and each kind is at the top or the bottom of every case."""
    if kinds > MOST_KINDS or cases > MOST_CASES:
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
    words, rows = (kinds + WORD - 1) // WORD, 1
    while rows < len(cases):
        rows *= 2
    # The rows that fill up the power of two are cases that nobody passes.
    for row in range(rows):
        store(sieve.passers, row, 0, NO_BITS)
    for word in range(words):
        for row, case in enumerate(cases):
            sieve.passers[row, word] = top[word, np.uint32(case)]
    store(sieve.contenders, 0, 0, NO_BITS)
    for kind in range(kinds):
        is_contender = np.uint64(not _is_outdone(top, bottom, kinds, kind))
        sieve.contenders[0, kind // WORD] |= is_contender << np.uint64(kind % WORD)
    for start in range(0, len(won), DRAWS_AT_ONCE):
        _sift(sieve, np.uint64(rows - 1), won[start : start + DRAWS_AT_ONCE], rng)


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
def _sift(sieve: Sieve, last_row: np.uint64, won: Indices, rng: Words) -> None:
    pools, draws, undecided = sieve.pools, sieve.draws, len(won)
    for draw in range(undecided):
        store(pools, draw, 0, load(sieve.contenders, 0, 0))
        draws[draw] = draw
    while undecided:
        left = np.uint64(0)
        for place in range(undecided):
            draw, random = draws[place], next_word(rng)
            pool = load(pools, draw, 0)
            for shift in range(0, WORD, _CASE_BITS):
                kept = bit_and(pool, load(sieve.passers, random >> np.uint64(shift) & last_row, 0))
                pool = where(ALL_LANES if differ(kept, NO_BITS) else 0, kept, pool)
            store(pools, draw, 0, pool)
            draws[left] = draw
            left += np.uint64(_has_several(pool))
        undecided = int(left)
    for draw in range(len(won)):
        word = lowest_bit(differ(load(pools, draw, 0), NO_BITS))
        won[draw] = word * WORD + lowest_bit(pools[draw, word])


@inline
def _has_several(pool: Any) -> bool:
    occupied, crowded = differ(pool, NO_BITS), differ(bit_and(pool, minus(pool, ONE_BIT)), NO_BITS)
    return crowded | occupied & (occupied - 1) != 0
