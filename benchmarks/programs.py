"""Program synthesis on one core, beside the papers' C++."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import one_core, phylolex, print_table, reference_seconds
from phylolex.evo.programs.benchmarks import BENCHMARKS
from phylolex.evo.programs.tasks import make_task

SEEDS = (1, 2, 3, 4, 5)
REPEATS = 3


class Row(NamedTuple):
    problem: str
    sampling: str
    rate: float
    estimator: str
    generations: int


ROWS = (
    Row("median", "full", 1, "none", 100),
    Row("grade", "full", 1, "none", 100),
    Row("median", "down-sample", 0.1, "ancestor", 300),
    Row("fizz-buzz", "down-sample", 0.05, "ancestor", 300),
    Row("grade", "cohort", 0.1, "relative", 300),
)


def write_generated_cases(folder: Path) -> Path:
    """In the form that the reference reads."""
    for problem in {row.problem for row in ROWS}:
        task, _ = make_task(problem)
        for name, cases in (("training", task.training), ("testing", task.testing)):
            lines = []
            for inputs, output in zip(cases.inputs.tolist(), cases.outputs, strict=True):
                answer = output if isinstance(output, str) else int(output)
                text = f"Student has a {answer} grade." if problem == "grade" else str(answer)
                case = {f"input{place}": int(value) for place, value in enumerate(inputs, 1)}
                lines.append(
                    json.dumps(case | {"output1": answer if problem == "median" else text})
                )
            (folder / f"{problem}-{name}.json").write_text("\n".join(lines))
    return folder


def reference_settings(row: Row, seed: int, cases: Path) -> dict[str, object]:
    limit = 64 if row.problem == "median" else 128
    return {
        "PROBLEM": row.problem,
        "TRAINING_SET_PATH": cases / f"{row.problem}-training.json",
        "TESTING_SET_PATH": cases / f"{row.problem}-testing.json",
        "EVAL_MODE": row.sampling,
        "TEST_DOWNSAMPLE_RATE": row.rate,
        "NUM_COHORTS": round(1 / row.rate),
        "EVAL_MAX_PHYLO_SEARCH_DEPTH": 5,
        "MAX_GENS": row.generations,
        "SEED": seed,
        "POP_SIZE": 1000,
        "EVAL_CPU_CYCLES_PER_TEST": limit,
        "PRG_MAX_FUNC_INST_CNT": limit,
        "PRG_INST_MIN_ARG_VAL": -8,
        "PRG_INST_MAX_ARG_VAL": 8,
        "MAX_ACTIVE_THREAD_CNT": 1,
        "MAX_THREAD_CAPACITY": 4,
        **dict.fromkeys(("PRG_MIN_FUNC_CNT", "PRG_MAX_FUNC_CNT", "PRG_MIN_FUNC_INST_CNT"), 1),
        **{f"MUT_RATE_INST_{kind}": 0.001 for kind in ("ARG_SUB", "SUB", "INS", "DEL")},
        **{
            f"MUT_RATE_{kind}": 0 for kind in ("FUNC_DUP", "FUNC_DEL", "INST_TAG_BF", "FUNC_TAG_BF")
        },
    }


def program_rows(scratch: Path, reference: Path | None, cases: Path | None) -> None:
    folder = cases or write_generated_cases(scratch)

    def rows() -> Iterator[list[str]]:
        ratios = []
        for row in ROWS:
            options = [f"--{name}={value}" for name, value in row._asdict().items()]
            ours, theirs, whole = [], [], []
            for seed in SEEDS:
                runs = [
                    phylolex(
                        "run", scratch / str(repeat), *options, "--seed", seed, "--cases", folder
                    )
                    for repeat in range(REPEATS)
                ]
                seconds = statistics.median(run.json["engine_seconds"] for run in runs)
                ours.append(seconds / runs[0].json["generations"])
                whole += [run.cpu_seconds for run in runs]
                if reference:
                    settings = reference_settings(row, seed, folder)
                    theirs.append(reference_seconds(reference, scratch, row.estimator, settings))
            ms = [1000 * statistics.mean(times) for times in (ours, theirs) if times]
            ratios += [ms[1] / ms[0]] if theirs else []
            compared = [f"{ms[1]:.0f}", f"{ratios[-1]:.0f}"] if theirs else ["-", "-"]
            method = f"{row.sampling} {row.rate:.0%}, {row.estimator}" if row.rate < 1 else "full"
            yield [
                row.problem,
                method,
                f"{ms[0]:.2f}",
                *compared,
                f"{statistics.median(whole):.1f}",
            ]
        if ratios:
            yield ["geometric mean", "", "", "", f"**{statistics.geometric_mean(ratios):.0f}**", ""]

    header = ["problem", "sampling, estimator", "ours, ms a generation", "reference", "ratio"]
    with one_core():
        print_table("Program rows", [*header, "our whole process, s"], rows())


def long_runs(scratch: Path, cases: Path | None) -> None:
    options = ["--sampling", "down-sample", "--rate", "0.01", "--estimator", "ancestor"]
    options += ["--cases", str(cases)] if cases else []

    def rows() -> Iterator[list[str]]:
        for problem in BENCHMARKS:
            runs = [
                phylolex("run", scratch, "--problem", problem, *options, "--seed", s) for s in SEEDS
            ]
            whole = [run.seconds for run in runs if not run.json["solved"]]
            seconds = f"{min(whole):.0f} to {max(whole):.0f}" if whole else "-"
            yield [
                problem,
                str(len(whole)),
                seconds,
                f"{max(run.peak_megabytes for run in runs):.0f}",
            ]

    header = [
        "problem",
        "runs that went the whole way",
        "their whole command, s",
        "peak memory, MB",
    ]
    with one_core():
        print_table("30,000 generations at 1%, with ancestor estimates", header, rows())
