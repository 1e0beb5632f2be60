"""The pipeline of *Reachability analysis for lexicase selection via community assembly graphs*.

For each problem: ten runs of full lexicase, 10,000 mutants of each genotype in their phylogenies,
and an assembly graph without and with reverse edges. What a study already has is not done again.
"""

import argparse
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from phylolex.analysis import assemble, draw, landscape
from phylolex.graphstore import Study, evolve

PROBLEMS = ("median", "small-or-large", "grade", "fizz-buzz")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where the studies and the figures go")
parser.add_argument("problems", nargs="*", choices=PROBLEMS, help="by default all four")
parser.add_argument("--cases", type=Path, help="the papers' case files, in place of generated ones")
parser.add_argument("--runs", type=int, default=10)
parser.add_argument("--generations", type=int, default=1000)
parser.add_argument("--population", type=int, default=1000)
parser.add_argument("--mutants", type=int, default=10_000)
parser.add_argument("--nodes", type=int, default=100)
options = parser.parse_args()


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    print(f"\n## {title}", flush=True)
    start, cpu_start = time.perf_counter(), time.process_time()
    yield
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"It took {seconds:.1f} s, and {cpu_seconds:.1f} s of CPU time.", flush=True)


for problem in options.problems or PROBLEMS:
    study = options.folder / problem
    settings = {name: getattr(options, name) for name in ("cases", "generations", "population")}
    with step(f"{problem}: runs"):
        seeds = range(1, options.runs + 1)
        runs = [evolve(study, problem=problem, seed=seed, **settings) for seed in seeds]
        print(f"{sum(run['solved'] for run in runs)} of {len(runs)} are solved.")
    with step(f"{problem}: landscape"):
        found = landscape(study, run=[run["run"] for run in runs], mutants=options.mutants)
        print({name: found[name] for name in ("genotypes", "mutants", "phenotypes", "edges")})
    draw(Study(study).network(found["network"]), options.folder / f"{problem}-network.png")
    # The paper takes a second, wider look at the problem that none of its runs solved.
    for nodes in [options.nodes, 10 * options.nodes][: 1 + (problem == "small-or-large")]:
        for edges, is_reversed in (("measured", False), ("reverse", True)):
            with step(f"{problem}: {nodes} communities, {edges} edges"):
                graph = assemble(
                    study,
                    network=found["network"],
                    nodes=nodes,
                    population=options.population,
                    reverse_edges=is_reversed,
                )
                print(graph.result["verdict"])
            draw(graph, options.folder / f"{problem}-{nodes}-{edges}.png")
