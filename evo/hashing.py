"""Telling rows of 64-bit words apart: by a fingerprint, or exactly, with an index."""

import numpy as np
from numpy.typing import NDArray

from phylolex.evo.arrays import Indices, with_room
from phylolex.evo.jit import inline, kernel

type Rows = NDArray[np.int64]

# SplitMix64's step and multipliers, and a second odd step from the root of 2.
_STEP, _OTHER_STEP = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x6A09E667F3BCC909)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inline
def _mixed(word: np.uint64) -> np.uint64:
    word = (word ^ word >> np.uint64(30)) * _FIRST
    word = (word ^ word >> np.uint64(27)) * _SECOND
    return word ^ word >> np.uint64(31)


@inline
def fingerprint(rows: Rows, row: int, length: int, bits: int) -> tuple[np.int64, np.int64]:
    """A 128-bit hash of these bits of a row's first words. Its second half is never 0."""
    low = high = step = other_step = np.uint64(0)
    for at in range(length):
        word = np.uint64(rows[row, np.uint64(at)] & bits)
        step, other_step = step + _STEP, other_step + _OTHER_STEP
        low += _mixed(word + step)
        high += _mixed(word ^ other_step)
    return np.int64(low), np.int64(high) | 1


@inline
def is_new(seen: Rows, low: np.int64, high: np.int64) -> bool:
    """Put a fingerprint in the set `seen`, which has `places_for` rows of two words."""
    place = low & len(seen) - 1
    while seen[place, 1]:
        if seen[place, 0] == low and seen[place, 1] == high:
            return False
        place = place + 1 & len(seen) - 1
    seen[place, 0], seen[place, 1] = low, high
    return True


def places_for(entries: int) -> int:
    """The size of a hash table that is at most half full."""
    return 2 << entries.bit_length()


@inline
def number_of(places: Indices, known: Rows, count: int, rows: Rows, row: int) -> int:
    """Which of the `count` known rows this one is. A new one is appended, and gives `count`."""
    width, digest = rows.shape[1], np.uint64(0)
    for at in range(width):
        digest = _mixed(digest + _STEP ^ np.uint64(rows[row, at]))
    place = np.int64(digest) & len(places) - 1
    while places[place]:
        number, difference = int(places[place] - 1), 0
        for at in range(width):
            difference |= known[number, at] ^ rows[row, at]
        if not difference:
            return number
        place = place + 1 & len(places) - 1
    places[place] = count + 1
    for at in range(width):
        known[count, at] = rows[row, at]
    return count


@kernel
def _number_all(places: Indices, known: Rows, count: int, rows: Rows) -> tuple[Indices, int]:
    numbers = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        numbers[row] = number_of(places, known, count, rows, row)
        count += numbers[row] == count
    return numbers, count


class RowIndex:
    """Numbers distinct rows in the order in which they first come."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._known = np.zeros((0, width), np.int64)
        self._places = np.zeros(0, np.int32)

    @property
    def rows(self) -> Rows:
        return self._known[: self.count]

    def add(self, rows: Rows) -> Indices:
        if self.count + len(rows) > len(self._known):
            self._known = with_room(self._known, self.count + len(rows))
            self._places = np.zeros(places_for(len(self._known)), np.int32)
            _number_all(self._places, self._known, 0, self.rows)
        numbers, self.count = _number_all(self._places, self._known, self.count, rows)
        return numbers
