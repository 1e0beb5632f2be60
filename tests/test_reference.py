"""Agreement with the authors' own programs. These skip when their results are absent."""

import numpy as np
import pandas as pd
from scipy import stats

from phylolex.evo import Evolution, Settings


def finish(**settings):
    evolution = Evolution(Settings(**settings))
    while not evolution.finished:
        evolution.step()
    return evolution


def holm(p_values):
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def test_every_small_diagnostic_condition_agrees(reference):
    published = pd.read_csv(reference / "diagnostics-small.csv")
    names = published.columns.difference(["seed", "best_score", "coverage"]).tolist()
    tests = []
    for values, theirs in published.groupby(names):
        settings = dict(zip(names, values, strict=True))
        ours = pd.DataFrame(finish(seed=seed, **settings).observe() for seed in theirs.seed)
        for measure in ("best_score", "coverage"):
            # The reference prints six digits.
            rounded = [float(f"{value:.6g}") for value in ours[measure]]
            all_tied = len({*rounded, *theirs[measure]}) == 1
            p = 1.0 if all_tied else stats.mannwhitneyu(rounded, theirs[measure]).pvalue
            tests.append({**settings, "measure": measure, "p": p})
    results = pd.DataFrame(tests)
    results["holm"] = results.groupby("measure").p.transform(lambda p: holm(p.to_numpy()))
    print(results.sort_values("p").head(5).to_string())
    assert len(results) == 2 * 26
    assert results.holm.min() > 0.01


def test_the_second_papers_landscape_keeps_its_three_specialists(reference):
    for seed in range(5):
        evolution = finish(nk=reference / "nk-landscape.csv", mutation_rate=0.01, seed=seed)
        genomes = evolution.problem.genes[evolution.brood.slots[evolution.parents], :3] @ [4, 2, 1]
        assert {1, 2, 4} <= set(genomes)
