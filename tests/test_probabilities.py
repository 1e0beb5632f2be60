import json

import assembly_twin
import numpy as np
import pytest
import twins

from phylolex.analysis import (
    TooMuchWorkError,
    estimate_lexicase_probabilities,
    lexicase_probabilities,
)
from phylolex.analysis.communities.stability import least_probability, stable_members
from phylolex.evo import PhylolexError


@pytest.mark.parametrize("levels", [2, 3, 1000])
def test_they_are_those_of_all_orderings(levels):
    rng = np.random.default_rng(levels)
    for _ in range(60):
        scores = rng.integers(levels, size=rng.integers(1, (9, 6))) / 7 - 0.5
        scores = scores[rng.integers(len(scores), size=len(scores) + 2)]  # with duplicates
        expected = twins.lexicase_probabilities(scores)
        np.testing.assert_allclose(lexicase_probabilities(scores), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("members", [63, 64, 65, 128, 150])
def test_pools_of_several_words(members):
    # Rows with equal sums, of which none is ahead of another everywhere.
    rows = np.random.default_rng(members).multinomial(9, [0.2] * 5, 3000)
    scores = np.random.default_rng(0).permutation(np.unique(rows, axis=0))[:members]
    expected = twins.lexicase_probabilities(scores)
    assert (expected > 0).sum() > 8
    np.testing.assert_allclose(lexicase_probabilities(scores), expected, rtol=0, atol=1e-14)


def test_infinities_signed_zeros_and_other_array_types():
    scores = [[np.inf, 0.0, -np.inf], [np.inf, -0.0, -np.inf], [-np.inf, -1, -5], [0, -2, -np.inf]]
    expected = twins.lexicase_probabilities(scores)
    np.testing.assert_allclose(lexicase_probabilities(scores), expected)
    np.testing.assert_allclose(lexicase_probabilities(np.asfortranarray(scores)), expected)
    assert lexicase_probabilities(np.eye(4, dtype=bool)).tolist() == [0.25] * 4


def test_the_reference_communities(reference):
    for line in (reference / "lexicase-probabilities.jsonl").read_text().splitlines():
        row = json.loads(line)
        found = lexicase_probabilities([list(map(int, passes)) for passes in row["phenotypes"]])
        np.testing.assert_allclose(found, row["probabilities"], rtol=0, atol=1e-12)


def test_many_pools_agree_with_the_estimate_and_a_small_budget_refuses():
    scores = np.random.default_rng(1).random((70, 24)) < 0.6
    exact = lexicase_probabilities(scores)
    estimate = estimate_lexicase_probabilities(scores, 400_000, seed=1)
    errors = (estimate.probabilities - exact) / estimate.standard_errors
    assert exact.sum() == pytest.approx(1, abs=1e-12)
    assert 0.7 < errors.std() < 1.3
    assert abs(errors).max() < 4.5
    with pytest.raises(TooMuchWorkError, match="estimate_lexicase_probabilities"):
        lexicase_probabilities(scores, budget=50_000)


@pytest.mark.parametrize("scores", [[], [1, 2], [[1, np.nan]], [[1], [1, 2]], [["a"]]])
def test_bad_scores_are_refused(scores):
    with pytest.raises(PhylolexError, match="scores"):
        lexicase_probabilities(scores)


@pytest.mark.parametrize(
    "survival", [(1, 1, 0.5), (2, 1, 0.75), (3, 1, 0.5), (10, 3, 0.5), (100, 1, 0.5), (5, 1, 1.0)]
)
def test_stable_communities_are_the_twins(survival):
    rng = np.random.default_rng(survival[0])
    names = "population", "generations", "threshold"
    least = least_probability(dict(zip(names, survival, strict=True)))
    for _ in range(40):
        scores = np.unique(rng.integers(rng.integers(2, 5), size=(8, 5)), axis=0).astype(float)
        expected = assembly_twin.stable(range(len(scores)), scores.tolist(), *survival)
        assert tuple(stable_members(scores, least, "")) == expected
