"""Names for the array types that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Indices = NDArray[np.int32]
type Floats = NDArray[np.float64]
type Words = NDArray[np.uint64]
type Records = NDArray[Any]
type CaseBits = NDArray[np.int64]
"""Sets of cases, one set a row: case c is bit `c % 64` of word `c // 64`."""


def grown[T: np.generic](array: NDArray[T], length: int) -> NDArray[T]:
    """A longer copy of the array, with zeros in the new part."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def with_room[T: np.generic](array: NDArray[T], length: int) -> NDArray[T]:
    """The array, or if it is shorter than this, a copy with rows to spare."""
    return array if length <= len(array) else grown(array, length + length // 2)
