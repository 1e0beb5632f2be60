import itertools
import math

import numpy as np
import pytest
from twins import assert_frequencies, groups_of, lexicase_probabilities

from phylolex.evo import Evolution, PhylolexError, Settings, lexicase
from phylolex.evo.rng import seeded
from phylolex.evo.sampling import Sample
from phylolex.evo.scores import scores_from
from phylolex.evo.selection import select

LEVELS = {
    "pass or fail": [0, 1],
    "ties in the middle": [0, 1, 2, 3, 4, 5, 6, 7],
    "negative": [-3.5, -1, -0.0, 0.0, 2],
    "infinite": [-np.inf, -1e308, 5e-324, np.inf],
}


def counts(scores, seed, draws=40_000):
    return np.bincount(lexicase(scores, draws, seed=seed), minlength=len(scores))


@pytest.mark.parametrize("levels", LEVELS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (7, 1), (6, 3), (12, 5), (200, 5)])
def test_frequencies_match_the_exact_probabilities(levels, shape):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        scores = rng.choice(LEVELS[levels], shape)
        scores = scores[rng.integers(len(scores), size=len(scores))]  # with duplicates
        assert_frequencies(counts(scores, seed), lexicase_probabilities(scores.tolist()))


@pytest.mark.parametrize("seed", range(6))
def test_pools_that_span_words_and_cases_that_span_blocks(seed):
    rng = np.random.default_rng(seed)
    # The first case leaves a big pool, whose best on the others is below the population's.
    deciding = rng.integers(6, size=(300, 5)).astype(float)
    deciding[:, 0] = rng.random(300) < 0.7
    deciding[:4] = np.where(np.eye(5)[1:], 9, -1)
    scores = np.full((300, 70), 3.0)  # cases on which all tie change nothing
    scores[:, rng.choice(70, 5, replace=False)] = deciding
    assert_frequencies(counts(scores, seed, 200_000), lexicase_probabilities(deciding.tolist()))


@pytest.mark.parametrize("seed", range(3))
def test_pass_or_fail_pools_that_span_words(seed):
    rng = np.random.default_rng(seed)
    rows = [row for row in itertools.product([0, 1], repeat=7) if sum(row) <= 3 + rng.integers(2)]
    deciding = rng.permutation([*rows, *rows[::5]])
    scores = np.ones((len(deciding), 20))
    scores[:, rng.choice(20, 7, replace=False)] = deciding * rng.random(7) - 5
    assert len(rows) > 64
    assert_frequencies(counts(scores, seed, 200_000), lexicase_probabilities(deciding.tolist()))


@pytest.mark.parametrize("winners", [64, 65, 256, 257, 512, 513, 792])
@pytest.mark.parametrize("losers", [0, 300])
def test_only_contenders_win_in_pools_of_every_width(winners, losers):
    rows = np.array(list(itertools.product([0, 1], repeat=12)))
    best = rows[rows.sum(axis=1) == 5][:winners]
    outdone = best[np.arange(losers) % winners]
    outdone[np.arange(losers), outdone.argmax(axis=1)] = 0
    scores = np.vstack((outdone, best))
    chosen = counts(scores, losers, 100_000)
    assert np.array_equal(chosen > 0, scores.sum(axis=1) == 5)
    if winners == math.comb(12, 5):
        assert_frequencies(chosen, (chosen > 0) / winners)


@pytest.mark.parametrize(
    "scores",
    [
        [[2, 0, 1], [0, 2, 1], [2, 1, 0], [1, 1, 1], [2, 0, 1]],
        [[1, 0, 1], [0, 1, 1], [1, 1, 0], [0, 0, 1], [1, 0, 1]],
    ],
)
def test_successive_draws_are_independent(scores):
    pairs = lexicase(scores, 100_000, seed=1).reshape(-1, 2) @ [5, 1]
    chances = lexicase_probabilities(scores)
    assert_frequencies(np.bincount(pairs, minlength=25), np.outer(chances, chances).ravel())


@pytest.mark.parametrize("seed", range(5))
def test_uneven_cohorts_select_within_themselves_on_their_own_cases(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-1, 2, (11, 8))
    sample, state = Sample("cohort", 1 / 3, 11, 8), seeded(seed)
    for _ in range(3):  # later deals must not see what earlier ones left behind
        sample.draw(state)
        visible, rows = sample.visible(scores_from(scores), np.arange(11, dtype=np.int32))
    draws = sample.bounds * 5000
    parents = select(visible, rows, sample.individuals, sample.bounds, draws, state)
    for group, (members, cases) in enumerate(groups_of(sample)):
        chances = np.zeros(11)
        chances[members] = lexicase_probabilities(scores[np.ix_(members, cases)].tolist())
        chosen = parents[draws[group] : draws[group + 1]]
        assert_frequencies(np.bincount(chosen, minlength=11), chances)


def test_each_cohort_gives_as_many_parents_as_it_has_members():
    settings = Settings(sampling="cohort", rate=0.3, population=20, traits=7, estimator="relative")
    evolution = Evolution(settings)
    for _ in range(20):
        evolution.step()
        for members, _ in groups_of(evolution.sample):
            assert np.isin(evolution.parents, members).sum() == len(members)


def test_the_seed_decides_the_draws():
    scores = np.eye(9)
    assert lexicase(scores, 50, seed=3).tolist() == lexicase(scores, 50, seed=3).tolist()
    assert lexicase(scores, 50, seed=3).tolist() != lexicase(scores, 50, seed=4).tolist()
    assert lexicase(scores, 50).tolist() != lexicase(scores, 50).tolist()
    assert lexicase(scores, 0).tolist() == []


@pytest.mark.parametrize(
    ("scores", "n", "cause"),
    [
        ([[1, np.nan]], 1, "NaN"),
        ([1, 2], 1, "shape"),
        (np.zeros((0, 3)), 1, "shape"),
        ([[1], [1, 2]], 1, "table of numbers"),
        ([[1]], -1, "n must"),
        ([[1]], 1.5, "n must"),
        ([[2**60], [2**60 + 1]], 1, "too large"),
    ],
)
def test_bad_input_is_refused(scores, n, cause):
    with pytest.raises(PhylolexError, match=cause):
        lexicase(scores, n)
