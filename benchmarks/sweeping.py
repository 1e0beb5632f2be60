"""What `sweep` costs beside its runs, and what a second worker gains."""

import shutil
import statistics
from pathlib import Path

from benchmarks.harness import Timed, phylolex, print_table

_TINY = "population = 10\ngenerations = 5\nreplicates = 1000\n"
_TINY_PROBLEMS = frozendict(diagnostic="traits = 5", programs="problem = 'median'")
_USUAL = """
sampling = ["down-sample", "cohort"]
estimator = ["none", "ancestor", "relative"]
generations = 5000
replicates = 4
"""
_PAIRS = 3


def _sweep(scratch: Path, plan: str, workers: int, *, anew: bool = True) -> Timed:
    (scratch / "plan.toml").write_text(plan)
    if anew:
        shutil.rmtree(scratch / "swept", ignore_errors=True)
    return phylolex("sweep", scratch / "swept", scratch / "plan.toml", "--workers", workers)


def overhead(scratch: Path) -> None:
    rows = []
    for name, problem in _TINY_PROBLEMS.items():
        for workers in (1, 2):
            timed = _sweep(scratch, _TINY + problem, workers)
            again = _sweep(scratch, _TINY + problem, workers, anew=False)
            runs = len(timed.json)
            times = timed.seconds, timed.cpu_seconds, again.seconds
            rows.append([name, workers, *(f"{1000 * seconds / runs:.1f}" for seconds in times)])
    header = ["1,000 tiny runs", "workers", "ms a run", "CPU, ms a run", "again, ms a run"]
    print_table("Whole commands, with the runs' own time", header, rows)


def second_worker(scratch: Path) -> None:
    pairs = [
        [_sweep(scratch, _USUAL, workers).seconds for workers in (1, 2)] for _ in range(_PAIRS)
    ]
    rows = [[f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"] for one, two in pairs]
    median = statistics.median(one / two for one, two in pairs)
    print_table(
        "24 runs of 5,000 generations, as whole commands",
        ["one worker, s", "two, s", "ratio"],
        [*rows, ["median", "", f"{median:.2f}"]],
    )
