"""`compare` on 3,000 runs: 100 conditions of 30 each."""

import statistics
from pathlib import Path

from benchmarks.harness import phylolex, print_table
from phylolex.analysis import sweep

_REPEATS = 3
_PLAN = frozendict(
    population=20,
    generations=20,
    traits=10,
    sampling=("down-sample", "cohort"),
    rate=(0.1, 0.5),
    mutation_rate=(0.01, 0.02, 0.05, 0.1, 0.2),
    estimator=("none", "ancestor", "relative"),
    depth=(2, 10),
    replicates=30,
)
_OPTIONS = ("", "--measure solved", "--by mutation-rate")


def many_runs(scratch: Path) -> None:
    sweep(study := scratch / "compared", _PLAN, progress=False)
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
