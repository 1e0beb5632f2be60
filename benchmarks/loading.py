"""Loading a million taxa, beside the usual loader. Each has a fresh server and the same warm-up."""

import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import print_table, private_server
from phylolex.graphstore import Run, Study, evolve, load, server
from phylolex.graphstore.connection import connect

USUAL_BATCH = 10_000
_CONSTRAINT = "CREATE CONSTRAINT IF NOT EXISTS FOR (t:Taxon) REQUIRE (t.run, t.id) IS UNIQUE"
_MERGE_TAXA = "UNWIND $rows AS row MERGE (t:Taxon {run: $run, id: row.id}) SET t += row"
_MERGE_EDGES = """
UNWIND $rows AS row
MATCH (parent:Taxon {run: $run, id: row.parent})
MATCH (child:Taxon {run: $run, id: row.child})
MERGE (parent)-[:PARENT_OF]->(child)"""
_COUNT = """
MATCH (t:Taxon {run: $run}) WHERE t.id IS NOT NULL
RETURN count(t), sum(COUNT { (t)<-[:PARENT_OF]-() }), sum(size(t.mutation_site))"""


def _usual_load(run: Run, study: Path) -> None:
    mutations: dict[int, dict[str, list[Any]]] = defaultdict(
        lambda: {"mutation_site": [], "mutation_value": []}
    )
    for taxon, site, value in zip(*run.table("mutations").to_pydict().values(), strict=True):
        mutations[taxon]["mutation_site"].append(site)
        mutations[taxon]["mutation_value"].append(value)
    with connect(server.ensure_running(Study(study))) as graph:
        graph.values(_CONSTRAINT)
        for batch in run.table("taxa").to_batches(USUAL_BATCH):
            rows = [row | mutations[row["id"]] for row in batch.to_pylist()]
            graph.values(_MERGE_TAXA, run=run.id, rows=rows)
        for batch in run.table("edges").to_batches(USUAL_BATCH):
            graph.values(_MERGE_EDGES, run=run.id, rows=batch.to_pylist())


def _our_load(_: Run, study: Path) -> None:
    load(study, progress=False)


def _rates(runs: list[Run], study: Path, loader: Callable[[Run, Path], None]) -> list[float]:
    rates = []
    with private_server(study):
        for run in runs:
            shutil.copytree(run.folder, Study(study).folder(Run, run.id))
            start = time.perf_counter()
            loader(run, study)
            rates.append(run.result["taxa"] / (time.perf_counter() - start))
            with connect(server.ensure_running(Study(study))) as graph:
                expected = [len(run.table(name)) for name in ("taxa", "edges", "mutations")]
                if graph.values(_COUNT, run=run.id) != [expected]:
                    raise SystemExit("the graph differs from the run")
    return rates


def million_taxa(scratch: Path) -> None:
    source = scratch / "source"
    settings: dict[str, Any] = {"problem": "contradictory-objectives", "generations": 54_000}
    made = [evolve(source, seed=seed, progress=False, **settings) for seed in (1, 2)]
    runs = [Study(source).run(result["run"]) for result in made]
    usual = _rates(runs, scratch / "usual", _usual_load)
    ours = _rates(runs, scratch / "ours", _our_load)
    print_table(
        "Loading",
        ["server", "taxa", "ours, taxa a second", "the usual loader", "ratio"],
        (
            [state, f"{run.result['taxa']:,}", f"{our:,.0f}", f"{other:,.0f}", f"{our / other:.1f}"]
            for state, run, our, other in zip(("new", "warm"), runs, ours, usual, strict=True)
        ),
    )
