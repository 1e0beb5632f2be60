"""The engine on one core, beside the papers' C++."""

import itertools
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LONG_RUN, one_core, phylolex, print_table, timed

GENERATIONS = 1000
REPEATS = 5
PROBLEMS = ("multipath-exploration", "contradictory-objectives")
METHODS = (
    ("full", "none"),
    ("down-sample", "none"),
    ("down-sample", "ancestor"),
    ("cohort", "relative"),
)


def _reference_seconds(
    program: Path, scratch: Path, problem: str, sampling: str, estimator: str
) -> float:
    """CPU time at the papers' settings, of the faster form of the estimator."""
    never = 10 * GENERATIONS
    settings = {
        "DIAGNOSTIC": problem,
        "EVAL_MODE": sampling,
        "MAX_GENS": GENERATIONS,
        "SEED": 1,
        "POP_SIZE": 500,
        "INIT_POP_RAND": 0,
        "SELECTION": "lexicase",
        "ACCURACY": 0.96,
        "NUM_COHORTS": 10,
        "TEST_DOWNSAMPLE_RATE": 0.1,
        "EVAL_MAX_PHYLO_SEARCH_DEPTH": 10,
        "OUTPUT_SUMMARY_DATA_INTERVAL": never,
        "PRINT_INTERVAL": never,
        "SNAPSHOT_INTERVAL": never,
    }
    options = [word for name, value in settings.items() for word in (f"-{name}", value)]
    seconds = []
    for form in [estimator] if estimator == "none" else [estimator, f"{estimator}-opt"]:
        run = timed(program, *options, "-EVAL_FIT_EST_MODE", form, cwd=scratch)
        if f"update: {GENERATIONS};" not in run.stdout:
            raise SystemExit(f"the reference did not finish:\n{run.stdout[-500:]}")
        seconds.append(run.cpu_seconds)
    return min(seconds)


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
                theirs = _reference_seconds(reference, scratch, problem, sampling, estimator)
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
