"""An exploration's queue and edges as the tables of a checkpoint, and back."""

import numpy as np
import pyarrow as pa

from phylolex.analysis.communities.invasion import Edges
from phylolex.analysis.communities.queue import EXPLORED, QUEUED, Communities
from phylolex.analysis.networks.soundness import are_rows, columns_of, lists_of, require
from phylolex.evo.arrays import Indices, grown
from phylolex.graphstore.record import Record

_INVASIONS = frozendict(
    target=pa.int32(), invader=pa.int32(), probability=pa.float64(), on_demand=pa.bool_()
)


def state_tables(
    members: Indices, starts: np.ndarray, edges: Edges, found: Communities, pool_rows: int
) -> dict[str, pa.Table]:
    return {
        "communities": pa.table({"members": pa.LargeListArray.from_arrays(starts, members)}),
        "masses": pa.table({"mass": found.masses[: len(starts) - 1]}),
        "queue": pa.table({"community": found.heap[1 : found.counts[QUEUED] + 1]}),
        "explored": pa.table({"community": edges.sources, "edges": np.diff(edges.starts)}),
        "invasions": pa.table(list(edges[2:]), names=list(_INVASIONS)),
        "pools": pa.table({"rows": [pool_rows]}),  # which bear on the limit of their memory
    }


def read_state(saved: Record, phenotypes: int) -> tuple[Communities, Edges, int]:
    """What `state_tables` was given, with every index checked. The hash table is left empty."""
    members, starts = lists_of(saved, "communities", members=pa.int32())
    count = len(starts) - 1
    require(count and are_rows(np.diff(starts) - 1, phenotypes), "communities")
    require(are_rows(members, phenotypes), "communities")
    [masses] = columns_of(saved, "masses", mass=pa.float64())
    require(len(masses) == count and (masses >= 0).all(), "masses")
    edges = _read_edges(saved, count, phenotypes)
    [queue] = columns_of(saved, "queue", community=pa.int32())
    require(np.array_equal(np.sort(np.append(queue, edges.sources)), np.arange(count)), "queue")
    [[pool_rows]] = columns_of(saved, "pools", rows=pa.int64())
    require(1 < pool_rows <= 2 * phenotypes, "pools")
    places = np.full(count, EXPLORED, np.int32)
    places[queue] = np.arange(len(queue)) + 1
    heap = grown(np.insert(queue, 0, 0), count + 1)
    counts, bits = np.array([count, len(queue)]), masses.view(np.int64)
    found = Communities(counts, members, starts, places[:0], masses, bits, heap, places)
    return found, edges, int(pool_rows)


def _read_edges(saved: Record, communities: int, phenotypes: int) -> Edges:
    sources, sizes = columns_of(saved, "explored", community=pa.int32(), edges=pa.int64())
    edges = Edges(
        sources, np.append(0, sizes.cumsum()), *columns_of(saved, "invasions", **_INVASIONS)
    )
    require(are_rows(sizes, phenotypes + 1) and sizes.sum() == len(edges.targets), "explored")
    require(are_rows(edges.targets, communities), "invasions")
    require(are_rows(edges.invaders, phenotypes), "invasions")
    require(((edges.probabilities > 0) & (edges.probabilities <= 1)).all(), "invasions")
    return edges
