"""`compare` on 3,000 runs: 100 conditions of 30 each."""

import itertools
import statistics
from pathlib import Path

from benchmarks.harness import phylolex, print_table
from phylolex.graphstore import evolve

_REPLICATES, _REPEATS = 30, 3
_FACTORS = frozendict(
    sampling=("down-sample", "cohort"),
    rate=(0.1, 0.5),
    mutation_rate=(0.01, 0.02, 0.05, 0.1, 0.2),
)
_ESTIMATORS = (("none", None), *itertools.product(("ancestor", "relative"), (2, 10)))
_OPTIONS = ("", "--measure solved", "--by mutation-rate")


def make_study(study: Path) -> None:
    seeds = itertools.count(1)
    for (estimator, depth), *levels in itertools.product(_ESTIMATORS, *_FACTORS.values()):
        condition = dict(zip(_FACTORS, levels, strict=True), estimator=estimator, depth=depth)
        for seed in itertools.islice(seeds, _REPLICATES):
            evolve(
                study,
                progress=False,
                population=20,
                generations=20,
                traits=10,
                seed=seed,
                **condition,
            )


def many_runs(scratch: Path) -> None:
    make_study(study := scratch / "compared")
    rows = []
    for options in _OPTIONS:
        timings = [phylolex("compare", study, *options.split()) for _ in range(_REPEATS)]
        seconds = statistics.median(timing.seconds for timing in timings)
        cpu = statistics.median(timing.cpu_seconds for timing in timings)
        command = f"`{f'compare {options}'.strip()}`"
        rows.append([command, len(timings[0].json), f"{seconds:.2f}", f"{cpu:.2f}"])
    print_table(
        "Comparing 3,000 runs, as whole commands", ["command", "tests", "s", "CPU, s"], rows
    )
