"""The engine on one core, beside the papers' C++."""

import itertools
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LONG_RUN, one_core, phylolex, print_table, reference_seconds

GENERATIONS = 1000
REPEATS = 5
PROBLEMS = ("multipath-exploration", "contradictory-objectives")
METHODS = (
    ("full", "none"),
    ("down-sample", "none"),
    ("down-sample", "ancestor"),
    ("cohort", "relative"),
)


def _reference_settings(problem: str, sampling: str) -> dict[str, object]:
    return {
        "DIAGNOSTIC": problem,
        "EVAL_MODE": sampling,
        "MAX_GENS": GENERATIONS,
        "SEED": 1,
        "POP_SIZE": 500,
        "INIT_POP_RAND": 0,
        "ACCURACY": 0.96,
        "NUM_COHORTS": 10,
        "TEST_DOWNSAMPLE_RATE": 0.1,
        "EVAL_MAX_PHYLO_SEARCH_DEPTH": 10,
    }


def diagnostic_rows(scratch: Path, reference: Path | None) -> None:
    def rows() -> Iterator[list[str]]:
        ratios = []
        for problem, (sampling, estimator) in itertools.product(PROBLEMS, METHODS):
            options = ["--problem", problem, "--sampling", sampling, "--estimator", estimator]
            options += ["--rate", "0.1", "--generations", str(GENERATIONS), "--seed", "1"]
            runs = [phylolex("run", scratch / str(repeat), *options) for repeat in range(REPEATS)]
            ours = statistics.median(run.json["engine_seconds"] for run in runs)
            whole = statistics.median(run.cpu_seconds for run in runs)
            row = [problem, f"{sampling}, {estimator}", f"{1000 * ours / GENERATIONS:.3f}"]
            if reference:
                settings = _reference_settings(problem, sampling)
                theirs = GENERATIONS * reference_seconds(reference, scratch, estimator, settings)
                ratios.append(theirs / ours)
                row += [f"{1000 * theirs / GENERATIONS:.1f}", f"{ratios[-1]:.0f}"]
            yield [*row, *["-"] * (5 - len(row)), f"{whole:.2f}"]
        if ratios:
            yield ["geometric mean", "", "", "", f"**{statistics.geometric_mean(ratios):.0f}**", ""]

    header = ["problem", "sampling, estimator", "ours, ms a generation", "reference", "ratio"]
    with one_core():
        print_table("Diagnostic rows", [*header, "our whole process, s"], rows())


def long_run(scratch: Path) -> None:
    study = scratch / "long"
    with one_core():
        run = phylolex("run", study, *LONG_RUN)
    size = sum(path.stat().st_size for path in study.rglob("*") if path.is_file()) / 1e6
    figures = f"{run.seconds:.1f} s", f"{run.peak_megabytes:.0f} MB", f"{size:.1f} MB"
    header = ["whole command", "peak memory", "study", "taxa kept"]
    print_table("The 50,000-generation run", header, [[*figures, f"{run.json['taxa']:,}"]])
