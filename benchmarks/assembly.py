"""Selection probabilities and assembly graphs, on one core."""

import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import PHYLOLEX, one_core, print_table, timed
from phylolex.analysis import assemble, landscape, lexicase_probabilities
from phylolex.analysis.networks.nk import nk_network
from phylolex.graphstore import Study, evolve

REPEATS = 5


def _median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(1 + REPEATS):  # the first loads the kernels
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def probabilities(shared: Path | None) -> None:
    def communities() -> Iterator[tuple[str, np.ndarray]]:
        for line in (shared / "lexicase-probabilities.jsonl").open() if shared else ():
            rows = json.loads(line)["phenotypes"]
            yield "Median phenotypes", np.array([list(map(int, passes)) for passes in rows])
        rng = np.random.default_rng(1)
        for members in (16, 64):
            yield "random passes", rng.random((members, 100)) < 0.5
        yield "random real scores", rng.random((1000, 100))

    rows = (
        [
            name,
            len(scores),
            f"{1000 * _median_seconds(lambda s=scores: lexicase_probabilities(s)):.2f}",
        ]
        for name, scores in communities()
    )
    with one_core():
        print_table("Exact selection probabilities", ["100 cases of", "members", "ms"], rows)


def graphs(scratch: Path, shared: Path | None) -> None:
    sizes = {"NK, n = 16, k = 4": (1000, 100_000), "2 Median runs": (1000, 100_000)}
    nk_network(scratch / "NK, n = 16, k = 4", n=16, k=4, progress=False)
    for seed in (1, 2):
        evolve(
            scratch / "2 Median runs", problem="median", generations=50, seed=seed, progress=False
        )
    landscape(scratch / "2 Median runs", mutants=500, progress=False)
    if shared:
        sizes = {"the reference's mutants": (100, 1000)} | sizes
        table = shared / "median-mutants.csv.gz"
        landscape(scratch / "the reference's mutants", from_file=table, progress=False)

    def row(name: str, nodes: int) -> list[str]:
        study = scratch / name

        def in_python() -> None:
            shutil.rmtree(study / "assemblies", ignore_errors=True)
            assemble(study, nodes=nodes, measure_budget=0, progress=False)

        call = f"{_median_seconds(in_python):.2f}" if nodes <= 1000 else "-"
        shutil.rmtree(study / "assemblies", ignore_errors=True)
        whole = timed(PHYLOLEX, "assemble", study, "--nodes", nodes, "--measure-budget", 0)
        result, network = Study(study).assembly().result, Study(study).network().result
        counts = network["phenotypes"], *map(result.get, ("explored", "communities", "edges"))
        # A child's peak starts at its parent's size, which hides that of a small graph.
        costs = call, f"{whole.seconds:.1f}", f"{whole.peak_megabytes:.0f}" if nodes > 1000 else "-"
        return [name, *(f"{count:,}" for count in counts), *costs]

    header = ["network", "phenotypes", "explored", "found", "edges"]
    with one_core():
        print_table(
            "Assembly, with no measuring on demand",
            [*header, "in Python, s", "whole command, s", "peak memory, MB"],
            (row(name, nodes) for name in sizes for nodes in sizes[name]),
        )
