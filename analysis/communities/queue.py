"""The communities found so far: looking one up by its members, and the likeliest unexplored."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylolex.analysis.communities.pools import MIXER
from phylolex.evo.arrays import Floats, Indices
from phylolex.evo.jit import inline, kernel, shared

UNQUEUED, EXPLORED = 0, -1
FOUND, QUEUED = range(2)
_TIE_BITS = 20  # of a priority's 52, so that the order of a sum does not break a tie


class Communities(NamedTuple):
    counts: NDArray[np.int64]  # FOUND and QUEUED
    members: Indices  # each community's in ascending order, one after another
    starts: NDArray[np.int64]
    table: Indices  # by hash, a community plus 1
    masses: Floats  # probability that has arrived, and has not been passed on
    mass_bits: NDArray[np.int64]  # the same memory
    heap: Indices  # from place 1
    places: Indices  # in the heap, or UNQUEUED or EXPLORED


@inline
def find_or_add(found: Communities, size: int) -> int:
    """The community of the `size` members that have been written after the last one's."""
    new = found.counts[FOUND]
    found.starts[new + 1] = found.starts[new] + size
    community = _enter(found, new)
    found.counts[FOUND] += community == new
    return community


@shared
def _enter(found: Communities, community: int) -> int:
    key = 0
    for at in range(found.starts[community], found.starts[community + 1]):
        key = (key ^ key >> 32 ^ found.members[at] + 1) * MIXER
    place = key >> 32
    while True:
        place &= len(found.table) - 1
        held: int = found.table[place] - 1
        if held < 0:
            found.table[place] = community + 1
            return community
        if _compare(found, held, community) == 0:
            return held
        place += 1


@kernel
def fill_table(found: Communities) -> None:
    for community in range(found.counts[FOUND]):
        _enter(found, community)


@inline
def _compare(found: Communities, one: int, other: int) -> int:
    """Negative if the first's members come first in a dictionary, and 0 if they are the same."""
    ours, theirs = found.starts[one], found.starts[other]
    size, other_size = found.starts[one + 1] - ours, found.starts[other + 1] - theirs
    for at in range(min(size, other_size)):
        if found.members[ours + at] != found.members[theirs + at]:
            return int(found.members[ours + at] - found.members[theirs + at])
    return int(size - other_size)


@inline
def _precedes(found: Communities, one: int, other: int) -> bool:
    half = 1 << _TIE_BITS - 1
    ours, theirs = found.mass_bits[one] + half, found.mass_bits[other] + half
    lead = (ours >> _TIE_BITS) - (theirs >> _TIE_BITS)
    return bool(lead > 0 or (lead == 0 and _compare(found, one, other) < 0))


@inline
def _put(found: Communities, community: int, place: int) -> None:
    found.heap[place], found.places[community] = community, place


@shared
def arrive(found: Communities, community: int, mass: float) -> None:
    found.masses[community] += mass
    place = found.places[community]
    if place == EXPLORED:
        return
    if place == UNQUEUED:
        found.counts[QUEUED] += 1
        place = found.counts[QUEUED]
    while place > 1 and _precedes(found, community, found.heap[place >> 1]):
        _put(found, found.heap[place >> 1], place)
        place >>= 1
    _put(found, community, place)


@inline
def take_first(found: Communities) -> None:
    first, last, place = found.heap[1], found.heap[found.counts[QUEUED]], 1
    found.counts[QUEUED] -= 1
    while 2 * place <= found.counts[QUEUED]:
        child = 2 * place
        if child < found.counts[QUEUED]:
            child += _precedes(found, found.heap[child + 1], found.heap[child])
        if not _precedes(found, found.heap[child], last):
            break
        _put(found, found.heap[child], place)
        place = child
    _put(found, last, place)
    found.places[first] = EXPLORED
