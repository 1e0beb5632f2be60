"""The tests of the papers, with effect sizes and 95% intervals. None stands for what is undefined.

A two-sample effect is that of `sample` against `baseline`, so it is high if the sample is.
"""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import optimize, special, stats

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
_Z = NormalDist().inv_cdf(1 - _TAIL)
_EXACT_BELOW = 50  # as in R
_LOG_ODDS_BOUND = 50


class Interval(NamedTuple):
    """An estimate. It has no bounds if the samples are too small to give 95% confidence."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None


class KruskalWallis(NamedTuple):
    statistic: float
    p: float
    epsilon_squared: float


class RankSum(NamedTuple):
    statistic: float
    """R's W: the pairs in which the sample has the higher value, with a half for each tie."""
    p: float | None
    is_exact: bool
    superiority: Interval
    """Vargha and Delaney's A, which is W as a share of all pairs."""
    shift: Interval
    """Hodges and Lehmann's: the median of the pairs' differences."""


class Fisher(NamedTuple):
    p: float
    difference: Interval
    odds_ratio: Interval


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """One family's corrected p-values. As in R, those that are missing are not counted in it."""
    known = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(known):
        corrected[place] = highest = max(highest, min(1.0, p * (len(known) - rank)))
    return corrected


def kruskal_wallis(samples: Sequence[Sequence[float]]) -> KruskalWallis | None:
    """None if all values are tied, or no sample has two, as the ranks then say nothing."""
    pooled = [value for sample in samples for value in sample]
    if len(set(pooled)) == 1 or len(pooled) == len(samples):
        return None
    statistic, p = map(float, stats.kruskal(*samples))
    return KruskalWallis(statistic, p, statistic / (len(pooled) - 1))


def rank_sum(sample: ArrayLike, baseline: ArrayLike) -> RankSum:
    """Two-sided: exact under 50 values each with no ties, else normal with both corrections."""
    x, y = np.asarray(sample, float), np.asarray(baseline, float)
    distinct = len(np.unique(np.concatenate((x, y))))
    is_exact = distinct == len(x) + len(y) and max(len(x), len(y)) < _EXACT_BELOW
    statistic, p = len(x) * len(y) / 2, None
    if distinct > 1:
        method = "exact" if is_exact else "asymptotic"
        statistic, p = map(float, stats.mannwhitneyu(x, y, method=method))
    superiority = _superiority(statistic, len(x), len(y))
    return RankSum(statistic, p, is_exact, superiority, _shift(x, y, is_exact))


def _superiority(statistic: float, m: int, n: int) -> Interval:
    """Method 5 of Newcombe (2006). Unlike a Wald interval, it has a width when A is 0 or 1."""
    others = (m + n) / 2 - 1

    def lower_bound(share: float) -> float:
        def excess(a: float) -> float:
            spread = 1 + others * ((1 - a) / (2 - a) + a / (1 + a))
            return share - a - _Z * math.sqrt(a * (1 - a) * spread / (m * n))

        # A share of 1 is a root too, but not the one that is wanted.
        return float(optimize.brentq(excess, 0, min(share, 1 - 1e-12))) if share else 0.0

    share = statistic / (m * n)
    return Interval(share, lower_bound(share), 1 - lower_bound(1 - share))


def _shift(x: np.ndarray, y: np.ndarray, is_exact: bool) -> Interval:
    """The interval has the shifts that the rank-sum test would not reject."""
    m, n = len(x), len(y)
    with np.errstate(invalid="ignore"):  # equal infinities are a tie
        differences = np.where(x[:, None] == y, 0, x[:, None] - y).ravel()
    if is_exact:
        return _middle(differences, _exact_rejections(m, n))
    # Once a sample is shifted, only the ties within each are left.
    ties = np.concatenate([np.unique_counts(each).counts for each in (x, y)]).astype(float)
    variance = m * n / 12 * (m + n + 1 - (ties**3 - ties).sum() / ((m + n) * (m + n - 1)))
    return _middle(differences, math.ceil(m * n / 2 - 0.5 - _Z * math.sqrt(variance)))


@functools.cache
def _exact_rejections(m: int, n: int) -> int:
    """How many of W's lowest values are rejected. scipy does not give its distribution."""
    # The ways to reach each W are the coefficients of a Gaussian binomial.
    ways = np.zeros(m * n + 1, object)
    ways[0] = 1
    for step in range(1, m + 1):
        ways[n + step :] = ways[n + step :] - ways[: max(0, len(ways) - n - step)]
        for start in range(step):
            ways[start::step] = ways[start::step].cumsum()
    return int(np.count_nonzero(ways.cumsum() * round(1 / _TAIL) < math.comb(m + n, m)))


def _middle(values: ArrayLike, rank: int) -> Interval:
    """The median, between the values of this rank from each end."""
    ordered = np.sort(values)
    size, at = len(ordered), ordered.item
    middle = (at((size - 1) // 2) + at(size // 2)) / 2
    estimate = None if math.isnan(middle) else middle
    return Interval(estimate, at(rank - 1), at(-rank)) if rank > 0 else Interval(estimate)


def median(values: Sequence[float]) -> Interval:
    """With the sign test's interval, which assumes no distribution and needs six values."""
    return _middle(values, _sign_test_rejections(len(values))) if len(values) else Interval()


@functools.cache
def _sign_test_rejections(n: int) -> int:
    return int(stats.binom.ppf(_TAIL, n, 0.5))


def proportion(successes: int, runs: int) -> Interval:
    """With Wilson's interval."""
    return Interval(successes / runs, *_wilson(successes, runs)) if runs else Interval()


@functools.cache
def _wilson(successes: int, runs: int) -> tuple[float, float]:
    low, high = stats.binomtest(successes, runs).proportion_ci(CONFIDENCE, "wilson")
    return float(low), float(high)


@functools.cache
def fisher(successes: int, runs: int, baseline_successes: int, baseline_runs: int) -> Fisher:
    """Two-sided. The difference in proportions has method 10 of Newcombe (1998) as its interval."""
    table = [
        [successes, runs - successes],
        [baseline_successes, baseline_runs - baseline_successes],
    ]
    own, (own_low, own_high) = successes / runs, _wilson(successes, runs)
    base = baseline_successes / baseline_runs
    base_low, base_high = _wilson(baseline_successes, baseline_runs)
    difference = Interval(
        own - base,
        own - base - math.hypot(own - own_low, base_high - base),
        own - base + math.hypot(own_high - own, base - base_low),
    )
    odds_ratio = _odds_ratio(successes, runs, baseline_runs, successes + baseline_successes)
    return Fisher(float(stats.fisher_exact(table).pvalue), difference, odds_ratio)


def _odds_ratio(successes: int, runs: int, baseline_runs: int, total: int) -> Interval:
    """The conditional estimate and exact interval. scipy's `odds_ratio` is too slow for many."""
    possible = np.arange(max(0, total - baseline_runs), min(runs, total) + 1)
    if len(possible) == 1:
        return Interval()
    cells = np.array(
        [possible, runs - possible, total - possible, baseline_runs - total + possible]
    )
    log_ways = -special.gammaln(cells + 1).sum(axis=0)

    def ratio_at_which(value: np.ndarray, expected: float) -> float:
        def excess(log_ratio: float) -> float:
            logs = log_ways + log_ratio * possible
            weights = np.exp(logs - logs.max())
            return float(weights @ value / weights.sum() - expected)

        return math.exp(optimize.brentq(excess, -_LOG_ODDS_BOUND, _LOG_ODDS_BOUND))

    is_least, is_most = successes == possible[0], successes == possible[-1]
    return Interval(
        0.0 if is_least else math.inf if is_most else ratio_at_which(possible, successes),
        0.0 if is_least else ratio_at_which(possible >= successes, _TAIL),
        math.inf if is_most else ratio_at_which(possible <= successes, _TAIL),
    )
