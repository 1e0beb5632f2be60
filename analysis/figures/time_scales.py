"""The time axes of a tree: an even one, and one that spreads out a crowded end."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from phylolex.analysis.figures.branches import Branches
from phylolex.analysis.figures.page import in_full, number_ticks
from phylolex.analysis.figures.subject import Subject

_RECENT, _FEWEST_FORKS, _MOST_TICKS = 0.05, 8, 5


class TimeScale(NamedTuple):
    """With a `unit`, it is logarithmic in the time before `last`, but even within one unit."""

    first: float
    last: float
    end: float
    unit: float | None = None

    def places(self, times: np.ndarray) -> np.ndarray:
        return times if self.unit is None else np.arcsinh((times - self.last) / self.unit)

    def moved(self, points: np.ndarray) -> np.ndarray:
        """Rows in which times and heights take turns, with the times put on this scale."""
        moved = points.copy()
        moved[:, ::2] = self.places(points[:, ::2])
        return moved

    def frame(self, axes: Axes, subject: Subject, *, is_alone: bool) -> None:
        left, right = self.places(np.array([self.first, self.end]))
        margin = 0.03 * (right - left) or 0.5
        axes.set_xlim(left - margin, right + margin)
        if self.unit is None:
            number_ticks(axes.xaxis, whole=subject.is_stepwise, most=7 if is_alone else 4)
            axes.set_xlabel(subject.time_label)
            return
        powers = np.arange(np.log10(self.unit), np.log10(self.last - self.first) + 1e-9)
        ages = np.append(0, 10 ** powers[:: 1 + len(powers) // (_MOST_TICKS + 1)])
        axes.set_xticks(self.places(self.last - ages), [in_full(age) for age in ages])
        measure = subject.time_label if subject.has_times else "depth"
        axes.set_xlabel(f"{measure}, counted back from {in_full(self.last)} (log scale)")
        axes.set_title("the same tree, with its end spread out")


def time_scales(subject: Subject, branches: Branches) -> list[TimeScale]:
    """The second is there if most of the branching is near the end, as in a pruned run."""
    end = float(branches.times.max())
    last = end - (branches.are_lifespans and subject.is_stepwise and end > subject.first)
    even = TimeScale(float(branches.times.min()), last, end)
    ages = last - branches.fork_times
    recent = ages[ages < _RECENT * (last - even.first)]
    unit = 1.0 if subject.is_stepwise else _power_of_ten_below(recent)
    is_crowded = len(recent) >= max(len(ages) / 2, _FEWEST_FORKS)
    if is_crowded and unit < _RECENT * (last - even.first):
        return [even, even._replace(unit=unit)]
    return [even]


def _power_of_ten_below(ages: np.ndarray) -> float:
    ages = ages[ages > 0]
    return float(10 ** np.floor(np.log10(np.median(ages)))) if len(ages) else np.inf
