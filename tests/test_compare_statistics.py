"""The tests and effect sizes, against published figures and those of R 4.6.1."""

import math

import pytest
from scipy.stats.contingency import odds_ratio

from phylolex.analysis.experiments.inference import (
    fisher,
    holm,
    kruskal_wallis,
    median,
    proportion,
    rank_sum,
)

INF = math.inf
LOW = [1, 1, 2, 1, 1, 3, 1, 1, 2, 1]
MIDDLE = [15, 14, 17, 15, 18, 13, 15, 16, 12, 17]
HIGH = [18, 17, 18, 20, 15, 18, 19, 22, 17, 18]


def test_holm_is_monotone_capped_and_skips_what_is_missing():
    # p.adjust(c(.01, .04, NA, .03, .005, .6, .7), "holm")
    corrected = holm([0.01, 0.04, None, 0.03, 0.005, 0.6, 0.7])
    assert corrected == pytest.approx([0.05, 0.12, None, 0.12, 0.03, 1, 1])
    assert holm([]) == []


def test_kruskal_wallis():
    # The example of ?kruskal.test, from Hollander and Wolfe
    found = kruskal_wallis([[2.9, 3, 2.5, 2.6, 3.2], [3.8, 2.7, 4, 2.4], [2.8, 3.4, 3.7, 2.2, 2]])
    assert found[:2] == pytest.approx((0.7714285714, 0.6799647736))
    # kruskal.test(v, g); epsilon squared is summary(lm(rank(v) ~ g))$r.squared
    assert kruskal_wallis([LOW, MIDDLE, HIGH]) == pytest.approx(
        (23.69124602, 7.169870173e-6, 0.816939518)
    )


@pytest.mark.parametrize("samples", [[[2, 2], [2, 2, 2]], [[1], [2], [3]], [[INF, INF], [INF]]])
def test_kruskal_wallis_gives_nothing_where_ranks_say_nothing(samples):
    assert kruskal_wallis(samples) is None


def test_exact_rank_sum():
    # The example of ?wilcox.test, from Hollander and Wolfe: wilcox.test(x, y, conf.int = TRUE)
    x = [0.80, 0.83, 1.89, 1.04, 1.45, 1.38, 1.91, 1.64, 0.73, 1.46]
    found = rank_sum(x, [1.15, 0.88, 0.90, 0.74, 1.21])
    assert found[:3] == (35, pytest.approx(0.2544122544), True)
    assert found.shift == pytest.approx((0.305, -0.15, 0.76))
    # With t = 0.7, m = 10 and n = 5, uniroot on each side of t of
    # \(a) abs(t-a) - qnorm(.975) * sqrt(a*(1-a)/(m*n) * (1 + ((m+n)/2-1)*((1-a)/(2-a) + a/(1+a))))
    assert found.superiority == pytest.approx((0.7, 0.3892777833, 0.8889645483))


def test_samples_that_do_not_overlap_keep_an_interval():
    # wilcox.test(11:20, 1:10, conf.int = TRUE), and uniroot as above
    found = rank_sum(range(11, 21), range(1, 11))
    assert (found.p, *found.shift) == pytest.approx((1.082508822e-5, 10, 7, 13))
    assert found.superiority == pytest.approx((1, 0.8002136129, 1))
    assert rank_sum(range(1, 11), range(11, 21)).superiority == pytest.approx(
        (0, 0, 1 - 0.8002136129)
    )


def test_ties_take_the_normal_approximation():
    # wilcox.test(high, middle, conf.int = TRUE, exact = FALSE), which finds the shifts to 1e-4
    found = rank_sum(HIGH, MIDDLE)
    assert found[:3] == (88.5, pytest.approx(0.003537270857), False)
    assert found.shift == pytest.approx((2.999931527, 1.000026975, 4.999968353), abs=1e-4)


@pytest.mark.parametrize(
    ("size", "is_exact", "p", "bounds"),
    [
        (49, True, 0.02086133689, (1.453524241, 18.32564947)),
        (50, False, 0.01472829718, (2.019099105, 19.23259318)),
    ],
)
def test_fifty_values_take_the_normal_approximation(size, is_exact, p, bounds):
    # wilcox.test((1:size)^1.1 + .25, (1:49) * 1.01, conf.int = TRUE)
    found = rank_sum([i**1.1 + 0.25 for i in range(1, size + 1)], [i * 1.01 for i in range(1, 50)])
    assert (found.is_exact, found.p) == (is_exact, pytest.approx(p))
    assert found.shift[1:] == pytest.approx(bounds, abs=1e-4)


def test_infinite_values_are_ranked():
    # wilcox.test(c(3, 5, Inf, Inf), c(-Inf, 1, 4, Inf), exact = FALSE)
    found = rank_sum([3, 5, INF, INF], [-INF, 1, 4, INF])
    assert found[:2] == (12, pytest.approx(0.3005223115))
    assert not any(map(math.isnan, found.shift))
    assert median([-INF, INF]).estimate is None


def test_a_rank_sum_test_invents_nothing():
    assert rank_sum([4, 4, 4], [4, 4]).p is None
    # The widest interval from three values each has 90% confidence.
    assert rank_sum([4, 5, 6], [1, 2, 3]).shift == (3, None, None)


@pytest.mark.parametrize(
    ("counts", "p", "odds"),
    [
        ((3, 4, 1, 4), 0.4857142857, (6.408308867, 0.2117329153, 621.9337505)),  # Fisher's tea
        ((19, 30, 4, 30), 0.0001390140727, (10.70181068, 2.732595488, 53.6445881)),
        ((0, 30, 7, 30), 0.01054253507, (0, 0, 0.6061690743)),
        ((56, 70, 48, 80), 0.01252112975, (2.649190271, 1.20911815, 6.040561454)),
    ],
)
def test_fisher(counts, p, odds):
    # fisher.test(matrix(c(a, m - a, b, n - b), 2)), whose roots are rough where they are large
    a, m, b, n = counts
    found = fisher(*counts)
    assert found.p == pytest.approx(p)
    assert found.odds_ratio == pytest.approx(odds, rel=0.01)
    exact = odds_ratio([[a, m - a], [b, n - b]])
    assert found.odds_ratio == pytest.approx((exact.statistic, *exact.confidence_interval()))


@pytest.mark.parametrize(
    ("counts", "difference"),
    [
        ((56, 70, 48, 80), (0.2, 0.0524, 0.3339)),
        ((9, 10, 3, 10), (0.6, 0.1705, 0.8090)),
        ((0, 10, 0, 20), (0, -0.1611, 0.2775)),
        ((10, 10, 0, 20), (1, 0.6791, 1)),
    ],
)
def test_difference_in_proportions(counts, difference):
    # Newcombe (1998), Statistics in Medicine 17, 873-890, Table II, method 10
    assert fisher(*counts).difference == pytest.approx(difference, abs=5e-5)


def test_odds_ratios_at_the_edges():
    assert fisher(0, 30, 0, 30).p == 1
    assert fisher(0, 30, 0, 30).odds_ratio == fisher(9, 9, 5, 5).odds_ratio == (None, None, None)
    assert fisher(7, 30, 0, 30).odds_ratio == pytest.approx((INF, 1 / 0.6061690743, INF), rel=1e-3)


def test_a_group_s_own_interval():
    # prop.test(19, 30, correct = FALSE)$conf.int
    assert proportion(19, 30) == pytest.approx((19 / 30, 0.4551356365, 0.7812607919))
    assert proportion(0, 30) == pytest.approx((0, 0, 0.1135133932))
    # The lower rank is qbinom(.025, n, .5), which is 0, 1, 2 and 10.
    assert [median(range(1, n + 1)) for n in (5, 6, 10, 30)] == [
        (3, None, None),
        (3.5, 1, 6),
        (5.5, 2, 9),
        (15.5, 10, 21),
    ]
