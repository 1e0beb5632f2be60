"""Evolve with estimates, read the run as DataFrames, and ask Neo4j where the winner came from."""

import sys

from phylolex.graphstore import Study, evolve, query

study = sys.argv[1] if len(sys.argv) > 1 else "my-study"
result = evolve(study, sampling="down-sample", estimator="ancestor", generations=500, seed=1)

run = Study(study).run(result["run"])
print(run.series().tail(3))

lineage = query(study, "lineage", run=run.id)
print(lineage.assign(gain=lineage.score.diff()).nlargest(3, "gain"))
print(f"The winner is {len(lineage) - 1} steps from its root. Its genes: {run.genome().round(1)}")
