"""Reports of 3,000 runs, of which the one that is shown has a million taxa."""

import hashlib
import itertools
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import phylolex, print_table
from phylolex.graphstore import Run, Study, evolve
from phylolex.graphstore.record import MANIFEST, id_of, sealed
from phylolex.graphstore.saving import parquet_of
from phylolex.graphstore.tables import SERIES

RUNS, GENERATIONS, POPULATION = 3000, 50_000, 500
_DISTINCT_SERIES = 101


def _series(every: int, rng: np.random.Generator) -> pa.Table:
    """Noisy, as that is the worst case for the files and the figures."""
    generations = np.arange(0, GENERATIONS + 1, every)
    rise = np.sqrt(generations / GENERATIONS) * rng.uniform(0.5, 1)
    rise += 0.03 * rng.random(len(rise))
    counts = rng.integers(1, POPULATION, (2, len(rise)))
    evaluations = (generations + 1) * POPULATION * 10
    columns = [generations, evaluations, 9000 * rise, (40 * rise).astype(int), *counts]
    return pa.table([*columns, *rng.random((3, len(rise)))], schema=SERIES)


def _add_made_up_runs(study: Study, template: Run, conditions: int, every: int) -> None:
    """Real runs of this length would take days."""
    rng, files = np.random.default_rng(1), []
    for _ in range(_DISTINCT_SERIES):
        content = parquet_of(series := _series(every, rng))
        digest = hashlib.sha256(content).hexdigest()
        entry = {"file": f"series-{digest[:12]}.parquet", "rows": len(series), "sha256": digest}
        (study.path / entry["file"]).write_bytes(content)
        files.append((entry, series.to_pylist()[-1]))
    grid = itertools.product(
        range(1, conditions),
        ("down-sample", "cohort"),
        (0.01, 0.05, 0.1, 0.5),
        ("none", "ancestor", "relative"),
    )
    plan = itertools.product(itertools.islice(grid, conditions), range(RUNS // conditions))
    for seed, ((step, sampling, rate, estimator), _) in enumerate(plan):
        entry, last = files[rng.integers(len(files))]
        settings = {"mutation_rate": step / 1000, "sampling": sampling, "rate": rate}
        settings |= {"estimator": estimator, "seed": seed, "series_every": every}
        settings |= {"generations": GENERATIONS} | ({} if estimator == "none" else {"depth": 10})
        result = {name: last[name] for name in ("evaluations", "best_score", "coverage")}
        manifest = template.manifest | {
            "run": id_of(settings),
            "settings": template.manifest["settings"] | settings,
            "result": template.result | result | {"generations": GENERATIONS},
            "tables": {"series": [entry]},
        }
        del manifest["checksum"]
        (folder := study.folder(Run, id_of(settings))).mkdir()
        (folder / MANIFEST).write_bytes(sealed(manifest))
        (folder / entry["file"]).hardlink_to(study.path / entry["file"])


def _row(scratch: Path, conditions: int, every: int, by: str) -> list[object]:
    study = Study(shutil.copytree(scratch / "million", scratch / "study"))
    _add_made_up_runs(study, Study(scratch / "template").run(), conditions, every)
    done = phylolex("report", study.path, "--by", by, "--out", scratch / "report.html")
    if done.json["runs"] <= RUNS or study.run(done.json["run"]).result["taxa"] < 1_000_000:
        raise SystemExit("the report is not of the whole study")
    shutil.rmtree(study.path)
    costs = done.seconds, done.cpu_seconds, done.json["bytes"] / 1e6
    sizes = f"{conditions:,}", f"{GENERATIONS // every + 1:,}"
    return [*sizes, by, *(f"{cost:.1f}" for cost in costs), f"{done.peak_megabytes:.0f}"]


def many_runs(scratch: Path) -> None:
    evolve(scratch / "template", generations=1, history="none", seed=1, progress=False)
    every_birth = ("--history", "all", "--taxa", "individual", "--traits", 10, "--seed", 1)
    phylolex("run", scratch / "million", "--generations", 2000, *every_birth)
    phylolex("report", scratch / "million", "--out", scratch / "report.html")  # compiles kernels
    cases = (100, 100, "estimator"), (100, 10, "estimator"), (1000, 100, "estimator")
    print_table(
        f"A report of {RUNS:,} runs and a million taxa",
        ["conditions", "rows a series", "`--by`", "s", "CPU, s", "file, MB", "peak memory, MB"],
        (_row(scratch, *case) for case in (*cases, (1000, 100, "mutation-rate"))),
    )
