"""Each named query of a run on a million taxa, in a database that holds 100 other runs."""

import logging
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import phylolex, print_table, private_server
from phylolex.graphstore import Run, Study, evolve, load, query

OTHER_RUNS, REPEATS = 100, 5
_PATIENCE_SECONDS = 10
_WHOLE = frozendict(problem="nk", history="all", phenotypes=True, progress=False)
_SHAPES = frozendict(
    deep={"population": 8, "generations": 125_000, "mutation_rate": 0.02},
    wide={"population": 1_000, "generations": 1_000},
)
_WITHOUT_PARAMETERS = (
    *("lineage", "ancestors", "family", "ancestors-by-generation", "mrca-of-living", "coalescence"),
    *("founders", "most-offspring", "gains-and-losses", "case-changes", "recurring-phenotypes"),
)


def _questions(run: Run, other: str) -> dict[str, tuple[str, dict[str, Any]]]:
    tree = run.tree([])
    line = np.flatnonzero(tree.with_ancestors(tree.ids == run.result["winner"]))
    halfway = int(tree.ids[len(tree) // 2])
    clade = next(
        int(tree.ids[top])
        for top in line[:: len(line) // 100]
        if tree.with_descendants(np.arange(len(tree)) == top).sum() <= 200_000
    )
    step = int(tree.ids[line[:50_001][-1]])
    named = {
        "mrca": {"a": halfway},
        "mrca, of all the living": {"a": tree.ids[tree.living].tolist()},
        "lineage, up to 50,000 steps": {"taxon": step},
        **{name: {} for name in _WITHOUT_PARAMETERS},
        "distance": {"a": halfway},
        "case-history": {"threshold": 0.7},
        "first-solved": {"threshold": 0.9},
        "alive-at": {"time": 500},
        "shared-phenotypes": {"other": other},
        "phenotype-taxa": {"phenotype": run.table("taxa")["phenotype"][-1].as_py()},
        "compare-runs": {},
        "descendants, up to 200,000": {"taxon": clade},
        "descendants, of the winner's founder": {"taxon": int(tree.ids[line[0]])},
    }
    return {title: (title.partition(",")[0], given) for title, given in named.items()}


def _timings(study: Path, shape: str, other: str) -> dict[str, list[str]]:
    cells = {}
    for title, (name, given) in _questions(Study(study).run(shape), other).items():
        seconds = []
        for _ in range(REPEATS + 1):
            start = time.perf_counter()
            rows = len(query(study, name, given, run=None if name == "compare-runs" else shape))
            seconds.append(time.perf_counter() - start)
            if len(seconds) > 1 and sum(seconds) > _PATIENCE_SECONDS:
                break
        cells[title] = [f"{rows:,}", f"{statistics.median(seconds[1:]):.3f}"]
        print(shape, title, *cells[title], file=sys.stderr, flush=True)
    return cells


def million_taxa(scratch: Path) -> None:
    study = scratch / "study"
    logging.getLogger("phylolex").setLevel(logging.ERROR)
    for seed in range(OTHER_RUNS):
        evolve(study, seed=seed, generations=100, **_WHOLE)
    for shape, settings in _SHAPES.items():
        evolve(study, label=shape, seed=1, taxa="individual", **settings, **_WHOLE)
    with private_server(study):
        load(study, progress=False)
        deep, wide = _timings(study, "deep", "wide"), _timings(study, "wide", "deep")
        command = ("query", study, "mrca", "--run", "deep", "--param", "a=500000")
        as_command = statistics.median(phylolex(*command).seconds for _ in range(REPEATS))
    print_table(
        "Named queries on a million taxa",
        ["query", "deep: rows", "seconds", "wide: rows", "seconds"],
        ([title, *deep[title], *wide[title]] for title in deep),
    )
    print(f"`mrca` as a command takes {as_command:.2f} s.\n")
