"""Solved runs beside six cells of Table 1 of *Phylogeny-informed fitness estimation*."""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.harness import print_table
from phylolex.evo import Evolution, Settings

SEEDS = range(1, 31)
PUBLISHED = {
    ("median", "down-sample", 0.05, "none"): 4,
    ("median", "down-sample", 0.05, "ancestor"): 19,
    ("fizz-buzz", "down-sample", 0.05, "none"): 20,
    ("fizz-buzz", "down-sample", 0.05, "ancestor"): 2,
    ("median", "cohort", 0.01, "none"): 0,
    ("median", "cohort", 0.01, "relative"): 27,
}
"""Of 30 runs each."""
_NAMES = ("problem", "sampling", "rate", "estimator")


def _is_solved(settings: dict[str, Any]) -> bool:
    evolution = Evolution(Settings(**settings))
    while not evolution.finished:
        evolution.step()
    return evolution.solver is not None


def table_one(cases: Path | None) -> None:
    ours = []
    with ProcessPoolExecutor(os.process_cpu_count()) as pool:
        for cell in PUBLISHED:
            condition = dict(zip(_NAMES, cell, strict=True), cases=cases)
            ours.append(sum(pool.map(_is_solved, [condition | {"seed": seed} for seed in SEEDS])))
    pairs = list(zip(ours, PUBLISHED.values(), strict=True))
    p = np.array([stats.fisher_exact([[a, len(SEEDS) - a], [b, 30 - b]]).pvalue for a, b in pairs])
    holm = np.empty(len(p))
    holm[p.argsort()] = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1)).clip(max=1)
    print_table(
        f"Solved runs of {len(SEEDS)}, on {'the given' if cases else 'generated'} cases",
        [*_NAMES, "ours", "published", "Fisher's p", "after Holm"],
        [
            [*cell, *pair, f"{raw:.2g}", f"{corrected:.2g}"]
            for cell, pair, raw, corrected in zip(PUBLISHED, pairs, p, holm, strict=True)
        ],
    )
