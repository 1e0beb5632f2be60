"""The tables of a run, and how the engine's arrays become them."""

from typing import Any

import numpy as np
import pyarrow as pa

lazy from phylolex.evo.engine import Observation
lazy from phylolex.evo.phylogeny import Taxa

TAXA = pa.schema(
    {
        "id": pa.int64(),
        "origin_time": pa.int64(),
        "destruction_time": pa.int64(),
        "depth": pa.int64(),
        "score": pa.float64(),
        "score_is_true": pa.bool_(),
        "offspring": pa.int64(),
        "child_taxa": pa.int64(),
        "members": pa.int64(),
    }
)
EDGES = pa.schema({"parent": pa.int64(), "child": pa.int64()})
SERIES = pa.schema(
    {
        "generation": pa.int64(),
        "evaluations": pa.int64(),
        "best_score": pa.float64(),
        "coverage": pa.int64(),
        "living_taxa": pa.int64(),
        "distinct_parents": pa.int64(),
        "estimated_share": pa.float64(),
        "missing_share": pa.float64(),
        "mean_distance": pa.float64(),
    }
)
ORDER = frozendict(taxa="id", edges="child", mutations="taxon", series="generation")
"""Each table's name, and the column that orders its rows."""


def tree_tables(taxa: Taxa) -> dict[str, pa.Table]:
    """The taxa, edges and mutations tables of some of the engine's taxa."""
    records, mutations = taxa

    def field(name: str) -> np.ndarray:
        return records[name].astype(np.float64 if name == "score" else np.int64)

    columns: dict[str, Any] = {name: field(name) for name in TAXA.names if name != "score_is_true"}
    columns["score_is_true"] = np.ones(len(records), bool)
    columns["destruction_time"] = pa.array(columns["destruction_time"], mask=columns["members"] > 0)
    ids, parents = columns["id"], field("parent_id")
    return {
        "taxa": pa.table(columns, TAXA),
        "edges": pa.table([parents[parents >= 0], ids[parents >= 0]], EDGES),
        "mutations": pa.table(
            {"taxon": np.repeat(ids, records["mutation_count"])}
            | {name: mutations[name].copy() for name in mutations.dtype.names or ()}
        ),
    }


def series_table(series: list[Observation]) -> pa.Table:
    return pa.table(dict(zip(series[0]._fields, zip(*series, strict=True), strict=True)), SERIES)
