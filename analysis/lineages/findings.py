"""Metrics by name, where one that a tree does not define is missing for a stated reason."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from phylolex.evo import PhylolexError

type Number = int | float


class UndefinedError(PhylolexError):
    """The tree does not define what was asked of it. The message is the reason."""


class Statistics(dict[str, Any]):
    """Each metric's value, or None. `missing` has the reason for each None."""

    def __init__(self) -> None:
        super().__init__()
        self.missing: dict[str, str] = {}

    def measure(self, names: Sequence[str], metric: Callable[[], Sequence[Any]]) -> None:
        """`metric` gives a value or an `UndefinedError` for each name, or raises one for all."""
        try:
            values = metric()
        except UndefinedError as error:
            values = [error] * len(names)
        for name, value in zip(names, values, strict=True):
            if isinstance(value, float) and not math.isfinite(value):
                value = UndefinedError("the times are too large for floating point")
            if isinstance(value, UndefinedError):
                self[name], self.missing[name] = None, str(value)
            else:
                self[name] = value

    def omit(self, names: Sequence[str], reason: str) -> None:
        self.measure(names, lambda: [UndefinedError(reason)] * len(names))
