"""Exact lexicase probabilities, as a flow of probability from pools to smaller pools.

A case on which a pool is tied can never split it again, so what becomes of a pool depends on the
pool alone: each case that splits it is as likely as the others to come next. Pools are taken from
the largest down, so each is split once, with all the probability that will ever reach it.

The members are distinct rows of scores. A pool is a set of them, in words of 64 bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylolex.evo import PhylolexError
from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.bits import WORD, bit_count
from phylolex.evo.jit import inline, shared
from phylolex.evo.lanes import (
    LANES,
    bit_and,
    differ,
    equal,
    greater,
    lane_matrix,
    less,
    load,
    lowest_bit,
    plus,
    spread,
    store,
    where,
)

type Bits = NDArray[np.int64]

WORK_BUDGET = 4_000_000_000
"""Scores read for one set of probabilities. It takes some seconds."""
DONE, NEEDS_POOLS, OVER_BUDGET = range(3)
MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio
_FIRST_POOLS, _MOST_POOL_WORDS = 2**14, 2**24
_OVERHEAD = 8  # looking up a pool's children costs about as much as reading this many members
_NONE = -1


class Pools(NamedTuple):
    """Work space. The caller fills in `rows` and `present`, and reads `shares`."""

    rows: Floats
    present: Bits
    shares: Floats
    undecided: Bits  # the members whose share is still wanted
    sets: Bits  # [pool, word]
    masses: Floats
    heads: Indices  # by size, the first of a list of pools
    links: Indices
    table: Indices  # of pools, by hash; an entry counts only if `places` agrees
    places: Indices
    listed: Indices
    children: Bits  # [word, case]: what the case leaves of the pool that is being split
    wanted: Indices  # the cases whose child has an undecided member


def make_pools(members: int, cases: int, pools: int = _FIRST_POOLS) -> Pools:
    words = -(-members // WORD)
    return Pools(
        rows=lane_matrix(members, cases),
        present=np.zeros(words, np.int64),
        shares=np.zeros(members),
        undecided=np.zeros(words, np.int64),
        sets=np.zeros((pools, words), np.int64),
        masses=np.zeros(pools),
        heads=np.zeros(members + 1, np.int32),
        links=np.zeros(pools, np.int32),
        table=np.zeros(2 * pools, np.int32),
        places=np.zeros(pools, np.int32),
        listed=np.zeros(members, np.int32),
        children=lane_matrix(words, cases, np.int64),
        wanted=np.zeros(cases + LANES, np.int32),
    )


class TooMuchWorkError(PhylolexError):
    """Exact probabilities are NP-hard, and these are past the budget."""


def after_failure(pools: Pools, outcome: int, advice: str) -> Pools:
    """Work space for another try, if more of it can help."""
    if outcome == OVER_BUDGET or 4 * pools.sets.size > _MOST_POOL_WORDS:
        limit = "work" if outcome == OVER_BUDGET else "memory"
        raise TooMuchWorkError(
            f"exact selection probabilities need more {limit} than their budget allows; {advice}"
        )
    members, cases = pools.rows.shape
    return make_pools(members, cases, 4 * len(pools.masses))


@inline
def has(bits: Bits, member: int) -> bool:
    return bool(bits[member >> 6] >> (member & 63) & 1)


@inline
def drop(bits: Bits, member: int) -> None:
    bits[member >> 6] &= ~(1 << (member & 63))


@inline
def put_row(pools: Pools, member: int, scores: np.ndarray, row: int) -> None:
    for case in range(scores.shape[1]):
        pools.rows[np.uint64(member), np.uint64(case)] = scores[np.uint64(row), np.uint64(case)]


@inline
def gather(pools: Pools, count: int, first_new: int) -> None:
    """Make the first `count` members present, except those that another is never behind.

    These never win, and never change who does. The members before `first_new` have none such.
    """
    for word in range(len(pools.present)):
        bits = count - word * WORD
        pools.present[word] = -1 if bits >= WORD else (1 << max(bits, 0)) - 1
    for new in range(first_new, count):
        for old in range(new):
            ahead = behind = block = 0
            while block * LANES < pools.rows.shape[1] and not (ahead and behind):
                ours, theirs = load(pools.rows, new, block), load(pools.rows, old, block)
                ahead |= greater(ours, theirs)
                behind |= less(ours, theirs)
                block += 1
            if not ahead:
                drop(pools.present, new)
                break
            if not behind:
                drop(pools.present, old)


@shared
def share_out(pools: Pools, count: int, enough: float, budget: int) -> int:
    """Work out the shares of the present members. One that comes to `enough` may be left there."""
    if count <= WORD:  # the same code, compiled for one word
        return _flow(pools, count, np.int64(1), enough, budget)  # type: ignore[arg-type]
    return _flow(pools, count, (count + WORD - 1) // WORD, enough, budget)


@inline
def _flow(pools: Pools, count: int, words: int, enough: float, budget: int) -> int:
    size = 0
    for word in range(words):
        pools.undecided[word] = pools.children[word, 0] = pools.present[word]
        size += bit_count(pools.present[word])
    for member in range(count):
        pools.shares[member], pools.heads[member + 1] = 0, _NONE
    # Few members make few pools, and a small part of the table stays in the processor's cache.
    mask = min(len(pools.table), 4 << min(size, 32)) - 1
    used = _pour(pools, 0, 1.0, words, enough, mask, 0)
    while size > 1:
        pool = pools.heads[size]
        while pool != _NONE:
            undecided = 0
            for word in range(words):
                undecided |= pools.sets[pool, word] & pools.undecided[word]
            if undecided:
                budget -= (size + _OVERHEAD * words) * pools.rows.shape[1]
                splitting, wanted = _split(pools, pool, words)
                if budget < 0 or used + wanted > len(pools.masses):
                    return OVER_BUDGET if budget < 0 else NEEDS_POOLS
                mass = pools.masses[pool] / splitting
                for place in range(wanted):
                    case = pools.wanted[np.uint64(place)]
                    used = _pour(pools, case, mass, words, enough, mask, used)
            pool = pools.links[pool]
        size -= 1
    return DONE


@inline
def _split(pools: Pools, pool: int, words: int) -> tuple[int, int]:
    """Fill in `children` and `wanted`. Gives how many cases split the pool, and are wanted."""
    rows, listed, size = pools.rows, pools.listed, 0
    for word in range(words):
        bits = pools.sets[pool, word]
        while bits:
            listed[size] = word * WORD + lowest_bit(bits)
            bits &= bits - 1
            size += 1
    splitting = wanted = 0
    for block in range(rows.shape[1] // LANES):
        best = load(rows, listed[0], block)
        for place in range(1, size):
            scores = load(rows, listed[np.uint64(place)], block)
            best = where(greater(scores, best), scores, best)
        splits = matters = place = 0
        for word in range(words):
            bits, child = pools.sets[pool, word], spread(np.int64(0))
            while bits:
                is_best = equal(load(rows, listed[np.uint64(place)], block), best)
                child = where(is_best, plus(child, bits & -bits), child)
                bits &= bits - 1
                place += 1
            store(pools.children, word, block, child)
            splits |= differ(child, pools.sets[pool, word])
            matters |= differ(bit_and(child, pools.undecided[word]), 0)
        splitting += bit_count(splits)
        for lane in range(LANES):
            pools.wanted[np.uint64(wanted)] = block * LANES + lane
            wanted += (splits & matters) >> lane & 1
    return splitting, wanted


@inline
def _pour(
    pools: Pools, case: int, mass: float, words: int, enough: float, mask: int, used: int
) -> int:
    """Add probability to the child of a case. Gives the new number of pools in use."""
    column, size, key, member = np.uint64(case), 0, 0, 0
    for word in range(words):
        bits = pools.children[word, column]
        size += bit_count(bits)
        key = (key ^ key >> 29 ^ bits ^ bits >> 32) * MIXER
        member = word * WORD + lowest_bit(bits) if bits else member
    if size == 1:
        pools.shares[np.uint64(member)] += mass
        if pools.shares[np.uint64(member)] >= enough:
            drop(pools.undecided, member)
        return used
    place = key >> 36
    while True:
        place &= mask
        pool = np.uint64(pools.table[np.uint64(place)])
        if np.int64(pool) >= used or pools.places[pool] != place:
            break
        difference = 0
        for word in range(words):
            difference |= pools.sets[pool, word] ^ pools.children[word, column]
        if not difference:
            pools.masses[pool] += mass
            return used
        place += 1
    for word in range(words):
        pools.sets[used, word] = pools.children[word, column]
    pools.table[place], pools.places[used], pools.masses[used] = used, place, mass
    pools.links[used], pools.heads[size] = pools.heads[size], used
    return used + 1
